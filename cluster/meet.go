package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/host/peer"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

func nodeOf(met *peerv1.MeetResponse) peer.Node {
	return peer.Node{ID: met.Id, Disk: met.Disk, Address: met.Address}
}

// surroundings is the result of one round of meetings.
type surroundings struct {
	met      []*peerv1.MeetResponse // other nodes, each once
	answered int                    // of the addresses in --join
	unmet    int                    // of those, the nodes whose Raft port did not answer
	trouble  string                 // one failure, to add to a message
}

func (s surroundings) clusters() []string {
	clusters := map[string]bool{}
	for _, met := range s.met {
		clusters[met.ClusterId] = true
	}
	delete(clusters, "")
	return slices.Sorted(maps.Keys(clusters))
}

// lookAround meets the nodes that --join and the configuration name, and those that they know.
func (c *Cluster) lookAround() (s surroundings) {
	self := c.port.Self()
	joined, err := c.discoverAll()
	if s.answered = len(joined); err != nil {
		s.trouble = "; " + err.Error()
	}
	next := slices.Concat(joined, c.founders.meet("", time.Now()), []string{c.port.Claimant()})
	var calls sync.WaitGroup
	defer calls.Wait()
	for _, server := range c.Root().store.Servers() {
		if !server.Is(self) {
			next = append(next, server.Address)
			// Asked for by name, a member that has lost its disk learns that it had a cluster.
			calls.Go(func() { c.meet([]peer.Node{server.Node}, &peerv1.MeetRequest{}) })
		}
	}
	for tried := map[string]bool{"": true, self.Address: true}; len(next) > 0; {
		var round []peer.Node
		for _, address := range next {
			if !tried[address] && len(tried) < maxAcquaintances {
				tried[address], round = true, append(round, peer.Node{Address: address})
			}
		}
		next = nil
		for _, met := range c.meet(round, &peerv1.MeetRequest{}) {
			known := slices.ContainsFunc(s.met, func(o *peerv1.MeetResponse) bool { return o.Address == met.Address })
			if !known && !nodeOf(met).Is(self) {
				s.met, next = append(s.met, met), append(next, met.Others...)
			}
		}
	}
	for _, address := range joined {
		if address != self.Address && !slices.ContainsFunc(s.met, func(o *peerv1.MeetResponse) bool { return o.Address == address }) {
			s.unmet, s.trouble = s.unmet+1, fmt.Sprintf("; the Raft port %s does not answer, or does not accept this node's certificate", address)
		}
	}
	return s
}

// meet returns the answers of those that gave one.
func (c *Cluster) meet(nodes []peer.Node, request *peerv1.MeetRequest) []*peerv1.MeetResponse {
	limit := callPatience
	if request.Wish == peerv1.Wish_WISH_UNSPECIFIED {
		limit /= 2
	}
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	defer cancel()
	answers := make([]*peerv1.MeetResponse, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() {
			answer := new(peerv1.MeetResponse)
			if call(ctx, c.port.Visit(0), node, peerv1.Purpose_PURPOSE_MEET, request, answer) == nil {
				answers[i] = answer
			}
		})
	}
	calls.Wait()
	return slices.DeleteFunc(answers, func(a *peerv1.MeetResponse) bool { return a == nil })
}

// checkStorage fails if another node has an object store, and none uses it as this node would. As
// a leader, this node would then put payloads and the log where no other looks, or ship nothing.
func (c *Cluster) checkStorage(around surroundings) (err error) {
	for _, met := range around.met {
		if met.Storage == c.cfg.Storage && met.Storage != "" {
			return nil
		}
		if met.Storage != "" {
			err = fmt.Errorf("this node has %s, and node %q has %s: every node needs the same", cmp.Or(c.cfg.Storage, "no --object-store"), met.Id, met.Storage)
		}
	}
	return err
}

func (c *Cluster) warnOfStrangers(around surroundings) {
	// A member goes on, so that the flags can be changed one node at a time.
	if err := c.checkStorage(around); err != nil {
		c.log.Warn("the nodes differ in their object store", "reason", err)
	}
	for _, met := range around.met {
		if met.ClusterId != "" && met.ClusterId != c.clusterID() {
			c.log.Error(fmt.Sprintf("node %q belongs to cluster %s, so it is refused by node %q of cluster %s; to join that one, it needs an empty data folder",
				c.card.Id, c.clusterID(), met.Id, met.ClusterId))
			return
		}
	}
}

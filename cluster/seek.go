package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/peer"
	"github.com/morrow/morrow/internal/state"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

const (
	seekInterval = 100 * time.Millisecond
	// loneWait lets a cluster claim a node that has lost its disk, and was started
	// with no flags, before it founds another. A leader calls each member more often.
	loneWait = 3 * probeInterval
	// maxAcquaintances bounds one round of meetings.
	maxAcquaintances = 128
)

// seek looks for the cluster whenever no leader is in touch with this node.
func (c *Cluster) seek() {
	waiting := rate.Sometimes{Interval: 10 * time.Second}
	began := time.Now()
	if c.clusterID() != "" && len(c.cfg.Join) > 0 {
		c.workers.Go(func() { c.warnOfStrangers(c.lookAround()) })
	}
	for wait := time.Duration(0); pause(c.ctx, wait, nil); wait = seekInterval {
		err := c.noteAdmission()
		if err == nil && !c.isInTouch() {
			var reason string
			if reason, err = c.seekOnce(time.Since(began)); reason != "" && time.Since(began) > 2*time.Second {
				waiting.Do(func() { c.log.Warn("waiting for a cluster", "reason", reason) })
			}
		} else {
			began = time.Now()
		}
		if err != nil {
			c.fail(err)
			return
		}
	}
}

func (c *Cluster) isInTouch() bool {
	last := c.contact.Load()
	return c.leading() != nil || last != nil && time.Since(last.at) < 5*probeInterval
}

// noteAdmission records that this node has been a member. From then on, a
// leader that does not know it has removed it.
func (c *Cluster) noteAdmission() error {
	id := c.store.Folder().Identity()
	if id.Admitted {
		return nil
	}
	c.store.View(func(st *state.State) {
		id.Admitted = st.ClusterID() == id.Cluster && st.Member(id.Node).GetDiskId() == id.Disk
	})
	if !id.Admitted {
		return nil
	}
	return c.store.Folder().MarkAdmitted()
}

// seekOnce says what the node is waiting for, or why it must stop.
func (c *Cluster) seekOnce(elapsed time.Duration) (waiting string, err error) {
	around := c.lookAround()
	id := c.store.Folder().Identity()
	cluster := id.Cluster
	if cluster == "" {
		switch clusters := around.clusters(); len(clusters) {
		case 0:
			return c.foundIfReady(around, elapsed)
		case 1:
			cluster = clusters[0]
		default:
			return "", fmt.Errorf("--join leads to nodes of different clusters, %q: name the members of one", clusters)
		}
	}
	wish := &peerv1.MeetRequest{Wish: peerv1.Wish_WISH_JOIN, ClusterId: cluster, RunId: c.run}
	if id.Admitted {
		wish.Wish = peerv1.Wish_WISH_RETURN
	}
	var members []peer.Node
	for _, met := range around.met {
		if met.ClusterId == cluster {
			members = append(members, peer.Node{Address: met.Address})
			c.port.Learn(nodeOf(met))
		}
	}
	for _, answer := range c.meet(members, wish) {
		switch answer.Verdict {
		case peerv1.Verdict_VERDICT_REFUSED:
			return "", errors.New(answer.Reason)
		case peerv1.Verdict_VERDICT_GRANTED:
			return "", nil
		}
	}
	return fmt.Sprintf("no leader of cluster %s has answered; %d of its nodes did%s", cluster, len(members), around.trouble), nil
}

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
	for _, server := range c.store.Servers() {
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
			if c.call(ctx, node, peerv1.Purpose_PURPOSE_MEET, request, answer) == nil {
				answers[i] = answer
			}
		})
	}
	calls.Wait()
	return slices.DeleteFunc(answers, func(a *peerv1.MeetResponse) bool { return a == nil })
}

func (c *Cluster) warnOfStrangers(around surroundings) {
	for _, met := range around.met {
		if met.ClusterId != "" && met.ClusterId != c.clusterID() {
			c.log.Error(fmt.Sprintf("node %q belongs to cluster %s, so it is refused by node %q of cluster %s; to join that one, it needs an empty data folder",
				c.card.Id, c.clusterID(), met.Id, met.ClusterId))
			return
		}
	}
}

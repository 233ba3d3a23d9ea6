package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/host/peer"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// pledgeTime far outlasts what a founder does between asking and founding.
const pledgeTime = 5 * callPatience

// founders is what an empty node knows of other empty nodes.
//
// Of those that have found each other, the one with the lowest id founds the
// cluster, with itself and the next lowest as voters. Nodes may see different
// sets, so every node that a founder has met, voter or not, first pledges itself to it.
// The pledge carries the new cluster's format, since any of them may be its first leader.
type founders struct {
	mu      sync.Mutex
	callers map[string]time.Time // by Raft address
	founder peer.Node
	format  format.Version
	until   time.Time
}

// meet notes a caller, unless it is "", and returns all recent ones.
func (f *founders) meet(address string, now time.Time) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.callers == nil {
		f.callers = map[string]time.Time{}
	}
	maps.DeleteFunc(f.callers, func(_ string, at time.Time) bool { return now.Sub(at) > pledgeTime })
	if address != "" && len(f.callers) < maxAcquaintances {
		f.callers[address] = now
	}
	return slices.Collect(maps.Keys(f.callers))
}

// pledge fails while this node is pledged to another founder. A founder that is
// refused gives up, and its pledges run out.
func (f *founders) pledge(founder peer.Node, version format.Version, now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now.Before(f.until) && !f.founder.Is(founder) {
		return false
	}
	f.founder, f.format, f.until = founder, version, now.Add(pledgeTime)
	return true
}

// pledgedFormat is 0 if this process has had no part in a founding.
func (f *founders) pledgedFormat() format.Version {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.format
}

// chooseFounders returns the other voters if this node is to found the cluster
// now, and otherwise what it waits for. None of those around has a cluster.
func chooseFounders(self peer.Node, expect, joins int, around surroundings) (others []peer.Node, waiting string, err error) {
	ids := map[string]string{self.ID: self.Address}
	for _, met := range around.met {
		if address, taken := ids[met.Id]; taken {
			if met.Id == self.ID && met.Disk < self.Disk {
				return nil, "", fmt.Errorf("the id %q belongs to another live node, whose Raft port is %s: give each node its own --id", met.Id, met.Address)
			}
			return nil, fmt.Sprintf("the nodes at %s and %s both have the id %q", address, met.Address, met.Id), nil
		}
		ids[met.Id] = met.Address
		if n := int(met.BootstrapExpect); n != 0 && expect != 0 && n != expect {
			return nil, fmt.Sprintf("node %q has --bootstrap-expect %d, and this node %d", met.Id, n, expect), nil
		}
		if met.BootstrapExpect != 0 && met.Id < self.ID {
			waiting = fmt.Sprintf("node %q is to found it", met.Id)
		}
		others = append(others, nodeOf(met))
	}
	switch {
	case expect == 0:
		return nil, "no node of --join belongs to a cluster" + around.trouble, nil
	case len(others)+1 < expect:
		return nil, fmt.Sprintf("%d of %d nodes have found each other%s", len(others)+1, expect, around.trouble), nil
	case around.unmet > 0 || joins > 0 && around.answered <= joins/2:
		// The cluster may live on among those that are silent.
		return nil, fmt.Sprintf("only %d of the %d addresses in --join answer%s", around.answered-around.unmet, joins, around.trouble), nil
	case waiting != "":
		return nil, waiting, nil
	}
	slices.SortFunc(others, func(a, b peer.Node) int { return cmp.Compare(a.ID, b.ID) })
	return others[:expect-1], "", nil
}

func (c *Cluster) foundIfReady(around surroundings, elapsed time.Duration) (waiting string, err error) {
	expect := c.cfg.BootstrapExpect
	if expect == 0 && len(c.cfg.Join) == 0 {
		expect = 1
	}
	if claimant := c.port.Claimant(); claimant != "" {
		return fmt.Sprintf("the node at %s knows this node's id from an existing cluster", claimant), nil
	}
	others, waiting, err := chooseFounders(c.port.Self(), expect, len(c.cfg.Join), around)
	if waiting != "" || err != nil || expect == 1 && elapsed < loneWait {
		return waiting, err
	}
	version := c.cfg.BootstrapFormat
	for _, met := range around.met {
		version = min(version, format.OfField(met.FoundingFormat))
	}
	// Pledges are taken in order of id, so of two rivals one gets them all.
	if !c.founders.pledge(c.port.Self(), version, time.Now()) {
		return "another node is founding it", nil
	}
	began := time.Now()
	slices.SortFunc(around.met, func(a, b *peerv1.MeetResponse) int { return cmp.Compare(a.Id, b.Id) })
	for _, met := range around.met {
		other := nodeOf(met)
		answers := c.meet([]peer.Node{{Address: other.Address}}, &peerv1.MeetRequest{Wish: peerv1.Wish_WISH_FOUND, FoundingFormat: version.Field()})
		if len(answers) == 0 || answers[0].Verdict != peerv1.Verdict_VERDICT_GRANTED || !nodeOf(answers[0]).Is(other) || time.Since(began) > callPatience {
			return fmt.Sprintf("node %q is not free to found it", other.ID), nil
		}
	}
	if c.clusterID() != "" {
		return "", nil
	}
	if c.cfg.BootstrapExpect == 0 {
		if err := c.folder.SetTentative(true, ""); err != nil {
			return "", err
		}
	}
	if err := c.Root().store.Found(others...); err != nil {
		return "", err
	}
	c.log.Info("founded a cluster", "cluster", c.clusterID(), "voters", expect, "format", version)
	return "", nil
}

package cluster

import (
	"slices"
	"time"

	"github.com/morrow/morrow/internal/host/peer"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/raftstore"
)

const (
	// A node has caught up when it has applied what the leader had applied
	// caughtUpAge ago. It then counts so until it is behindAge behind.
	caughtUpAge = 500 * time.Millisecond
	behindAge   = 3 * time.Second

	// A host that failed is on probation before it gets buckets again, for twice
	// as long each time, until it has been sound for forgiveAfter.
	minProbation = 500 * time.Millisecond
	maxProbation = 16 * time.Second
	forgiveAfter = 30 * time.Second
)

// node is a member as the leader last judged it.
type node struct {
	raftstore.Server
	report *peerv1.ProbeResponse // nil if it has not answered in this term

	// unknown: the term is too young to tell. healthy: it answers probes.
	unknown, healthy, caughtUp bool
	// steady: it is healthy, caught up and not on probation.
	steady bool
	// onTrust: it has not failed, and the leader has only begun to watch it.
	onTrust  bool
	draining bool
	silence  time.Duration
	comparison
}

// health is what the leader remembers of one member.
type health struct {
	report      *peerv1.ProbeResponse
	began       time.Time // when the watch did
	heard       time.Time // at first, began
	unreachable bool

	caughtUp   bool
	soundSince time.Time // zero while it is not
	probation  time.Duration
}

// marks are the indexes that decide whether a node has caught up.
type marks struct{ caughtUp, behind uint64 }

// judge moves the memory on to now, and gives the verdict.
func (h *health) judge(now time.Time, patience time.Duration, m marks) (n node) {
	n.report, n.silence = h.report, now.Sub(h.heard)
	alive := !h.unreachable && n.silence <= patience
	n.unknown, n.healthy = alive && h.report == nil, alive && h.report != nil

	applied := h.report.GetAppliedIndex()
	h.caughtUp = n.healthy && (applied >= m.caughtUp || h.caughtUp && applied >= m.behind)
	n.caughtUp = h.caughtUp

	switch wasSound := !h.soundSince.IsZero(); {
	case n.caughtUp && !wasSound:
		h.soundSince = now
	case !n.caughtUp && wasSound:
		if now.Sub(h.soundSince) >= forgiveAfter {
			h.probation = 0
		}
		h.soundSince, h.probation = time.Time{}, min(max(2*h.probation, minProbation), maxProbation)
	}
	n.steady = n.caughtUp && now.Sub(h.soundSince) >= h.probation
	n.onTrust = alive && h.probation == 0 && now.Sub(h.began) < caughtUpAge
	return n
}

// history is the leader's own applied index over the last behindAge.
type history []moment

type moment struct {
	at      time.Time
	applied uint64
}

func (h *history) add(now time.Time, applied uint64) (m marks) {
	*h = append(*h, moment{now, applied})
	for len(*h) > 1 && now.Sub((*h)[1].at) >= behindAge {
		*h = (*h)[1:]
	}
	m.behind, m.caughtUp = (*h)[0].applied, (*h)[0].applied
	for _, then := range *h {
		if now.Sub(then.at) >= caughtUpAge {
			m.caughtUp = then.applied
		}
	}
	return m
}

func (n node) isReplica(other peer.Node) bool { return replicaKey(n.Node) == replicaKey(other) }

// isPending tells that a verdict on the node is only a moment away.
func (n node) isPending() bool { return n.onTrust && !n.caughtUp }

func (n node) isWilling() bool { return !n.draining && !n.report.GetLeaving() }

// chooseHosts returns the best of the nodes, in their order. The leader is always
// steady, so there is at least one unless it is outvoted.
func chooseHosts(nodes []node, current []string) (hosts []string) {
	able := func(n node) bool {
		return n.outvotedBy == nil && (n.steady || n.onTrust && slices.Contains(current, n.ID))
	}
	for _, fit := range []func(node) bool{
		func(n node) bool { return able(n) && n.isWilling() && n.report.GetDamagedLedgers() == 0 },
		func(n node) bool { return able(n) && n.isWilling() },
		able,
	} {
		for _, n := range nodes {
			if fit(n) {
				hosts = append(hosts, n.ID)
			}
		}
		if len(hosts) > 0 {
			break
		}
	}
	return hosts
}

// chooseSuccessor returns the voter that is fit and furthest along, if there is one.
func chooseSuccessor(nodes []node, self string, fit func(node) bool) (best node, ok bool) {
	for _, n := range nodes {
		if n.ID != self && n.Voter && n.caughtUp && n.outvotedBy == nil && fit(n) && (!ok || n.report.AppliedIndex > best.report.AppliedIndex) {
			best, ok = n, true
		}
	}
	return best, ok
}

// quorumWithout counts the voters, and the healthy ones, that remain without a node.
func quorumWithout(nodes []node, id string) (healthy, voters int) {
	for _, n := range nodes {
		if n.ID != id && n.Voter {
			voters++
			if n.healthy {
				healthy++
			}
		}
	}
	return healthy, voters
}

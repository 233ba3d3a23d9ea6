package cluster

import (
	"slices"

	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// comparison is how a member's state stands to the others', by their latest digests.
type comparison struct {
	// agreedIndex is the newest index at which it equals the majority or, short of
	// one, all others that have a digest there. It is 0 if there is none.
	agreedIndex uint64
	// diverged: it differs from another member, and no majority is on its side.
	diverged bool
	// outvotedBy is the digest that a majority of the voters have, and it has not.
	outvotedBy *peerv1.Digest
}

// compare counts every voter towards the size of a majority, those that are silent
// or whose release makes no digests too.
func compare(n node, nodes []node) (c comparison) {
	for _, own := range n.report.GetDigests() {
		majority, equal, different := poll(own, nodes)
		switch {
		case majority != nil && majority.Sum != own.Sum:
			return comparison{diverged: true, outvotedBy: majority}
		case equal > 1 && (majority != nil || different == 0):
			c.agreedIndex = own.Index
			return c
		case different > 0 && majority == nil:
			c.diverged = true // the digests that would settle it may be yet to come
		}
	}
	return c
}

// poll gathers the digests at the index of one. That one counts as equal too.
func poll(own *peerv1.Digest, nodes []node) (majority *peerv1.Digest, equal, different int) {
	voters, votes := 0, map[uint64]int{}
	for _, n := range nodes {
		if n.Voter {
			voters++
		}
	}
	for _, n := range nodes {
		theirs := n.digestAt(own.Index)
		if theirs == nil {
			continue
		}
		if theirs.Sum == own.Sum {
			equal++
		} else {
			different++
		}
		if n.Voter {
			if votes[theirs.Sum]++; votes[theirs.Sum] > voters/2 {
				majority = theirs
			}
		}
	}
	return majority, equal, different
}

func (n node) digestAt(index uint64) *peerv1.Digest {
	digests := n.report.GetDigests()
	if i := slices.IndexFunc(digests, func(d *peerv1.Digest) bool { return d.Index == index }); i >= 0 {
		return digests[i]
	}
	return nil
}

// repairOrder returns what to tell a follower that is to replace its state, or nil. That
// takes its vote away for a while, so it waits until the sound voters are a majority without it.
func repairOrder(follower node, nodes []node) *peerv1.Digest {
	sound, voters := 0, 0
	for _, n := range nodes {
		if n.Voter {
			if voters++; n.caughtUp && !n.diverged {
				sound++
			}
		}
	}
	if sound <= voters/2 {
		return nil
	}
	return follower.outvotedBy
}

// compareAll is part of a survey. A leader that is outvoted stops, whatever becomes of the majority.
func (l *leader) compareAll(nodes []node) {
	for i := range nodes {
		n := &nodes[i]
		if n.comparison = compare(*n, nodes); n.outvotedBy != nil && n.Is(l.port.Self()) {
			l.quarantine(n.outvotedBy)
		}
	}
	for _, n := range nodes {
		if p := l.probers[replicaKey(n.Node)]; p != nil {
			p.repairOrder.Store(repairOrder(n, nodes))
		}
	}
}

func (g *Group) quarantine(majority *peerv1.Digest) {
	g.store.Quarantine(majority, g.disk.Load().free-g.cfg.MinFreeBytes)
}

package metrics

import (
	"math"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/raftstore"
)

// sumOverReplicas keeps the root group's term, leadership and index.
func (s *Set) sumOverReplicas() (total raftstore.Stats, damaged int) {
	root := s.sources.Cluster.Root()
	total, damaged = root.Store().Stats(), root.Store().Damaged()
	for _, r := range s.sources.Replicas() {
		if r.Group == root {
			continue
		}
		stats := r.Store().Stats()
		total.LogBytes, total.QueuedBytes, total.SnapshotBytes = total.LogBytes+stats.LogBytes, total.QueuedBytes+stats.QueuedBytes, total.SnapshotBytes+stats.SnapshotBytes
		total.SnapshotsTaken, total.SnapshotsInstalled = total.SnapshotsTaken+stats.SnapshotsTaken, total.SnapshotsInstalled+stats.SnapshotsInstalled
		damaged += r.Store().Damaged()
	}
	return total, damaged
}

func (s *Set) collectGroups(out samples) {
	window := int64(math.MaxInt64)
	for _, r := range s.sources.Replicas() {
		group, store := out.with("group", names.GroupLabel(r.Number())), r.Store()
		leader, _ := store.Leader()
		term := store.Term()
		group.flag("morrow_group_has_leader", "Whether this node's replica of the group knows a leader.", leader != "")
		group.flag("morrow_group_is_leader", "Whether this node leads the group.", term != nil)
		group.gauge("morrow_group_ledger_bytes", "The size of the group's ledgers on this node.", float64(store.Ledgers().Bytes()))
		if term == nil || r.Standby() {
			continue
		}
		store.View(func(st *state.State) { window = min(window, st.RequestWindow()) })
		voters, ready, diverged := 0, 0, false
		for _, n := range r.Describe(term).Nodes {
			if diverged = diverged || n.Diverged; n.Voter {
				if voters++; n.CaughtUp {
					ready++
				}
			}
		}
		group.gauge("morrow_group_voters", "The group's voters.", float64(voters))
		group.gauge("morrow_group_voters_caught_up", "The group's voters that answer and have caught up.", float64(ready))
		group.flag("morrow_group_diverged", "Whether the state of one of the group's replicas differs from another's, with no majority on its side.", diverged)
	}
	if window != math.MaxInt64 {
		out.gauge("morrow_request_id_window_seconds", "How long request ids are really remembered, on the topic that keeps them least long.", float64(window)/1000)
	}
}

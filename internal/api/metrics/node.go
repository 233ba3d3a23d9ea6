package metrics

import (
	"strconv"

	"github.com/morrow/morrow/internal/base/version"
	"github.com/morrow/morrow/internal/core/state"
)

// Overloaded counts a call that was refused for lack of room.
func (s *Set) Overloaded() { s.overloaded.Add(1) }

// CutOff counts a caller that was cut off.
func (s *Set) CutOff() { s.cutOff.Add(1) }

func (s *Set) collectNode(out samples) {
	root := s.sources.Cluster.Root()
	store := root.Store()
	stats, damaged := s.sumOverReplicas()
	leader, _ := store.Leader()
	out.with("node", store.NodeID()).with("version", version.String()).gauge("morrow_node_info", "This node's id and release.", 1)
	out.flag("morrow_is_leader", "Whether this node leads.", stats.Leading)
	out.flag("morrow_has_leader", "Whether this node knows a leader.", leader != "")
	out.flag("morrow_ready", "What /readyz says: this node has a leader and has caught up.", s.sources.Cluster.Ready())
	out.gauge("morrow_format", "The format that this node knows the cluster to write.", float64(store.Format()))
	out.gauge("morrow_raft_term", "Grows with each election.", float64(stats.Term))
	out.gauge("morrow_raft_applied_index", "The last log entry that this node has applied.", float64(stats.AppliedIndex))
	out.gauge("morrow_raft_log_bytes", "The size of the log entries that this node keeps.", float64(stats.LogBytes))
	out.gauge("morrow_raft_queued_bytes", "Commands that wait for the log.", float64(stats.QueuedBytes))
	out.gauge("morrow_snapshot_bytes", "The size of the latest snapshot, without its ledgers.", float64(stats.SnapshotBytes))
	out.counter("morrow_snapshots_taken_total", "Snapshots that this process has taken.", float64(stats.SnapshotsTaken))
	out.counter("morrow_snapshots_installed_total", "Snapshots that this process has got from a leader.", float64(stats.SnapshotsInstalled))
	out.gauge("morrow_ledgers_damaged", "This node's ledgers, and the objects that it knows of, that are damaged and not yet repaired.", float64(damaged))
	out.gauge("morrow_ledger_cache_bytes", "Memory in the cache of ledger blocks.", float64(store.Ledgers().CachedBytes()))
	out.counter("morrow_calls_overloaded_total", "Calls that this node refused with REASON_OVERLOADED.", float64(s.overloaded.Load()))
	out.counter("morrow_calls_cut_off_total", "Requests and replies that stalled while other calls needed their room.", float64(s.cutOff.Load()))
	out.flag("morrow_quarantine", "Whether this node keeps the data that it had when its state diverged.", store.Folder().HasQuarantine())
	free, total := s.sources.Cluster.Disk()
	out.gauge("morrow_disk_free_bytes", "Free space on the data folder's disk.", float64(free))
	out.gauge("morrow_disk_total_bytes", "The size of the data folder's disk.", float64(total))

	s.collectGroups(out)
	s.collectCold(out)
	s.collectShipping(out)

	term := store.Term()
	if term == nil || s.sources.Cluster.Standby() {
		return
	}
	var topics int
	store.View(func(st *state.State) { topics = st.TopicCount() })
	out.gauge("morrow_topics", "Topics that exist.", float64(topics))
	described := root.Describe(term)
	for _, g := range described.Groups {
		out.with("group", strconv.Itoa(int(g.Id))).flag("morrow_group_settled", "Whether the group has a leader, and its replicas and that leader are where they should be.", g.Settled)
	}
	for _, n := range described.Nodes {
		member := out.with("node", n.Id)
		member.flag("morrow_member_healthy", "Whether the member answers the leader's probes.", n.Healthy)
		member.gauge("morrow_member_lag_entries", "Log entries that the member has yet to apply.", float64(n.Lag))
		member.gauge("morrow_member_clock_offset_seconds", "How far the member's clock is ahead of the leader's.", n.ClockOffset.AsDuration().Seconds())
		member.gauge("morrow_member_max_format", "The newest format that the member reads.", float64(n.MaxFormat))
		member.gauge("morrow_member_agreed_index", "The newest log entry at which the member's state has compared equal to the others', or 0.", float64(n.AgreedIndex))
		member.flag("morrow_member_diverged", "Whether the member's state differs from another's, with no majority on its side.", n.Diverged)
		member.gauge("morrow_member_buckets", "Buckets that the member serves.", float64(n.Buckets))
	}
}

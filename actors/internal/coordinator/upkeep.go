package coordinator

import (
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// upkeep keeps a topic's buckets few, by merging. It has one command under way at a time.
type upkeep struct {
	merging bool
}

func (u *upkeep) step(s *step) {
	if u.merging {
		return
	}
	merge := s.topic.PlanMerge(s.format)
	if merge == nil {
		return
	}
	u.merging = true
	s.emit(Merge{Command: &logv1.Command{Op: &logv1.Command_Merge{Merge: merge}}, owner: u})
}

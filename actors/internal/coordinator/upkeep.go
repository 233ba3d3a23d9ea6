package coordinator

import (
	"time"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	// A bucket that is mostly dead is watched for this long before it is rewritten.
	reclaimAfter = 2 * time.Second
	// It is left alone if at that pace it drains within so many of these periods.
	drainsSoon = 15
	// maxRewrites bounds the work of one command.
	maxRewrites = 16
)

// upkeep keeps a topic's buckets few, by merging, and its disk use near what it
// holds, by rewriting. It has one command under way at a time.
type upkeep struct {
	merging bool

	checkAt time.Time
	before  map[uint64]int64 // what each mostly dead bucket held at the last check
}

func (u *upkeep) step(s *step) {
	if u.merging {
		return
	}
	merge := s.topic.PlanMerge()
	if merge == nil {
		merge = u.planRewrite(s)
	}
	if merge == nil {
		return
	}
	u.merging = true
	s.emit(Merge{Command: &logv1.Command{Op: &logv1.Command_Merge{Merge: merge}}, owner: u})
}

func (u *upkeep) planRewrite(s *step) *logv1.Merge {
	if s.mono.Before(u.checkAt) {
		s.wakeBy(u.checkAt)
		return nil
	}
	var runs []*logv1.Merge_Run
	var watched map[uint64]int64
	for _, b := range s.topic.Buckets {
		if 2*b.Held >= b.Stored {
			continue
		}
		if before, seen := u.before[b.ID]; seen && (before-b.Held)*drainsSoon < b.Held && len(runs) < maxRewrites {
			runs = append(runs, &logv1.Merge_Run{Buckets: []uint64{b.ID}})
			continue
		}
		if watched == nil {
			watched = map[uint64]int64{}
		}
		watched[b.ID] = b.Held
	}
	if u.before = watched; watched != nil && runs == nil {
		u.checkAt = s.mono.Add(reclaimAfter)
		s.wakeBy(u.checkAt)
	}
	if runs == nil {
		return nil
	}
	return &logv1.Merge{Runs: runs}
}

package actors

import (
	"context"
	"time"

	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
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
	working bool

	checkAt time.Time
	before  map[uint64]int64 // what each mostly dead bucket held at the last check
}

func (u *upkeep) step(c *coordinator, v *view) {
	if u.working {
		return
	}
	merge := v.topic.PlanMerge()
	if merge == nil {
		merge = u.planRewrite(v)
	}
	if merge == nil {
		return
	}
	u.working = true
	c.start(func(ctx context.Context) continuation {
		if _, err := c.propose(ctx, &logv1.Command{Op: &logv1.Command_Merge{Merge: merge}}); err == nil {
			c.awaitLedgers(ctx)
		}
		return func(*view) { u.working = false }
	})
}

func (u *upkeep) planRewrite(v *view) *logv1.Merge {
	if v.mono.Before(u.checkAt) {
		v.wakeBy(u.checkAt)
		return nil
	}
	var runs []*logv1.Merge_Run
	var watched map[uint64]int64
	for _, b := range v.topic.Buckets {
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
		u.checkAt = v.mono.Add(reclaimAfter)
		v.wakeBy(u.checkAt)
	}
	if runs == nil {
		return nil
	}
	return &logv1.Merge{Runs: runs}
}

// awaitLedgers returns once this node has built the topic's ledgers, so that merges do not pile up.
func (c *coordinator) awaitLedgers(ctx context.Context) {
	store := c.reign.config.Store
	var unbuilt []*ledgerstore.Handle
	store.View(func(s *state.State) {
		if t := s.Topic(c.topic); t != nil {
			for _, b := range t.Buckets {
				handle, ok := store.Ledgers().Acquire(b.ID)
				if !ok {
					continue
				}
				if _, _, built := handle.Stat(); built {
					handle.Release()
				} else {
					unbuilt = append(unbuilt, handle)
				}
			}
		}
	})
	for _, handle := range unbuilt {
		select {
		case <-handle.Built():
		case <-ctx.Done():
		}
		handle.Release()
	}
}

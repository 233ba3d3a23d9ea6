package backlog

import (
	"context"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// A floor is raised once so many buckets' worth of records have left a backlog, or else so many records.
const raiseAfterBuckets, raiseAfterRecords = 8, 400_000

// FloorRaiser keeps every subscription's floor near its oldest record, for one term.
type FloorRaiser struct {
	reader *Reader
	term   Proposer
	passed map[uint64]passed // by subscription
}

// passed counts the stored records that are not in a subscription's backlog.
type passed struct {
	total int64 // a rewrite lowers it
	rise  int64 // since the last search for its floor
}

// FloorRaiser starts nothing.
func (r *Reader) FloorRaiser(term Proposer) *FloorRaiser { return &FloorRaiser{reader: r, term: term} }

// Run is one round. It reads and writes nothing for a subscription that has passed few records.
func (fr *FloorRaiser) Run(ctx context.Context, now int64) {
	type job struct {
		set      Set
		from, to state.Floor
	}
	var jobs []job
	all := map[uint64]passed{}
	fr.reader.store.View(func(s *state.State) {
		for t := range s.Topics() {
			if len(t.Buckets) == 0 || s.Format() < format.V2 {
				continue
			}
			stored := t.Mutable.Held
			for _, b := range t.Buckets {
				stored += b.Stored
			}
			for _, sub := range t.Subscriptions {
				before, total := fr.passed[sub.Incarnation], stored-t.Waiting()-sub.Owed()
				p := passed{total, min(total, before.rise+max(total-before.total, 0))}
				if all[sub.Incarnation] = p; p.rise >= min(raiseAfterBuckets*int64(t.Settings.MinIndexCountPerBucket), raiseAfterRecords) {
					// Below is taken before the search, which then sees every record that it covers.
					jobs = append(jobs, job{Set{Topic: t.Name, Subscription: sub.Incarnation}, sub.Floor, state.Floor{Below: t.Mutable.FirstSlot}})
				}
			}
		}
	})
	for _, j := range jobs {
		if ctx.Err() != nil {
			break
		}
		oldest, err := fr.reader.Oldest(ctx, j.set)
		// A floor never falls, so one in the future would bar every later one until then.
		if j.to.Due = min(oldest.Due, now); err == nil && j.to.Raises(j.from) {
			raise := &logv1.RaiseFloor{Subscription: j.set.Subscription, Due: j.to.Due, Below: j.to.Below}
			_, err = fr.term.Propose(ctx, &logv1.Command{Topic: j.set.Topic, Op: &logv1.Command_RaiseFloor{RaiseFloor: raise}})
		}
		if err == nil { // one that fails is tried again in the next round
			all[j.set.Subscription] = passed{total: all[j.set.Subscription].total}
		}
	}
	fr.passed = all
}

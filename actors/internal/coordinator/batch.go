package coordinator

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// batch is the records that a poll has taken from the backlog, until the log has decided on them.
type batch struct {
	from      *backlog
	records   []record.Record
	size      int
	fresh     int // how many of them need a new entry in the lease table
	started   time.Time
	admission state.Admission
	lanes     []uint64 // those that it keeps busy

	leasedAt time.Time
	tokens   *rate.Reservation // nil without a maxRate
}

// lease asks for a poll's batch. If the log grants none of it, the poll waits on.
func (d *dispatcher) lease(s *step, sub *state.Subscription, p *Poll) {
	records := p.batch.records
	if !sub.KeyShared() {
		// An earlier record may have been scheduled while the batch waited for a load.
		slices.SortFunc(records, func(a, b record.Record) int { return a.Compare(b.Position) })
	}
	if d.limiter != nil {
		p.batch.tokens, p.batch.leasedAt = d.limiter.ReserveN(s.mono, len(records)), s.mono
	}
	d.leasing, d.lastBatch = append(d.leasing, p), len(records)
	d.backlog.interrupted = false
	p.room = room{bytes: p.batch.size}
	s.spent += len(records)
	s.emit(Lease{
		Poll: p, Subscription: d.incarnation, Records: records, ReplyBytes: p.batch.size,
		Length: cmp.Or(p.Lease, sub.Settings.Lease), callerIDs: s.topic.Settings.CallerIds,
		retains: s.topic.Retains(), occurrences: mayRecur(s.topic, records), now: s.now,
	})
	d.backlog.prefetch(s, sub, len(records))
}

func (d *dispatcher) leased(s *step, done LeaseDone) {
	p := done.Lease.Poll
	d.leasing = slices.DeleteFunc(d.leasing, func(each *Poll) bool { return each == p })
	d.consumer.note(s, d.polls, d.leasing)
	for _, g := range done.Result.Grants {
		d.watch.track(p.batch.records[g.Index].Slot, done.Result.End)
	}
	d.backlog.putBack(&p.batch, done.Result.Grants)
	if a, ok := done.Answer(); ok {
		p.answer(s, a.Leased, a.Err)
	} else {
		d.polls = slices.Insert(d.polls, 0, p)
	}
}

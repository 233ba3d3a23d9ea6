package actors

import (
	"cmp"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// batch is the records that a poll has taken from the line, until the log has decided on them.
type batch struct {
	line    *line
	records []record.Record
	size    int
	fresh   int // how many of them need room in the lease table
	started time.Time
	gate    state.Admission
	lanes   []uint64 // those that it keeps busy
}

// lease proposes a poll's batch. If the log grants none of it, the poll waits on.
func (d *dispatcher) lease(v *view, sub *state.Subscription, p *poll) {
	records := p.batch.records
	if !sub.KeyShared() {
		// An earlier record may have been scheduled while the batch waited for a load.
		slices.SortFunc(records, func(a, b record.Record) int { return a.Compare(b.Position) })
	}
	if d.limiter != nil {
		d.limiter.ReserveN(v.mono, len(records))
	}
	d.leasing, d.lastBatch = append(d.leasing, p), len(records)
	callerIDs, length := v.topic.Settings.CallerIds, cmp.Or(p.Lease, sub.Settings.Lease)

	d.c.reign.tasks.Go(func() {
		command := state.PackLease(records, callerIDs)
		command.Subscription, command.Length, command.Consumer = d.incarnation, length, p.Consumer
		result, err := d.c.reign.term.Propose(d.c.reign.ctx, &logv1.Command{Topic: p.Topic, Op: &logv1.Command_Lease{Lease: command}})
		// This goes first, so that the caller's next call finds the batch ended and its keys no longer busy.
		d.c.office.send(continuation(func(v *view) { d.leased(v, p, result, err) }))
		if err != nil || len(result.Grants) > 0 {
			p.answer(Leased{Subscription: d.incarnation, End: result.End, Records: records, Grants: result.Grants}, err)
		}
	})
}

func (d *dispatcher) leased(v *view, p *poll, result state.Result, err error) {
	if d.closed {
		return
	}
	d.leasing = slices.DeleteFunc(d.leasing, func(each *poll) bool { return each == p })
	d.consumer.note(v, d.polls, d.leasing)
	if len(result.Grants) > 0 {
		d.watch.granted(p.batch.records, result)
	}
	d.line.putBack(&p.batch, result.Grants)
	if err == nil && len(result.Grants) == 0 {
		d.polls = slices.Insert(d.polls, 0, p)
	}
}

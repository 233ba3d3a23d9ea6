package actors

import (
	"context"
	"time"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	"github.com/morrow/morrow/raftstore"
)

// Poll asks for due records. Its fields have been checked.
type Poll struct {
	Topic        string
	Subscription string
	Max          int
	// Fits is asked about each record in turn, with the size of those taken so far,
	// and returns the size with it. The first is taken whatever it says.
	Fits     func(size int, r *record.Record) (int, bool)
	Wait     time.Duration
	Lease    int64 // milliseconds; 0 for the subscription's
	Consumer string
}

// Leased is what a poll got.
type Leased struct {
	Subscription uint64 // its incarnation
	End          int64
	Records      []record.Record
	Grants       []state.Grant // each for the record at its Index
}

// poll is a Poll inside the coordinator, which answers it exactly once.
type poll struct {
	Poll
	ctx      context.Context
	deadline time.Time
	answered chan outcome

	batch batch
}

type outcome struct {
	Leased
	err error
}

func (p *poll) answer(leased Leased, err error) {
	select {
	case p.answered <- outcome{leased, err}:
	default:
	}
}

// Poll leases records, or waits until it can. If it returns none, that held at
// some moment of the call for the whole cluster, not just for this node.
func (s *Supervisor) Poll(ctx context.Context, term *raftstore.Term, request Poll) (Leased, error) {
	r, err := s.reignOf(term)
	if err != nil {
		return Leased{}, err
	}
	o := r.open(request.Topic, 1)
	if o == nil {
		return Leased{}, deposed()
	}
	p := &poll{Poll: request, ctx: ctx, deadline: time.Now().Add(request.Wait), answered: make(chan outcome, 1)}
	o.send(p)
	defer context.AfterFunc(ctx, o.poke)()

	var got outcome
	select {
	case got = <-p.answered:
	case <-r.ctx.Done():
		got.err = deposed()
	}
	if o.polls.Add(-1); got.err != nil {
		o.poke() // the topic may be gone, and its coordinator waiting only for this poll
		return Leased{}, got.err
	}
	switch {
	case ctx.Err() != nil:
		r.giveBack(request.Topic, got.Leased)
		return Leased{}, ctx.Err()
	case len(got.Grants) == 0:
		return Leased{}, term.Barrier(ctx)
	}
	return got.Leased, nil
}

// giveBack releases what was leased for a caller who has left. If that fails, the leases run out.
func (r *reign) giveBack(topic string, leased Leased) {
	if len(leased.Grants) == 0 {
		return
	}
	receipts, slots := make([]state.Receipt, len(leased.Grants)), make([]uint64, len(leased.Grants))
	for i, g := range leased.Grants {
		slots[i] = leased.Records[g.Index].Slot
		receipts[i] = state.Receipt{Slot: slots[i], Number: g.Number}
	}
	release := &logv1.Release{Deliveries: state.PackReceipts(leased.Subscription, receipts)}
	if _, err := r.term.Propose(r.ctx, &logv1.Command{Topic: topic, Op: &logv1.Command_Release{Release: release}}); err == nil {
		r.Recheck(topic, leased.Subscription, slots)
	}
}

package actors

import (
	"cmp"
	"context"
	"time"

	"github.com/morrow/morrow/actors/internal/coordinator"
	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	"github.com/morrow/morrow/raftstore"
)

// Poll asks for due records.
type Poll = coordinator.Request

// Leased is what a poll got.
type Leased = coordinator.Leased

// call is a poll, and the way back to its caller.
type call struct {
	poll     coordinator.Poll
	room     *budget.Reservation // for its reply
	answered chan coordinator.Answer
	leasing  bool // a Lease has been started for it; only its actor looks
}

// answer can be repeated. The caller takes the first.
func (c *call) answer(a coordinator.Answer) {
	select {
	case c.answered <- a:
	default:
	}
}

// Ack is what a poll acks first.
type Ack struct {
	Deliveries *logv1.Deliveries
	// Applied is called on the poll's goroutine, before the poll returns or waits for records.
	Applied func(state.Result)
}

// Poll leases records, or waits until it can. If it returns none, that held at
// some moment of the call for the whole cluster, not just for this node. It leases
// nothing before the reservation in ctx holds room for the reply.
func (s *Supervisor) Poll(ctx context.Context, term *raftstore.Term, request Poll) (Leased, error) {
	return s.AckAndPoll(ctx, term, nil, request)
}

// AckAndPoll is Poll after an Ack, unless that is nil. If the Ack fails, so does the poll, and nothing stays leased.
func (s *Supervisor) AckAndPoll(ctx context.Context, term *raftstore.Term, ack *Ack, request Poll) (Leased, error) {
	l, err := s.leadershipOf(term)
	if err != nil {
		return Leased{}, err
	}
	var acking *raftstore.Proposal
	if ack != nil {
		acking, err = term.Enqueue(ctx, &logv1.Command{Topic: request.Topic, Op: &logv1.Command_Ack{Ack: &logv1.Ack{Deliveries: ack.Deliveries}}})
		if err != nil {
			return Leased{}, err
		}
		// The actor flushes it, unless the actor has stopped.
		defer context.AfterFunc(l.ctx, term.Flush)()
	}
	m := l.open(request.Topic, 1)
	if m == nil {
		return Leased{}, deposed()
	}
	c := &call{
		poll: coordinator.Poll{Request: request, Began: time.Now(), Acking: ack != nil},
		room: budget.FromContext(ctx), answered: make(chan coordinator.Answer, 1),
	}
	m.root.Send(m.pid, c)
	defer context.AfterFunc(ctx, func() { m.send(coordinator.Cancelled{Poll: &c.poll}) })()

	if ack != nil {
		var result state.Result
		if result, err = acking.Wait(); err != nil {
			m.send(coordinator.Cancelled{Poll: &c.poll})
		} else {
			m.send(coordinator.Acked{Poll: &c.poll})
			ack.Applied(result)
		}
	}
	var got coordinator.Answer
	select {
	case got = <-c.answered:
	case <-l.ctx.Done():
		got.Err = deposed()
	}
	if len(got.Leased.Grants) == 0 {
		c.room.Release()
	}
	if m.polls.Add(-1); got.Err != nil {
		m.wake() // the topic may be gone, and its coordinator waiting only for this poll
		return Leased{}, got.Err
	}
	switch err = cmp.Or(err, ctx.Err()); {
	case err != nil:
		l.giveBack(request.Topic, got.Leased)
		return Leased{}, err
	case len(got.Leased.Grants) == 0 && !got.Leased.Due:
		return Leased{}, term.Barrier(ctx)
	}
	return got.Leased, nil
}

// giveBack releases what was leased for a caller who has left. If that fails, the leases run out.
func (l *leadership) giveBack(topic string, leased Leased) {
	if len(leased.Grants) == 0 {
		return
	}
	receipts, slots := make([]state.Receipt, len(leased.Grants)), make([]uint64, len(leased.Grants))
	for i, g := range leased.Grants {
		slots[i] = leased.Records[g.Index].Slot
		receipts[i] = state.Receipt{Slot: slots[i], Number: g.Number}
	}
	release := &logv1.Release{Deliveries: state.PackReceipts(leased.Subscription, receipts)}
	if _, err := l.term.Propose(l.ctx, &logv1.Command{Topic: topic, Op: &logv1.Command_Release{Release: release}}); err == nil {
		l.Recheck(topic, leased.Subscription, slots)
	}
}

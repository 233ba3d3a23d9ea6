package coordinator

import (
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	actorv1 "github.com/morrow/morrow/proto/morrow/actor/v1"
)

// Event is the cause of a step.
type Event interface {
	// apply is called even if the topic is gone.
	apply(c *Coordinator, s *step)
}

// Wake says that the state or the time may have changed.
type Wake struct{}

func (Wake) apply(*Coordinator, *step) {}

// Polled brings a new poll.
type Polled struct{ Poll *Poll }

func (e Polled) apply(c *Coordinator, s *step) {
	if p := e.Poll; s.topic == nil {
		p.answer(s, Leased{}, state.NoTopic(c.name))
	} else if sub := s.topic.Subscription(p.Subscription); sub == nil {
		p.answer(s, Leased{}, state.NoSubscription(c.name, p.Subscription))
	} else {
		d := c.dispatcher(sub)
		p.owner, d.polls = d, append(d.polls, p)
		c.agenda.add(d)
	}
}

// Cancelled says that a poll's caller has left. If its Lease is under way, it is
// still answered with what that grants.
type Cancelled struct{ Poll *Poll }

func (e Cancelled) apply(c *Coordinator, _ *step) {
	e.Poll.cancelled = true
	c.resume(e.Poll.owner)
}

// Acked says that the Ack which a poll came with has been applied.
type Acked struct{ Poll *Poll }

func (e Acked) apply(c *Coordinator, _ *step) {
	e.Poll.Acking = false
	c.resume(e.Poll.owner)
}

// LeasesMoved says that leases were released or extended.
type LeasesMoved struct {
	Subscription uint64 // its incarnation
	Slots        []uint64
}

func (e LeasesMoved) apply(c *Coordinator, s *step) {
	if s.topic == nil {
		return
	}
	if sub := s.topic.Incarnate(e.Subscription); sub != nil {
		d := c.dispatcher(sub)
		for _, slot := range e.Slots {
			d.watch.recheck(slot)
		}
		c.agenda.add(d)
	}
}

// ReadDone is an answer to a Read. It may be late, a repeat, or never come.
type ReadDone struct {
	Request uint64
	Piece   *actorv1.Piece // nil if the host is not ready
}

func (e ReadDone) apply(c *Coordinator, s *step) {
	if cu := c.reading[e.Request]; cu != nil {
		cu.receive(s, e.Piece)
		c.resume(cu.feed.owner)
	}
}

// LeaseDone is the result of a Lease.
type LeaseDone struct {
	Lease  Lease
	Result state.Result
	Err    error
}

// Answer returns what the step for e will answer the poll, unless it waits on. It may
// be passed on ahead of that step, once e is sure to come before the caller's next event.
func (e LeaseDone) Answer() (Answer, bool) {
	leased := Leased{Subscription: e.Lease.Subscription, End: e.Result.End, Records: e.Lease.Records, Grants: e.Result.Grants}
	return Answer{Poll: e.Lease.Poll, Leased: leased, Err: e.Err}, e.Err != nil || len(leased.Grants) > 0
}

func (e LeaseDone) apply(c *Coordinator, s *step) {
	if d := e.Lease.Poll.owner; c.owns(d) {
		d.leased(s, e)
		c.resume(d)
	}
}

// FetchDone is the result of a Fetch: the records at its first positions, or none if it failed.
type FetchDone struct {
	Fetch   Fetch
	Records []record.Record
}

func (e FetchDone) apply(c *Coordinator, _ *step) {
	e.Fetch.into.receive(e.Records)
	c.resume(e.Fetch.into.owner)
}

// DeadLetterDone ends a DeadLetter. The state shows what came of it.
type DeadLetterDone struct{ DeadLetter DeadLetter }

func (e DeadLetterDone) apply(c *Coordinator, _ *step) {
	e.DeadLetter.owner.deadLettered(e.DeadLetter.Receipts)
	c.resume(e.DeadLetter.owner)
}

// DropDone ends a Drop. The state shows what came of it.
type DropDone struct{ Drop Drop }

func (e DropDone) apply(_ *Coordinator, s *step) { e.Drop.owner.dropped(s, e.Drop.Records) }

// MergeDone says that a Merge has failed, or that its ledgers are built.
type MergeDone struct{ Merge Merge }

func (e MergeDone) apply(*Coordinator, *step) { e.Merge.owner.merging = false }

// resume gives a turn to the subscription that an event was for.
func (c *Coordinator) resume(d *dispatcher) {
	if c.owns(d) {
		c.agenda.add(d)
	}
}

// owns is false for an event that has outlived its subscription, or the coordinator that caused it.
func (c *Coordinator) owns(d *dispatcher) bool { return d != nil && d.c == c && !d.closed }

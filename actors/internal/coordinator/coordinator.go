// Package coordinator makes the choices of one topic's coordinator: which poll
// gets which records, what is read ahead, when buckets merge, and when a ttl or a
// last lease has run out.
//
// It is pure. Step takes the state, the time and one event, and returns effects for
// its caller to carry out. It has no clock, goroutine, lock or I/O. The scripts in
// testdata are its specification.
//
// Invariants:
//
//  1. A poll gets records in the order of delivery, so none passes a bucket whose
//     head is unknown, or a lease that may have ended unnoticed.
//  2. Every poll gets exactly one Answer.
//  3. A poll has room for its reply before its records are leased, and none
//     while nothing is due for it.
//  4. A step looks only at the subscriptions that its event, a timer or a change
//     of the state concerns.
//  5. A step does a bounded amount of work on leases. What is left over asks for
//     another step at once.
package coordinator

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// maxUnseen is how many new records may pile up before polls that wait take note of them.
const maxUnseen = 1024

// Coordinator holds only what can be rebuilt from the replicated state.
type Coordinator struct {
	name        string
	lastRequest uint64
	loaded      Loaded

	incarnation uint64                 // the topic's; all that follows belongs to it
	dispatchers map[string]*dispatcher // by subscription name
	agenda      agenda
	reads       reads
	expiry      *expiry
	upkeep      *upkeep
	reading     map[uint64]*cursor // by the request of its open Read

	polled  map[*dispatcher]bool // those with a poll that waits
	stalled map[*dispatcher]bool // those of them that a cancelled record may free
	seen    seen
}

// seen is how far the coordinator has followed its topic.
type seen struct {
	begun           bool
	layout, changes uint64
	removed         uint64 // grows when a record stops counting
	slot            uint64 // the next, at the last step
	// The records from this slot on came after every poll last looked, and none is due before then.
	unseenSlot uint64
	unseenDue  int64
}

// Loaded is what a coordinator has in memory of immutable buckets.
type Loaded struct {
	Records int64
	Bytes   int64 // with those that are on their way
}

// New returns the coordinator of a topic. Its Reads are numbered on from seed, which
// must lie far from that of any other.
func New(topic string, seed uint64) *Coordinator {
	return &Coordinator{name: topic, lastRequest: seed}
}

// Loaded holds until the next Step.
func (c *Coordinator) Loaded() Loaded { return c.loaded }

// Step takes in an event, catches up with the state and does what is due. It returns
// the effects, and how soon it wants the next step if no event comes first.
func (c *Coordinator) Step(v View, event Event) (effects []Effect, sleep time.Duration) {
	s := newStep(v)
	if s.topic == nil || s.topic.Incarnation != c.incarnation {
		c.reset(s)
	}
	if s.topic == nil {
		event.apply(c, s)
		return s.effects, Never
	}
	c.follow(s)
	event.apply(c, s)
	c.dispatch(s)
	c.reads.promise(&c.agenda)

	c.expiry.step(c, s)
	c.upkeep.step(s)
	s.wakeAt(c.seen.unseenDue)
	c.agenda.wake(s)
	return s.effects, s.sleep()
}

// reset forgets a topic that is gone, and ends its polls. The results of effects that
// are under way go to the parts that asked for them, which are now let go.
func (c *Coordinator) reset(s *step) {
	for _, d := range c.dispatchers {
		c.close(s, d, state.NoTopic(c.name))
	}
	if c.expiry != nil {
		c.expiry.close()
	}
	*c = Coordinator{name: c.name, lastRequest: c.lastRequest, loaded: c.loaded}
	if s.topic != nil {
		c.incarnation, c.expiry, c.upkeep, c.agenda = s.topic.Incarnation, &expiry{}, &upkeep{}, newAgenda(s.mono)
	}
}

// follow puts on the agenda the subscriptions that changes of the state concern.
func (c *Coordinator) follow(s *step) {
	t, seen := s.topic, &c.seen
	changed, known := t.ChangedSubscriptions(seen.changes)
	if !seen.begun || !known || seen.layout != t.Layout {
		changed = t.Subscriptions
		for name, d := range c.dispatchers {
			if sub := t.Subscription(name); sub == nil || sub.Incarnation != d.incarnation {
				c.close(s, d, state.NoSubscription(c.name, name))
			}
		}
	}
	for _, sub := range changed {
		if c.dispatchers[sub.Name] != nil || sub.Owed() > 0 {
			c.agenda.add(c.dispatcher(sub))
		}
	}
	if removed := t.NextSlot() - uint64(t.Held); removed != seen.removed {
		seen.removed = removed
		c.addAll(c.stalled)
	}
	if c.pollsMustLook(s) {
		c.addAll(c.polled)
		seen.unseenSlot, seen.unseenDue = t.NextSlot(), record.End.Due
	}
	seen.begun, seen.layout, seen.changes, seen.slot = true, t.Layout, t.Changes(), t.NextSlot()
}

// pollsMustLook reports whether it is time for the polls that wait to look at the records that have come.
func (c *Coordinator) pollsMustLook(s *step) bool {
	t, seen := s.topic, &c.seen
	if len(c.polled) == 0 || t.NextSlot()-seen.unseenSlot > maxUnseen {
		return true
	}
	for r := range t.Mutable.From(seen.slot) {
		// One that is owed has changed its subscription.
		if r.Due < seen.unseenDue && t.IsWaiting(r.Slot) {
			seen.unseenDue = r.Due
		}
	}
	return seen.unseenDue <= s.now
}

func (c *Coordinator) addAll(set map[*dispatcher]bool) {
	if len(set) == 0 {
		return
	}
	for _, d := range slices.SortedFunc(maps.Keys(set), func(a, b *dispatcher) int { return cmp.Compare(a.incarnation, b.incarnation) }) {
		c.agenda.add(d)
	}
}

// dispatch gives a turn to the subscriptions on the agenda, until the step has done enough.
func (c *Coordinator) dispatch(s *step) {
	c.agenda.addDue(s)
	for range len(c.agenda.queue) {
		if s.spent >= maxWork {
			break
		}
		d := c.agenda.next()
		if d.closed {
			continue
		}
		s.spent += turnWork
		d.step(s, s.topic.Subscription(d.name))
		c.reads.withdraw(d)
		c.agenda.set(d, s.takeAlarm())
		c.polled = include(c.polled, d, len(d.polls) > 0)
		c.stalled = include(c.stalled, d, len(d.polls) > 0 && d.backlog.blocked.full)
	}
}

func include(set map[*dispatcher]bool, d *dispatcher, in bool) map[*dispatcher]bool {
	switch {
	case !in:
		delete(set, d)
	case set == nil:
		set = map[*dispatcher]bool{d: true}
	default:
		set[d] = true
	}
	return set
}

func (c *Coordinator) dispatcher(sub *state.Subscription) *dispatcher {
	d := c.dispatchers[sub.Name]
	if d == nil {
		if c.dispatchers == nil {
			c.dispatchers = map[string]*dispatcher{}
		}
		d = &dispatcher{c: c, name: sub.Name, incarnation: sub.Incarnation}
		d.backlog = newBacklog(d)
		c.dispatchers[sub.Name] = d
	}
	return d
}

func (c *Coordinator) close(s *step, d *dispatcher, cause error) {
	d.close(s, cause)
	c.reads.withdraw(d)
	c.agenda.set(d, noAlarm)
	delete(c.dispatchers, d.name)
	delete(c.polled, d)
	delete(c.stalled, d)
}

// short reports whether loaded records have used up their share of memory.
func (c *Coordinator) short(s *step) bool { return c.loaded.Bytes > s.loadBytes }

package coordinator

import (
	"container/heap"
	"time"
)

// agenda is the subscriptions that want a turn: now, or at a time on either clock.
type agenda struct {
	queue      []*dispatcher // oldest first
	wall, mono timers
	epoch      time.Time // mono counts nanoseconds from here
}

// entry is a subscription's place in the agenda.
type entry struct {
	queued     bool
	wall, mono timer
}

func newAgenda(now time.Time) agenda { return agenda{epoch: now} }

func (a *agenda) add(d *dispatcher) {
	if !d.entry.queued {
		d.entry.queued, a.queue = true, append(a.queue, d)
	}
}

func (a *agenda) next() *dispatcher {
	d := a.queue[0]
	a.queue[0], d.entry.queued = nil, false
	a.queue = a.queue[1:]
	return d
}

// set replaces a subscription's alarm.
func (a *agenda) set(d *dispatcher, to alarm) {
	a.wall.set(&d.entry.wall, d, to.wall, to.wall != noAlarm.wall)
	a.mono.set(&d.entry.mono, d, int64(to.mono.Sub(a.epoch)), !to.mono.IsZero())
}

// addDue queues those whose alarm has come.
func (a *agenda) addDue(s *step) {
	for len(a.wall) > 0 && a.wall[0].at <= s.now {
		a.add(a.wall.pop())
	}
	for len(a.mono) > 0 && a.mono[0].at <= int64(s.mono.Sub(a.epoch)) {
		a.add(a.mono.pop())
	}
}

// wake asks for a step when the first turn is due.
func (a *agenda) wake(s *step) {
	if len(a.queue) > 0 {
		s.wakeBy(s.mono)
	}
	if len(a.wall) > 0 {
		s.wakeAt(a.wall[0].at)
	}
	if len(a.mono) > 0 {
		s.wakeBy(a.epoch.Add(time.Duration(a.mono[0].at)))
	}
}

type timer struct {
	owner *dispatcher // nil unless it is set
	at    int64
	index int
}

// timers is a heap, earliest first.
type timers []*timer

func (h *timers) set(t *timer, owner *dispatcher, at int64, on bool) {
	switch t.at = at; {
	case on && t.owner == nil:
		t.owner = owner
		heap.Push(h, t)
	case on:
		heap.Fix(h, t.index)
	case t.owner != nil:
		heap.Remove(h, t.index)
	}
}

func (h *timers) pop() *dispatcher {
	owner := (*h)[0].owner
	heap.Pop(h)
	return owner
}

func (h timers) Len() int           { return len(h) }
func (h timers) Less(i, j int) bool { return h[i].at < h[j].at }

func (h timers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timers) Push(item any) {
	t := item.(*timer)
	t.index, *h = len(*h), append(*h, t)
}

func (h *timers) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], t.owner = nil, nil
	*h = (*h)[:last]
	return t
}

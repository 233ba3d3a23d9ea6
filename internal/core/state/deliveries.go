package state

import (
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// delivery is one receipt of a command.
type delivery struct {
	index  int
	slot   uint64
	number uint32
}

func wellFormed(c *logv1.Deliveries) bool { return absentOr(len(c.GetSlots()), len(c.GetNumbers())) }

// eachDelivery calls open for each receipt whose delivery is not over, and over
// for the others, unless it is nil. Those for which the call is false, or that
// get no call, are lost.
func eachDelivery(t *Topic, c *logv1.Deliveries, open func(*Subscription, delivery, Lease) bool, over func(*Subscription, delivery) bool) Result {
	if !wellFormed(c) {
		return Result{Err: errMalformed}
	}
	var result Result
	sub := t.Incarnate(c.GetSubscription())
	if sub != nil {
		t.changes.note(sub)
	}
	d := delivery{number: 1}
	for i, step := range c.GetSlots() {
		d.index, d.slot = i, d.slot+uint64(step)
		if len(c.Numbers) > 0 {
			d.number = c.Numbers[i]
		}
		done := false
		if sub != nil {
			if l, ok := sub.Open(d.slot, d.number); ok {
				done = open(sub, d, l)
			} else {
				done = over != nil && over(sub, d)
			}
		}
		if !done {
			result.Lost = append(result.Lost, i)
		}
	}
	return result
}

// Open returns the lease of a delivery that is not over. It may have run out.
func (sub *Subscription) Open(slot uint64, number uint32) (Lease, bool) {
	l, ok := sub.leases.get(slot)
	return l, ok && l.Number == number && !l.Released()
}

func (s *State) ack(t *Topic, c *logv1.Ack) Result {
	if sub := t.Incarnate(c.Deliveries.GetSubscription()); sub != nil && wellFormed(c.Deliveries) {
		sub.acked.advance(s.now.Floor(), s.limits.GetMemory())
	}
	var acked int64
	result := eachDelivery(t, c.Deliveries, func(sub *Subscription, d delivery, l Lease) bool {
		s.finish(t, sub, d.slot, l, logv1.Outcome_OUTCOME_ACKED)
		sub.acked.add(d.slot, d.number)
		acked++
		return true
	}, func(sub *Subscription, d delivery) bool {
		return sub.acked.has(d.slot, d.number)
	})
	result.Removed = acked
	return result
}

func (s *State) release(t *Topic, c *logv1.Release) Result {
	return eachDelivery(t, c.Deliveries, func(sub *Subscription, d delivery, l Lease) bool {
		l.End = 0
		sub.leases.put(d.slot, l)
		sub.noteCutShort(s.now.Floor())
		return true
	}, nil)
}

func (s *State) extend(t *Topic, c *logv1.Extend) Result {
	length := c.Length
	if sub := t.Incarnate(c.Deliveries.GetSubscription()); sub != nil && length == 0 {
		length = sub.Settings.Lease
	}
	end := s.now.Floor() + length
	result := eachDelivery(t, c.Deliveries, func(sub *Subscription, d delivery, l Lease) bool {
		if l.End == overtaken {
			return false
		}
		l.End = end
		sub.leases.put(d.slot, l)
		if sub.consumer != "" {
			sub.consumerSeen = max(sub.consumerSeen, end)
			sub.noteCutShort(s.now.Floor())
		}
		return true
	}, nil)
	result.End = end
	return result
}

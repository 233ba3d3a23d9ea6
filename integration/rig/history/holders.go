package history

import (
	"sort"
	"time"
)

// heldUntil is the leader's time before which a delivery surely did not end, if no clock was off.
func (c *checker) heldUntil(d sighting) int64 {
	end := d.LeaseEnd
	if s, ok := c.settlement(d, Ack, Nack, Release, DeadLetter); ok {
		end = min(end, floor(s.Began))
	}
	for _, s := range c.subjects[subjectOf(d.Call, d.Message)] {
		if s.cancels() && s.mayHaveTakenEffect() && (s.Outcome == Unknown || s.Ended > d.Began) {
			end = min(end, floor(s.Began))
		}
	}
	for _, cancel := range c.tagCancels(d.Name) {
		if cancel.Outcome == Unknown || cancel.Ended > d.Began {
			end = min(end, floor(cancel.Began))
		}
	}
	return max(end, d.granted())
}

func (c *checker) spreadDuring(a, b *Call) int64 {
	return c.spread(min(a.Began, b.Began), max(a.Ended, b.Ended))
}

// grantedBefore tells whether one poll surely got its lease before another.
func (c *checker) grantedBefore(a, b sighting) bool {
	return a.Ended < b.Began || a.granted() < b.granted() && c.spreadDuring(a.Call, b.Call) == 0
}

// checkTurns takes deliveries in the order in which their polls began. While one lasts, and for
// a pause after, no rival's may be granted.
func (c *checker) checkTurns(deliveries []sighting, pause time.Duration, what string, rivals func(a, b sighting) bool) {
	ends := make([]int64, len(deliveries))
	for i, d := range deliveries {
		ends[i] = c.heldUntil(d) + int64(pause)
	}
	intrudes := func(held, next int) bool {
		a, b := deliveries[held], deliveries[next]
		atOnce := a.granted() == b.granted() && ends[next] > b.granted() && c.spreadDuring(a.Call, b.Call) == 0
		if (atOnce || c.grantedBefore(a, b)) && b.granted() < ends[held]-c.spreadDuring(a.Call, b.Call) {
			c.blame(OneHolder, b, "%s was taken until %s by %v", what, clock(ends[held]), a)
			return true
		}
		return false
	}
	for i, a := range deliveries {
		for j := i + 1; j < len(deliveries) && deliveries[j].Began <= max(a.Ended, ends[i]); j++ {
			if rivals(a, deliveries[j]) && (intrudes(i, j) || intrudes(j, i)) {
				break
			}
		}
	}
}

// checkSoleConsumers holds EXCLUSIVE and FAILOVER subscriptions to one consumer, who stays the one
// for the subscription's lease after its last delivery. EXCLUSIVE must also turn the others away.
func (c *checker) checkSoleConsumers() {
	for line, s := range c.subscriptions {
		polls := c.calls[Poll][line]
		if s.OneAtATime() {
			c.checkTurns(sightingsOf(polls...), s.Lease, "the subscription", func(a, b sighting) bool { return a.Consumer != b.Consumer })
		}
		for _, p := range polls {
			if p.Outcome != Done || len(p.Messages) > 0 {
				continue
			}
			if s.Type != Exclusive && p.Busy {
				c.blame(OneHolder, sighting{p, &Message{}, 0}, "it was turned away, which only EXCLUSIVE does")
			} else if s.Type == Exclusive && !p.Busy {
				if d, ok := c.holderDuring(p); ok && d.Consumer != p.Consumer {
					c.blame(OneHolder, sighting{p, &Message{}, 0}, "it was not turned away, in spite of %v", d)
				}
			}
		}
	}
}

// holderDuring finds a delivery that made its consumer the one for the whole of a poll.
func (c *checker) holderDuring(p *Call) (sighting, bool) {
	const lookBack = 50 // polls
	polls, pause := c.calls[Poll][p.line()], int64(c.subscriptions[p.line()].Lease)
	n := sort.Search(len(polls), func(i int) bool { return polls[i].Began >= p.Began })
	for _, d := range sightingsOf(polls[max(0, n-lookBack):n]...) {
		if d.Ended < p.Began && p.Ended < c.heldUntil(d)+pause-2*c.spreadDuring(d.Call, p) && !c.steppedDuring(p) {
			return d, true
		}
	}
	return sighting{}, false
}

// surelyServed tells whether a poll cannot have been kept waiting for another consumer.
func (c *checker) surelyServed(p *Call) bool {
	if !c.subscriptions[p.line()].OneAtATime() {
		return true
	}
	d, ok := c.holderDuring(p)
	return ok && d.Consumer == p.Consumer && !p.Busy
}

package history

import (
	"slices"
	"sort"
)

// checkOrder looks, for each delivery, at the polls that ran while its message was
// surely there to be had. None of them may have taken a later message in its place,
// or come back empty once it was due.
func (c *checker) checkOrder() {
	for _, deliveries := range c.deliveries {
		for i, d := range deliveries {
			if since, leaseEnd, ok := c.freeSince(deliveries[:i], d); ok {
				c.checkNotPassed(d, c.calls[Poll][d.line()], since, leaseEnd)
			}
		}
	}
}

// freeSince returns a true time from which no one held the message until d, once
// the leader's clock had passed leaseEnd. It fails if an unseen call may have had a part.
func (c *checker) freeSince(earlier []sighting, d sighting) (since, leaseEnd int64, ok bool) {
	if d.isFirst() {
		if placed, ok := c.placement(d); ok {
			return placed.Ended, 0, true
		}
		if len(earlier) == 0 && len(c.restarts(d)) == 0 {
			since, ok = c.succeededBy(d)
			return since, 0, ok
		}
	}
	if len(earlier) == 0 {
		return 0, 0, false
	}
	before := earlier[len(earlier)-1]
	if d.isFirst() && c.mayHaveRestarted(before, d) {
		since, ok = c.restartedBy(d)
		return since, 0, ok && !c.snoozed(d)
	}
	again := d.Lease == before.Lease+1 && d.Record == before.Record
	if back, ok := c.settlement(before, Nack, Release, DeadLetter); ok {
		retried := d.Lease == 1 && d.Attempt == before.Attempt+back.attemptsUsed()
		return back.Ended, 0, back.tookEffect() && (back.Kind == Nack && retried || back.Kind == Release && again)
	}
	return before.Ended, before.LeaseEnd, again && d.Attempt == before.Attempt+1
}

// placement is the Schedule or Reschedule that gave a first attempt its due time.
func (c *checker) placement(d sighting) (placed sighting, ok bool) {
	for _, s := range c.subjects[subjectOf(d.Call, d.Message)] {
		if (s.Kind == Schedule && s.Name == d.Name || s.Kind == Reschedule) && s.tookEffect() && s.ID == d.ID && s.Due == d.Due && (!ok || s.Ended > placed.Ended) {
			placed, ok = s, true
		}
	}
	return placed, ok && d.Attempt == 1 && d.Record == c.deliveries[d.copy()][0].Record
}

func (c *checker) checkNotPassed(d sighting, polls []*Call, since, leaseEnd int64) {
	first := sort.Search(len(polls), func(i int) bool { return polls[i].Began > since })
	for _, p := range polls[first:] {
		if p.Began > d.Began {
			return
		}
		// A poll that overlaps d's may have come second.
		if p.Outcome != Done || p != d.Call && p.Ended >= d.Began {
			continue
		}
		earliest, _ := c.clockRange(p.Began, p.Ended)
		if earliest < leaseEnd {
			continue
		}
		if len(p.Messages) == 0 && d.Due <= earliest && !c.keyMayBlock(d) && c.surelyServed(p) && !c.mayBeEmpty(p, polls) {
			c.blame(FreshReads, d, "it was due, and a poll on %s from %s to %s got nothing", p.Node, clock(p.Began), clock(p.Ended))
			return
		}
		for _, other := range sightingsOf(p) {
			if other.Message == d.Message {
				break
			}
			if c.precedes(d, other) && !c.mayPass(other, d) {
				c.blame(InOrder, d, "it was passed by %v", other)
				return
			}
		}
	}
}

// mayBeEmpty excuses a poll while a clock was behind by any amount, since waiting is
// all that its leader can do, and while messages may have been set aside for a poll that failed.
// A poll of several partitions passes over any that has no leader, which a client cannot see.
func (c *checker) mayBeEmpty(p *Call, polls []*Call) bool {
	return c.topics[p.Topic].Partitions > 1 ||
		slices.ContainsFunc(c.Skews, func(s Skew) bool { return s.Offset < -ToleratedSkew && s.From <= p.Ended && p.Began <= s.To }) ||
		slices.ContainsFunc(polls, func(o *Call) bool { return o.Outcome != Done && o.Began <= p.Ended && p.Began <= o.Ended })
}

// precedes tells whether a must go out before b.
func (c *checker) precedes(a, b sighting) bool {
	if a.Group != b.Group {
		return false
	}
	if a.Due != b.Due {
		return a.Due < b.Due
	}
	first, known := c.placement(a)
	second, alsoKnown := c.placement(b)
	return known && alsoKnown && (first.Ended < second.Began || first.Call == second.Call && first.index < second.index)
}

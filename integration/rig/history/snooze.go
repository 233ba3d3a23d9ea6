package history

import "slices"

// attemptsUsed is for a Nack.
func (s sighting) attemptsUsed() int {
	if s.Snooze {
		return 0
	}
	return 1
}

// snoozed tells whether a delivery may follow a snooze, and so be attempt 1 at a later time than its first.
func (c *checker) snoozed(d sighting) bool {
	return slices.ContainsFunc(c.deliveries[d.copy()], func(before sighting) bool {
		nack, ok := c.settlement(before, Nack)
		return ok && nack.Snooze && before.Record < d.Record
	})
}

// checkNotSnoozedToDeath allows no death from the delivery that was snoozed until the snooze is over.
func (c *checker) checkNotSnoozedToDeath(d, snooze, letter sighting) {
	steady := c.spread(d.Began-int64(ToleratedSkew), snooze.Ended+int64(snooze.Span+ToleratedSkew)) == 0
	if steady && d.granted() < letter.Due && letter.Due < floor(snooze.Began)+int64(snooze.Span) {
		c.blame(RetriesAsSet, letter, "it died in spite of %v", snooze)
	}
}

package history

import "time"

// checkRetries requires attempts to be counted as the API says, and each retry to be due when it was asked for.
func (c *checker) checkRetries() {
	for _, deliveries := range c.deliveries {
		for i, d := range deliveries {
			if most := c.subscriptions[d.line()].MaxAttempts; most > 0 && d.Attempt > most {
				c.blame(RetriesAsSet, d, "the subscription allows %d attempts", most)
			}
			switch {
			case i == 0:
				c.checkAttempt(d, 1, d.Lease)
			case d.Record == deliveries[i-1].Record:
				c.checkLeasedAgain(deliveries[i-1], d)
			case !c.mayHaveRestarted(deliveries[i-1], d):
				c.checkRetry(deliveries[i-1], d)
			}
		}
	}
}

// checkAttempt is given a range, since a lease that no one saw may have run out or been released.
func (c *checker) checkAttempt(d sighting, least, most int) {
	if d.Attempt < least || d.Attempt > most {
		c.blame(RetriesAsSet, d, "it was to be attempt %d to %d", least, most)
	}
}

// checkLeasedAgain takes a message that came back in its old place.
func (c *checker) checkLeasedAgain(before, d sighting) {
	if d.Lease == before.Lease {
		return // checkSuccession blames it
	}
	if nack, ok := c.settlement(before, Nack, DeadLetter); ok && nack.tookEffect() {
		c.blame(RetriesAsSet, d, "it kept its place in spite of %v", nack)
		return
	}
	least, most := before.Attempt+1, before.Attempt+d.Lease-before.Lease
	if release, ok := c.settlement(before, Release); ok {
		least--
		if release.tookEffect() {
			most--
		}
	}
	c.checkAttempt(d, least, most)
}

func (c *checker) checkRetry(before, d sighting) {
	nack, ok := c.settlement(before, Nack)
	if !ok {
		c.blame(DoneIsDone, d, "it was stored anew with no Nack, Redrive or Replay, after %v", before)
		return
	}
	least := before.Attempt + nack.attemptsUsed()
	c.checkAttempt(d, least, least+d.Lease-1)

	delay := nack.Span
	if delays := c.subscriptions[d.line()].RetryDelays; nack.Backoff {
		delay = delays[min(max(before.Attempt, 1), len(delays))-1]
	}
	done := d.Ended
	if nack.Outcome == Done {
		done = nack.Ended
	}
	switch earliest, latest := c.clockRange(nack.Began, done); {
	case d.Due < earliest+int64(delay):
		c.blame(NeverEarly, d, "the retry is due sooner than %v after %v", delay, nack)
	case d.Due > latest+int64(delay+time.Millisecond):
		c.blame(RetriesAsSet, d, "the retry is due later than %v after %v", delay, nack)
	}
}

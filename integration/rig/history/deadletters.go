package history

import "slices"

// restarts are the calls that may have given a subscription a message anew, as attempt 1,
// before a call saw it there.
func (c *checker) restarts(s sighting) []*Call { return append(c.redrives(s), c.replays(s)...) }

func (c *checker) redrives(s sighting) (calls []*Call) {
	for _, r := range c.calls[Redrive][s.line()] {
		if r.Began > s.Ended {
			break
		}
		if r.Outcome != Refused && (r.All || slices.ContainsFunc(r.Messages, func(m Message) bool { return m.Name == s.Name })) {
			calls = append(calls, r)
		}
	}
	return calls
}

// mayHaveRestarted takes two deliveries of a message that follow each other.
func (c *checker) mayHaveRestarted(before, d sighting) bool {
	return c.replayed(before, d) || d.startsAnew(before) && anyMayFollow(c.redrives(d), before.Began)
}

func (s sighting) startsAnew(before sighting) bool {
	return s.Record != before.Record && s.Attempt <= s.Lease
}

// anyMayFollow tells whether one of the calls may have taken effect after a true time.
func anyMayFollow(calls []*Call, t int64) bool {
	return slices.ContainsFunc(calls, func(r *Call) bool { return r.Outcome == Unknown || r.Ended > t })
}

// restartedBy returns a true time by which a message that started anew was surely back.
func (c *checker) restartedBy(d sighting) (at int64, ok bool) {
	for _, r := range c.restarts(d) {
		if r.Outcome == Unknown {
			return 0, false
		}
		at = max(at, r.Ended)
	}
	return at, true
}

// checkDeadLetters requires each dead letter to have a cause, to be the only one of its
// message, and to leave with a Redrive. That none is lost follows from checkLosses.
func (c *checker) checkDeadLetters() {
	for line := range c.subscriptions {
		taken := c.checkRedrives(line)
		seen, deaths := map[string]bool{}, map[string]int{}
		for _, letter := range sightingsOf(c.calls[PeekDead][line]...) {
			if r := taken[letter.Letter]; r != nil && r.Ended < letter.Began {
				c.blame(FreshReads, letter, "it is still dead after the Redrive that ended at %s", clock(r.Ended))
			}
			if seen[letter.Letter] || !c.checkStored(letter) {
				continue
			}
			seen[letter.Letter] = true
			if deaths[letter.Name]++; deaths[letter.Name] > 1+len(c.restarts(letter)) {
				c.blame(DoneIsDone, letter, "it died twice with no Redrive between")
			}
			c.checkDeath(letter)
		}
	}
}

// checkRedrives checks their counts, and returns for each dead letter the first that surely left it gone.
func (c *checker) checkRedrives(of line) map[string]*Call {
	taken, named := map[string]*Call{}, map[string]bool{}
	unknownAll := false
	for _, r := range c.calls[Redrive][of] {
		if r.Outcome == Refused {
			continue
		}
		least, most := 0, 0
		for _, m := range r.Messages {
			if !named[m.Letter] && !unknownAll && !c.mayHaveLostLetter(m.Name, r) {
				least++
			}
			if named[m.Letter] = true; r.Outcome == Done && taken[m.Letter] == nil {
				taken[m.Letter] = r
				most++
			}
		}
		unknownAll = unknownAll || r.All && r.Outcome == Unknown
		if r.Outcome == Done && (r.Moved < least || r.Moved > most && !r.All) {
			c.blame(FreshReads, sighting{r, &Message{}, 0}, "it moved %d, and %d to %d of its dead letters were there", r.Moved, least, most)
		}
	}
	return taken
}

func (c *checker) checkDeath(letter sighting) {
	most := c.subscriptions[letter.line()].MaxAttempts
	caused := most > 0 && letter.Attempt == most
	for _, d := range c.deliveries[letter.copy()] {
		end, settled := c.settlement(d, Nack, Release, DeadLetter)
		if settled && end.Snooze && end.tookEffect() {
			c.checkNotSnoozedToDeath(d, end, letter)
		}
		caused = caused || settled && end.Kind == DeadLetter && d.Attempt == letter.Attempt && end.Began < letter.Ended
		steady := c.spread(d.Began-int64(ToleratedSkew), max(d.Ended, letter.Ended)) == 0
		if steady && d.granted() < letter.Due && letter.Due < c.heldUntil(d) {
			c.blame(OneHolder, letter, "it died under the lease of %v", d)
		}
	}
	if !caused {
		c.blame(RetriesAsSet, letter, "no Nack asked for it, and the subscription allows %d attempts", most)
	}
}

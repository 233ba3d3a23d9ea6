package history

import "slices"

// checkLosses requires each stored message to be acked in every subscription, unless
// a call may have removed it. For a key, checkSubjects decides whether one did, and for a tag, checkEndings.
func (c *checker) checkLosses() {
	for name, s := range c.schedules {
		// A Schedule is all or nothing within a partition, so there one message that was seen vouches for its batch.
		whole := s.Key == "" && c.topics[s.Topic].Partitions <= 1
		stored := s.tookEffect() || s.Outcome == Unknown && slices.ContainsFunc(s.Messages, func(m Message) bool {
			return c.ids[m.Name] != "" && (whole || m.Name == name)
		})
		removed := slices.ContainsFunc(c.subjects[subjectOf(s.Call, s.Message)], func(o sighting) bool {
			removes := o.Call != s.Call && (o.cancels() || o.Replace && o.Result != Scheduled)
			return removes && o.mayHaveTakenEffect() && (o.Outcome == Unknown || o.Ended > s.Began)
		})
		if !stored || c.Loss.covers(s.Call) || removed || len(c.tagCancels(name)) > 0 {
			continue
		}
		for _, subscription := range c.topics[s.Topic].Subscriptions {
			if !slices.ContainsFunc(c.deliveries[copyOf{name, subscription.Name}], func(d sighting) bool {
				_, acked := c.settlement(d, Ack)
				return acked
			}) {
				c.blame(NeverLost, s, "it is gone, and %q never acked it", subscription.Name)
			}
		}
	}
}

// checkDueTimes requires that no write set a time before the one that it was asked for.
func (c *checker) checkDueTimes() {
	for _, sightings := range c.subjects {
		for _, s := range sightings {
			if s.Kind != Schedule && s.Kind != Reschedule || !s.tookEffect() {
				continue
			}
			asked := s.At
			if asked == 0 {
				earliest, _ := c.clockRange(s.Began, s.Ended)
				asked = earliest + int64(s.Span)
			}
			if s.Due < asked {
				c.blame(NeverEarly, s, "it was to be due at %s or later", clock(asked))
			}
		}
	}
}

// checkDeliveries takes those of one message to one subscription.
func (c *checker) checkDeliveries(deliveries []sighting) {
	for i, d := range deliveries {
		if !c.checkStored(d) {
			continue
		}
		c.checkTime(d)
		c.checkNotCancelled(d)
		if i > 0 {
			c.checkSuccession(deliveries[i-1], d)
		}
		if first := deliveries[0]; d.ScheduledFor != first.ScheduledFor {
			c.blame(RetriesAsSet, d, "it was scheduled for %s at first", clock(first.ScheduledFor))
		}
	}
}

// checkStored requires a message that the cluster shows to be one that it was given.
func (c *checker) checkStored(d sighting) bool {
	s, ok := c.schedules[d.Name]
	if ok = ok && s.mayHaveTakenEffect() && s.Topic == d.Topic && s.Key == d.Key && s.OrderingKey == d.OrderingKey && s.Tag == d.Tag; !ok {
		c.blame(NeverLost, d, "no such message was stored")
	}
	return ok
}

func (c *checker) checkTime(d sighting) {
	due := d.Due
	moved := slices.ContainsFunc(c.subjects[subjectOf(d.Call, d.Message)], func(o sighting) bool { return o.Kind == Reschedule })
	if !moved && d.Attempt == 1 && len(c.restarts(d)) == 0 && !c.snoozed(d) {
		due = max(due, c.schedules[d.Name].Due)
	}
	switch earliest, latest := c.clockRange(d.Began, d.Ended); {
	case d.granted() < due:
		c.blame(NeverEarly, d, "leased at %s by the leader's clock, and due at %s", clock(d.granted()), clock(due))
	case d.granted() > latest:
		c.blame(NeverEarly, d, "leased at %s, when no clock that may lead was past %s", clock(d.granted()), clock(latest))
	case d.granted() < earliest:
		c.blame(OneHolder, d, "its lease was cut short: it runs from %s, when no clock that may lead was before %s", clock(d.granted()), clock(earliest))
	}
}

func (c *checker) checkNotCancelled(d sighting) {
	for _, o := range c.subjects[subjectOf(d.Call, d.Message)] {
		if !o.cancels() || !o.tookEffect() || c.Loss.covers(o.Call) {
			continue
		}
		s := c.schedules[d.Name]
		reached := d.Key == "" || s.Outcome == Done && s.Ended < o.Began
		if reached && (o.Ended < d.Began || d.Key == "" && o.Result == Cancelled) {
			c.blame(DoneIsDone, d, "delivered in spite of %v", o)
		}
	}
}

// checkSuccession compares leases by the leaders' own stamps, so skew alone excuses no overlap.
func (c *checker) checkSuccession(before, d sighting) {
	if c.replayed(before, d) {
		return
	}
	if ack, ok := c.settlement(before, Ack); ok && ack.tookEffect() {
		c.blame(DoneIsDone, d, "delivered in spite of %v", ack)
		return
	}
	same := before.Record == d.Record
	if same && before.Lease == d.Lease {
		c.blame(OneHolder, d, "the same lease went to %v", before)
		return
	}
	if back, ok := c.settlement(before, Nack, Release, DeadLetter); ok && back.Began < d.Ended && same == (back.Kind == Release) {
		return
	}
	granted := d.granted()
	if !same || d.Lease != before.Lease+1 {
		// A step that no one saw lies between, and the clock that timed it may have been another.
		_, granted = c.clockRange(before.Began, d.Ended)
	}
	if granted < before.LeaseEnd && !c.endedForGood(before, d) {
		c.blame(OneHolder, d, "leased at %s, under the lease of %v", clock(granted), before)
	}
}

// endedForGood tells whether a poll between two deliveries may have found the first lease run out, and taken
// its ordering key or its subscription. A clock that then goes back does not revive that lease.
func (c *checker) endedForGood(before, d sighting) bool {
	sole := c.subscriptions[d.line()].OneAtATime()
	if !sole && !c.keyMayBlock(d) || c.spreadDuring(before.Call, d.Call) == 0 {
		return false
	}
	return slices.ContainsFunc(c.calls[Poll][d.line()], func(p *Call) bool {
		if p == d.Call || p.Began > d.Ended || p.Ended < before.Began {
			return false
		}
		if p.Outcome == Unknown {
			_, latest := c.clockRange(p.Began, min(p.Ended, d.Ended))
			return latest >= before.LeaseEnd
		}
		return slices.ContainsFunc(sightingsOf(p), func(other sighting) bool {
			rival := other.OrderingKey == d.OrderingKey
			if sole {
				rival = other.Consumer != before.Consumer
			}
			return rival && other.granted() >= before.LeaseEnd
		})
	})
}

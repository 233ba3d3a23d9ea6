package history

import (
	"cmp"
	"slices"
)

// Entry is what ReadHistory tells of a message beside its Result and Attempt.
type Entry struct {
	Subscription string `json:",omitempty"`
	Consumer     string `json:",omitempty"`
	// Finished is by the leader's clock.
	Finished int64
}

// checkHistories requires each entry of each ReadHistory to have a cause, and each
// Ack and death that a client saw before the read to have an entry.
func (c *checker) checkHistories() {
	for of, reads := range c.calls[ReadHistory] {
		names := c.indexNames(of.topic)
		for _, read := range reads {
			if read.Outcome != Done {
				continue
			}
			listed := c.checkListing(read)
			for _, name := range names[label{read.Select.Key, read.Select.Tag}] {
				if deliveries := c.deliveriesOf(name); len(listed[name]) > 0 || len(deliveries) > 0 && read.Select.has(deliveries[0].Message) {
					c.checkAcks(read, deliveries, listed[name])
					c.checkDeaths(read, name, listed[name])
				}
			}
			if read.All {
				c.checkEndings(read, names[label{}])
			}
		}
	}
}

// label is a key, a tag, or neither.
type label struct{ key, tag string }

// indexNames lists a topic's messages by key and by tag, and all of them under the empty label.
func (c *checker) indexNames(topic string) map[label][]string {
	names := map[label][]string{}
	for name, s := range c.schedules {
		if s.Topic == topic {
			for l := range map[label]bool{{}: true, {key: s.Key}: true, {tag: s.Tag}: true} {
				names[l] = append(names[l], name)
			}
		}
	}
	return names
}

// checkListing checks what can be told from the entries alone, and returns them by name.
func (c *checker) checkListing(read *Call) map[string][]sighting {
	listed := map[string][]sighting{}
	earliest, _ := c.clockRange(read.Began, read.Ended)
	for i, e := range sightingsOf(read) {
		if !c.checkStored(e) {
			continue
		}
		switch {
		case !read.Select.has(e.Message):
			c.blame(TrueHistory, e, "the call asked for %+v", read.Select)
		case i > 0 && e.ScheduledFor < read.Messages[i-1].ScheduledFor:
			c.blame(TrueHistory, e, "it is listed after a message that was due later")
		case e.Entry.Finished+int64(c.topics[e.Topic].Retention) < earliest:
			c.blame(TrueHistory, e, "its retention had ended")
		case c.knowsEndings(e.Topic) && !slices.ContainsFunc(c.entries[e.Name], func(last sighting) bool { return *last.Message == *e.Message }):
			c.blame(TrueHistory, e, "the last history lacks it")
		}
		if e.Result != Acked && e.Result != DeadLettered {
			c.checkWithdrawal(e, listed[e.Name])
		}
		listed[e.Name] = append(listed[e.Name], e)
	}
	return listed
}

// retains tells whether a read must still show an outcome that came after a true time.
func (c *checker) retains(read *Call, since int64) bool {
	earliest, latest := c.clockRange(since, read.Ended)
	return latest < earliest+int64(c.topics[read.Topic].Retention)
}

// checkAcks pairs the deliveries of a message that were acked with its entries.
func (c *checker) checkAcks(read *Call, deliveries, entries []sighting) {
	type acked struct {
		d, ack sighting
		// doubt is 0 if the read must show it. Those with less choose their entry first.
		doubt int
	}
	var acks []acked
	for _, d := range deliveries {
		switch ack, ok := c.settlement(d, Ack); {
		case !ok || ack.Began > read.Ended:
		case ack.Outcome == Unknown:
			acks = append(acks, acked{d, ack, 2})
		case ack.Ended >= read.Began || !c.retains(read, ack.Began):
			acks = append(acks, acked{d, ack, 1})
		default:
			acks = append(acks, acked{d, ack, 0})
		}
	}
	slices.SortStableFunc(acks, func(a, b acked) int { return cmp.Compare(a.doubt, b.doubt) })
	entries = slices.DeleteFunc(slices.Clone(entries), func(e sighting) bool { return e.Result != Acked })
	for _, a := range acks {
		i := slices.IndexFunc(entries, func(e sighting) bool {
			return e.Entry.Subscription == a.d.Subscription && e.Entry.Consumer == a.d.Consumer && e.Attempt == a.d.Attempt &&
				e.ScheduledFor == a.d.ScheduledFor && c.mayHaveStamped(a.ack.Call, e.Entry.Finished)
		})
		if i >= 0 {
			entries = slices.Delete(entries, i, i+1)
		} else if a.doubt == 0 {
			c.blame(TrueHistory, sighting{read, a.d.Message, 0}, "no entry tells of %v", a.ack)
		}
	}
	for _, e := range entries {
		c.blame(TrueHistory, e, "no Ack explains it")
	}
}

// checkDeaths holds a message's entries to what holds for dead letters, and wants one for each letter that was seen.
func (c *checker) checkDeaths(read *Call, name string, entries []sighting) {
	type death struct {
		subscription string
		at           int64
		attempt      int
	}
	listed, counts := map[death]bool{}, map[string]int{}
	for _, e := range entries {
		if e.Result != DeadLettered {
			continue
		}
		call, m := *e.Call, *e.Message
		call.Subscription, m.Due = e.Entry.Subscription, e.Entry.Finished
		letter := sighting{&call, &m, 0}
		listed[death{letter.Subscription, letter.Due, letter.Attempt}] = true
		if counts[letter.Subscription]++; counts[letter.Subscription] > 1+len(c.redrives(letter)) {
			c.blame(TrueHistory, e, "it died twice with no Redrive between")
		}
		c.checkDeath(letter)
	}
	s := c.schedules[name]
	for _, letter := range c.subjects[subjectOf(s.Call, s.Message)] {
		if letter.Kind == PeekDead && letter.Name == name && letter.Ended < read.Began && c.retains(read, s.Began) &&
			!listed[death{letter.Subscription, letter.Due, letter.Attempt}] {
			c.blame(TrueHistory, sighting{read, letter.Message, 0}, "no entry tells of %v", letter)
			return
		}
	}
}

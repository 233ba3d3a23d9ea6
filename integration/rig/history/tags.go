package history

import "slices"

// tagCancels are the calls of CancelByTag that may have reached a message.
func (c *checker) tagCancels(name string) (calls []*Call) {
	s, ok := c.schedules[name]
	if !ok || s.Tag == "" {
		return nil
	}
	for _, cancel := range c.calls[CancelByTag][line{topic: s.Topic}] {
		if cancel.Select.Tag == s.Tag && (cancel.Outcome == Unknown || cancel.Outcome == Done && cancel.Ended > s.Began) {
			calls = append(calls, cancel)
		}
	}
	return calls
}

// mayHaveLostLetter tells whether a message's dead letter may have been cancelled before a Redrive could move it.
func (c *checker) mayHaveLostLetter(name string, redrive *Call) bool {
	return slices.ContainsFunc(c.tagCancels(name), func(cancel *Call) bool { return cancel.DeadLetters && cancel.Began < redrive.Ended })
}

// checkTags requires a CancelByTag to leave nothing that was scheduled before it began, and to count what it takes.
func (c *checker) checkTags() {
	tagged := map[subject][]string{}
	for name, s := range c.schedules {
		if s.Tag == "" {
			continue
		}
		tag := subject{topic: s.Topic, key: s.Tag}
		tagged[tag] = append(tagged[tag], name)
		for _, cancel := range c.tagCancels(name) {
			if cancel.Outcome == Done && s.Outcome == Done && s.Ended < cancel.Began {
				c.checkGone(s, cancel)
			}
		}
	}
	cancels := map[subject][]*Call{}
	for of, calls := range c.calls[CancelByTag] {
		for _, cancel := range calls {
			tag := subject{topic: of.topic, key: cancel.Select.Tag}
			cancels[tag] = append(cancels[tag], cancel)
		}
	}
	for tag, calls := range cancels {
		if c.knowsEndings(tag.topic) {
			c.checkCounts(calls, tagged[tag])
		}
	}
}

// checkGone excuses a Replay, since a message that was not held is not cancelled. checkWithdrawal covers one that was.
func (c *checker) checkGone(s sighting, cancel *Call) {
	for _, seen := range c.subjects[subjectOf(s.Call, s.Message)] {
		if seen.Name != s.Name || seen.Began <= cancel.Ended {
			continue
		}
		redriven := !cancel.DeadLetters && anyMayFollow(c.redrives(seen), cancel.Began)
		if seen.Kind == Poll && !redriven && !anyMayFollow(c.replays(seen), cancel.Began) || seen.Kind == PeekDead && cancel.DeadLetters {
			c.blame(DoneIsDone, seen, "it is there in spite of the CancelByTag that ended at %s", clock(cancel.Ended))
		}
	}
}

// checkCounts holds all calls for one tag against the history of its messages. A dead letter
// counts by itself, and adds no entry to a message that is cancelled already.
func (c *checker) checkCounts(cancels []*Call, names []string) {
	var entries, unseen, letters int
	for _, name := range names {
		entries, letters = entries+c.countEntries(name, Cancelled), letters+c.countEntries(name, DeadLettered)
		if c.countEntries(name, Cancelled) > 0 && len(c.deliveriesOf(name)) == 0 {
			unseen++
		}
	}
	if !slices.ContainsFunc(cancels, func(cancel *Call) bool { return cancel.DeadLetters }) {
		letters = 0
	}
	met, waiting, unknown := 0, 0, false
	for _, cancel := range cancels {
		met, waiting, unknown = met+cancel.Met, waiting+cancel.MetWaiting, unknown || cancel.Outcome == Unknown
	}
	if met > entries+letters || met < entries && !unknown || waiting > unseen {
		c.blame(FreshReads, sighting{cancels[0], &Message{Tag: cancels[0].Select.Tag}, 0},
			"the calls for its tag counted %d, %d of them waiting; the history has %d cancelled, %d of them never seen, and %d dead letters",
			met, waiting, entries, unseen, letters)
	}
}

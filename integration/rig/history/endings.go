package history

import "slices"

// knowsEndings tells whether a topic's whole history was read after the drain, with every outcome of the run.
func (c *checker) knowsEndings(topic string) bool {
	reads := c.calls[ReadHistory][line{topic: topic}]
	return len(reads) > 0 && reads[len(reads)-1].All && c.retains(reads[len(reads)-1], c.Calls[0].Began)
}

func (c *checker) countEntries(name string, result Result) (count int) {
	for _, e := range c.entries[name] {
		if e.Result == result {
			count++
		}
	}
	return count
}

func (c *checker) mayBeCancelled(name string) bool {
	return len(c.tagCancels(name)) > 0 && (!c.knowsEndings(c.schedules[name].Topic) || c.countEntries(name, Cancelled) > 0)
}

// checkEndings takes the last read. Each message that was surely stored must have been acked everywhere,
// or be listed as withdrawn. So a call that may have removed a message excuses its loss only if it did.
func (c *checker) checkEndings(read *Call, names []string) {
	for _, name := range names {
		s, previous, entries := c.schedules[name], c.previous[name], c.entries[name]
		stored := len(entries)+len(c.deliveriesOf(name))+len(c.deliveriesOf(previous)) > 0 || previous == "" && s.tookEffect()
		if !stored || !c.retains(read, s.Began) || c.countEntries(name, Cancelled)+c.countEntries(name, Replaced) > 0 {
			continue
		}
		for _, subscription := range c.topics[s.Topic].Subscriptions {
			if !slices.ContainsFunc(entries, func(e sighting) bool { return e.Result == Acked && e.Entry.Subscription == subscription.Name }) {
				c.blame(TrueHistory, s, "it is gone, and no entry tells what became of it in %q", subscription.Name)
			}
		}
	}
}

// checkWithdrawal takes an entry that ends a message in all subscriptions, and those before it.
// Only a dead letter outlasts that.
func (c *checker) checkWithdrawal(e sighting, before []sighting) {
	if !c.explainsWithdrawal(e) {
		c.blame(TrueHistory, e, "no call explains it")
	}
	died, withdrawn := map[string]bool{}, false
	for _, b := range before {
		died[b.Entry.Subscription] = died[b.Entry.Subscription] || b.Result == DeadLettered
		withdrawn = withdrawn || b.Result == Cancelled || b.Result == Replaced
	}
	if withdrawn && !slices.ContainsFunc(before, func(b sighting) bool { return b.Result == DeadLettered }) {
		c.blame(TrueHistory, e, "it was withdrawn twice")
	}
	for _, d := range c.deliveriesOf(e.Name) {
		_, latest := c.clockRange(d.Began, d.Ended)
		later := d.granted() > e.Entry.Finished+c.spread(e.Entry.Finished-int64(ToleratedSkew), latest+int64(ToleratedSkew))
		if e.Result == Replaced || later && !died[d.Subscription] {
			c.blame(DoneIsDone, d, "delivered in spite of %v", e)
		}
	}
}

func (c *checker) explainsWithdrawal(e sighting) bool {
	s := c.schedules[e.Name]
	fits := func(call *Call) bool { return call.Began < e.Ended && c.mayHaveStamped(call, e.Entry.Finished) }
	return e.Result == Cancelled && slices.ContainsFunc(c.tagCancels(e.Name), fits) ||
		slices.ContainsFunc(c.subjects[subjectOf(s.Call, s.Message)], func(o sighting) bool {
			withdraws := e.Result == Cancelled && o.cancels() || e.Result == Replaced && o.Replace && o.answered(Replaced)
			return withdraws && o.Call != s.Call && o.mayHaveTakenEffect() && fits(o.Call)
		})
}

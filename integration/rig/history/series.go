package history

import (
	"fmt"
	"slices"
	"time"
)

// Rule is that of a series, which must end by itself.
type Rule struct {
	Every time.Duration
	Count int
	// All says that no missed time is skipped.
	All bool `json:",omitempty"`
}

// Occurrence names one of a series. The first has the name of its Schedule, as has a message that does not repeat.
func Occurrence(series string, number int) string {
	if number <= 1 {
		return series
	}
	return fmt.Sprint(series, "#", number)
}

// indexOccurrences makes each occurrence a message of its own, so that every other check holds for it.
// Those find one that is lost, doubled, past the count, or out after a Cancel.
func (c *checker) indexOccurrences(s sighting) {
	for number := 2; number <= s.Rule.Count; number++ {
		m, previous := *s.Message, Occurrence(s.Name, number-1)
		m.Name, m.ID, m.Due = Occurrence(s.Name, number), "", 0
		c.schedules[m.Name] = sighting{s.Call, &m, s.index}
		c.next[previous], c.previous[m.Name] = m.Name, previous
	}
}

// checkSeries requires each occurrence to have an id of its own, and the time that its rule gives.
func (c *checker) checkSeries() {
	for first := range c.next {
		if c.previous[first] != "" {
			continue
		}
		ids := map[string]string{}
		for name, before := first, 0; name != ""; name, before = c.next[name], before+1 {
			deliveries := c.deliveriesOf(name)
			if len(deliveries) == 0 {
				continue
			}
			d := deliveries[0]
			if other := ids[d.ID]; other != "" {
				c.blame(SeriesGoOn, d, "it has the id of %s", other)
			}
			if ids[d.ID] = name; !c.moved(d) {
				c.checkRhythm(d, int64(before))
			}
		}
	}
}

func (c *checker) moved(d sighting) bool {
	return slices.ContainsFunc(c.subjects[subjectOf(d.Call, d.Message)], func(s sighting) bool {
		return s.Kind == Reschedule && (s.Outcome == Unknown && s.Began < d.Ended || s.tookEffect() && s.ID == d.ID)
	})
}

// checkRhythm is told how many occurrences came before.
func (c *checker) checkRhythm(d sighting, before int64) {
	s := c.schedules[d.Name]
	every := int64(s.Rule.Every)
	skipped := d.ScheduledFor - (s.At + before*every)
	if skipped < 0 || skipped%every != 0 || skipped > 0 && (s.Rule.All || before == 0) {
		c.blame(SeriesGoOn, d, "that is no time for it in a series from %s", clock(s.At))
		return
	}
	previous := c.deliveriesOf(c.previous[d.Name])
	if s.Rule.All || len(previous) == 0 || c.moved(previous[0]) {
		return
	}
	from, to := c.firstLease(previous)
	earliest, latest := c.clockRange(from, to)
	switch planned := previous[0].ScheduledFor; {
	case d.ScheduledFor <= planned || d.ScheduledFor < earliest:
		c.blame(SeriesGoOn, d, "its time had passed when the one before went out")
	case d.ScheduledFor-every > max(planned, latest):
		c.blame(SeriesGoOn, d, "it skips a time that was still ahead at %s", clock(latest))
	}
}

// firstLease takes all deliveries of a message, and returns true times between which it first went out.
func (c *checker) firstLease(deliveries []sighting) (from, to int64) {
	from, to = deliveries[0].Began, deliveries[0].Ended
	for _, d := range deliveries {
		from, to = min(from, d.Began), min(to, d.Ended)
	}
	name := deliveries[0].Name
	for _, s := range c.topics[deliveries[0].Topic].Subscriptions {
		if seen := c.deliveries[copyOf{name, s.Name}]; len(seen) == 0 || !seen[0].isFirst() || seen[0].Due != seen[0].ScheduledFor {
			return c.schedules[name].Began, to // a lease that no one saw may have been the first
		}
	}
	return from, to
}

// succeededBy returns a true time from which an occurrence surely waited with the due time of its first delivery.
func (c *checker) succeededBy(d sighting) (at int64, ok bool) {
	previous := c.deliveriesOf(c.previous[d.Name])
	if len(previous) == 0 || c.moved(d) {
		return 0, false
	}
	_, at = c.firstLease(previous)
	return at, true
}

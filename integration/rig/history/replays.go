package history

import "slices"

// replays are those that may have given a subscription a message before a call saw it there.
func (c *checker) replays(s sighting) (calls []*Call) {
	for _, r := range c.calls[Replay][s.line()] {
		if r.Began > s.Ended {
			break
		}
		if r.Outcome != Refused && r.Select.has(s.Message) {
			calls = append(calls, r)
		}
	}
	return calls
}

// replayed takes two deliveries of a message that follow each other. A subscription that gets
// Replays must have no dead letters, so that only an Ack ends what it is owed.
func (c *checker) replayed(before, d sighting) bool {
	ack, acked := c.settlement(before, Ack)
	return acked && d.startsAnew(before) && anyMayFollow(c.replays(d), ack.Began)
}

// checkReplays requires each to give once, under its first due time, what was acked before it began, and to count that.
func (c *checker) checkReplays() {
	for of, replays := range c.calls[Replay] {
		var moved, seen, unseen, uncounted int
		for _, r := range replays {
			moved += r.Moved
		}
		for _, deliveries := range c.deliveries {
			last := deliveries[len(deliveries)-1]
			if last.line() != of {
				continue
			}
			seen += c.checkReplayed(deliveries)
			for _, r := range replays {
				if r.Outcome == Unknown && r.Select.has(last.Message) {
					uncounted++
				}
			}
			switch ack, acked := c.settlement(last, Ack); {
			case c.mayBeCancelled(last.Name):
				unseen++ // its last copy may have gone before anyone saw it
			case acked && ack.tookEffect() && slices.ContainsFunc(replays, func(r *Call) bool {
				return r.Outcome == Done && r.Began > ack.Ended && r.Select.has(last.Message)
			}):
				c.blame(NeverLost, last, "it never came again, in spite of a Replay after %v", ack)
			case !acked && len(c.replays(last)) > 0:
				c.blame(NeverLost, last, "it is gone, and its last delivery was never acked")
			}
		}
		if moved > seen+unseen || seen > moved+uncounted {
			c.blame(FreshReads, sighting{replays[0], &Message{}, 0}, "the Replays of its subscription counted %d, and %d messages came again", moved, seen)
		}
	}
}

// checkReplayed takes the deliveries of one message to one subscription, and returns how often it was replayed.
func (c *checker) checkReplayed(deliveries []sighting) (times int) {
	for i, d := range deliveries[1:] {
		if !c.replayed(deliveries[i], d) {
			continue
		}
		if times++; times > len(c.replays(d)) {
			c.blame(DoneIsDone, d, "one Replay gave it twice")
		}
		if d.Due != d.ScheduledFor {
			c.blame(InOrder, d, "a Replay gave it a new due time")
		}
	}
	return times
}

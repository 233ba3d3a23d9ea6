package history

import (
	"slices"
	"sort"
)

// checkOrderingKeys holds KEY_SHARED subscriptions to one poll at a time for each ordering key,
// and to the order in which a key's messages first went out. checkOrder covers that first time.
func (c *checker) checkOrderingKeys() {
	for line, s := range c.subscriptions {
		if s.Type != KeyShared {
			continue
		}
		byKey := map[string][]sighting{}
		for _, d := range sightingsOf(c.calls[Poll][line]...) {
			if d.OrderingKey != "" {
				byKey[d.OrderingKey] = append(byKey[d.OrderingKey], d)
			}
		}
		for _, ofKey := range byKey {
			c.checkTurns(ofKey, 0, "its ordering key", func(a, b sighting) bool { return a.Call != b.Call })
			for _, d := range ofKey {
				again := c.deliveries[d.copy()]
				if i := slices.Index(again, d); i >= 0 && i+1 < len(again) && !c.mayHaveRestarted(d, again[i+1]) {
					c.checkNotOvertaken(d, again[i+1], ofKey)
				}
			}
		}
	}
}

// checkNotOvertaken takes two deliveries of a message, between which it blocked its key. Only
// those that were ahead of it in the first may go out before the second.
func (c *checker) checkNotOvertaken(before, d sighting, ofKey []sighting) {
	ahead := before.Messages[:before.index]
	// A poll that was waiting already may have begun some way back.
	const lookBack = 200 // deliveries
	first := sort.Search(len(ofKey), func(i int) bool { return ofKey[i].Began >= before.Began })
	for _, other := range ofKey[max(0, first-lookBack):] {
		if other.Began > d.Ended {
			return
		}
		between := c.grantedBefore(before, other) && (c.grantedBefore(other, d) || other.Call == d.Call && other.index < d.index)
		if between && other.Name != d.Name && !slices.ContainsFunc(ahead, func(m Message) bool { return m.Name == other.Name }) {
			c.blame(InOrder, d, "it blocked its ordering key, and was passed by %v", other)
			return
		}
	}
}

// keyMayBlock tells whether a message that is due and free may have to wait for its ordering key.
func (c *checker) keyMayBlock(d sighting) bool {
	return d.OrderingKey != "" && c.subscriptions[d.line()].Type == KeyShared
}

// mayPass tells whether ordering keys let one message go out before another that is due earlier.
func (c *checker) mayPass(later, earlier sighting) bool {
	return c.keyMayBlock(earlier) && (later.OrderingKey != earlier.OrderingKey || !later.isFirst() || !earlier.isFirst() ||
		c.snoozed(later) || c.snoozed(earlier))
}

func (s sighting) isFirst() bool { return s.Attempt == 1 && s.Lease == 1 }

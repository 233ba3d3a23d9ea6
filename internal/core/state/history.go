package state

import (
	"errors"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// History is what a topic with a retention keeps of messages that have an outcome.
//
// A message is retained as one record, its home: the one that first went out, or that
// was waiting when it ended. Retries, redriven letters and replays are copies, whose
// Origin names their home. A home is kept while it has an outcome or a subscription
// is owed a copy of it. It lies where it always did until that bucket lets go of it,
// and then in Messages. So delivery and lookups never meet more dead records than
// they would without a retention.
type History struct {
	Messages Archive
	Outcomes Archive // records of logv1.Outcomes, with slots of their own

	outcomes    slotCounts // by home
	withdrawn   slotSet    // the retained homes that were cancelled, replaced or expired
	lastOutcome uint64
	since       uint64 // a copy in a lower slot is older than the retention, and is its own home
}

// Retained is the number of messages that have an outcome.
func (h *History) Retained() int64 { return h.outcomes.some.size }

// Retains reports whether a record is the home of a message that has an outcome.
func (h *History) Retains(slot uint64) bool { return h.outcomes.some.has(slot) }

// RetainsIn reports whether Retains holds for a slot in a bucket's range.
func (h *History) RetainsIn(b *Bucket) bool {
	return h.outcomes.some.hasWithin(b.FirstSlot, b.LastSlot)
}

// Retains reports whether the topic has a retention.
func (t *Topic) Retains() bool { return t.Settings.Retention > 0 }

// PastRetention reports whether an outcome of this time is due to go.
func (t *Topic) PastRetention(finished, now int64) bool { return finished+t.Settings.Retention <= now }

// keeps reports whether history needs a record.
func (t *Topic) keeps(slot uint64) bool {
	if t.History.Retains(slot) {
		return true
	}
	for _, sub := range t.Subscriptions {
		if sub.copies.has(slot) {
			return true
		}
	}
	return false
}

// onlyKept returns those records of a bucket that history needs, and that are not held.
func (t *Topic) onlyKept(b *Bucket) *slotSet {
	kept := &slotSet{}
	if !t.Retains() {
		return kept
	}
	kept.include(&t.History.outcomes.some, b.FirstSlot, b.LastSlot)
	for _, sub := range t.Subscriptions {
		kept.include(&sub.copies, b.FirstSlot, b.LastSlot)
	}
	for _, sub := range t.Subscriptions {
		kept.exclude(&sub.owed)
	}
	// The range also covers records that have moved already.
	kept.exclude(&t.History.Messages.unsealed)
	for _, archived := range t.History.Messages.Buckets {
		if archived.FirstSlot <= b.LastSlot && b.FirstSlot <= archived.LastSlot {
			kept.exclude(archived.slots)
		}
	}
	return kept
}

// letGo removes from the archive those of the homes that nothing keeps any longer.
func (s *State) letGo(t *Topic, homes *slotSet) {
	if homes.size == 0 {
		return
	}
	homes.exclude(&t.History.outcomes.some)
	t.History.withdrawn.exclude(homes)
	for _, sub := range t.Subscriptions {
		homes.exclude(&sub.copies)
	}
	s.unarchive(&t.History.Messages, homes)
}

// trim removes the outcomes whose retention has ended, and the messages that have no other.
func (s *State) trim(t *Topic, c *logv1.Trim) error {
	records, err := record.DecodeAll(c.Records)
	if err != nil {
		return errMalformed
	}
	var ended, homes slotSet
	for _, r := range records {
		if c.Incarnation != t.Incarnation || !t.PastRetention(r.Due, s.now.Floor()) || ended.has(r.Slot) || !t.History.Outcomes.Has(r.Slot) {
			continue
		}
		ended.add(r.Slot)
		for home := range record.Slots(r.Body.Extras().GetOutcomes()) {
			if t.History.outcomes.decrease(home) {
				homes.add(home)
			}
		}
	}
	s.unarchive(&t.History.Outcomes, &ended)
	s.letGo(t, &homes)
	return nil
}

// dropRetained purges messages from the history, unless they are held and so may yet get another
// outcome. Those that they have stay, unseen, until they are trimmed.
func (s *State) dropRetained(t *Topic, found []*logv1.Found) {
	var homes slotSet
	for _, r := range found {
		if !t.Holds(r.Slot) {
			t.History.outcomes.reset(r.Slot)
			homes.put(r.Slot)
		}
	}
	for _, sub := range t.Subscriptions {
		sub.copies.exclude(&homes) // a copy that is still owed becomes a home itself
	}
	s.letGo(t, &homes)
}

func (s *State) clearHistory(t *Topic) {
	for _, a := range t.History.archives() {
		for _, b := range a.Buckets {
			s.effects.Drops = append(s.effects.Drops, b.ID)
		}
	}
	t.History = History{lastOutcome: t.History.lastOutcome}
	for _, sub := range t.Subscriptions {
		sub.copies = slotSet{}
	}
}

func (h *History) archives() [2]*Archive { return [2]*Archive{&h.Messages, &h.Outcomes} }

func (h *History) share() History {
	return History{
		Messages: h.Messages.share(), Outcomes: h.Outcomes.share(),
		outcomes: h.outcomes.share(), withdrawn: h.withdrawn.share(), lastOutcome: h.lastOutcome, since: h.since,
	}
}

func (h *History) image(sets setEncoding) *logv1.HistoryImage {
	if h.lastOutcome == 0 && h.since == 0 && h.Messages.Empty() {
		return nil
	}
	image := &logv1.HistoryImage{
		Retained: sets.slots(&h.outcomes.some), Withdrawn: sets.slots(&h.withdrawn), LastOutcome: h.lastOutcome, Since: h.since,
		Messages: h.Messages.image(sets), Outcomes: h.Outcomes.image(sets),
	}
	for digit := range h.outcomes.more {
		image.More = append(image.More, sets.slots(&h.outcomes.more[digit]))
	}
	return image
}

func (h *History) restore(image *logv1.HistoryImage, sets setDecoding) (err error) {
	if image == nil {
		return nil
	}
	h.lastOutcome, h.since, h.outcomes.more = image.LastOutcome, image.Since, make([]slotSet, len(image.More))
	for digit, encoded := range image.More {
		err = errors.Join(err, sets.slots(&h.outcomes.more[digit], encoded))
	}
	return errors.Join(err, sets.slots(&h.outcomes.some, image.Retained), sets.slots(&h.withdrawn, image.Withdrawn),
		h.Messages.restore(image.Messages, sets), h.Outcomes.restore(image.Outcomes, sets))
}

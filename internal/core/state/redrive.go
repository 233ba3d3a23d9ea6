package state

import (
	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Letter is what a dead letter says of its past.
type Letter struct {
	Topic, Subscription string
	ID                  record.ID
}

// ReadLetter reports false for a message that is no dead letter.
func ReadLetter(content *record.Content) (Letter, bool) {
	id, ok := record.ParseID(content.Properties[originID])
	return Letter{content.Properties[originTopic], content.Properties[originSubscription], id}, ok
}

// HomeOfLetter returns the slot under which a topic may retain a dead letter's message, or 0.
func HomeOfLetter(content *record.Content, incarnation uint64) uint64 {
	if content.Extras.GetHomeTopic() != incarnation {
		return 0
	}
	return content.Extras.HomeSlot
}

// DiedIn returns the id that a dead letter had, if it came from this topic and subscription.
func DiedIn(content *record.Content, topic, subscription string) (record.ID, bool) {
	letter, ok := ReadLetter(content)
	return letter.ID, ok && letter.Topic == topic && letter.Subscription == subscription
}

// redrive is told how many its call has moved so far, if the call has a request id.
func (s *State) redrive(t *Topic, c *logv1.Redrive, moved int64) (*logv1.Answer, error) {
	letters, err := record.DecodeAll(c.Records)
	if err != nil {
		return nil, errMalformed
	}
	sub, deadLetters := t.Incarnate(c.Subscription), s.topics[c.DeadLetterTopic]
	if sub == nil || len(letters) > 0 && (deadLetters == nil || deadLetters.Incarnation != c.DeadLetterIncarnation) {
		return nil, ErrStale
	}
	full := func() bool { return c.Max > 0 && moved >= c.Max }
	for _, letter := range letters {
		content := letter.Body.Unpack()
		id, ours := DiedIn(&content, t.Name, sub.Name)
		// The letter stays while the subscription has the message from a Replay, or its id from a new Schedule.
		home := HomeOfLetter(&content, t.Incarnation)
		if full() || !ours || !deadLetters.waiting.has(letter.Slot) || !t.takesID(sub, id) || sub.owesMessage(home) {
			continue
		}
		for _, name := range [...]string{originTopic, originSubscription, originID, attemptsMade, deathReason} {
			delete(content.Properties, name)
		}
		if content.Extras != nil {
			content.Extras.HomeTopic, content.Extras.HomeSlot = 0, 0
		}
		r := record.Record{Position: record.Position{Due: s.now.Floor()}, ID: id, Body: content.Append(nil)}
		if t.History.Retains(home) {
			r.Origin = home
			sub.copies.add(home)
		}
		s.store(t, sub, r)
		s.remove(deadLetters, letter.Slot, letter.ID)
		s.touch(deadLetters)
		moved++
	}
	return &logv1.Answer{Moved: moved, Unfinished: !c.Last && !full()}, nil
}

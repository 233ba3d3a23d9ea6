package state

import (
	"bytes"
	"strconv"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// The properties that a dead letter gains.
const (
	originTopic        = "morrow.origin.topic"
	originSubscription = "morrow.origin.subscription"
	originID           = "morrow.origin.id"
	attemptsMade       = "morrow.attempts"
	deathReason        = "morrow.reason"
)

func (s *State) nack(t *Topic, c *logv1.Nack) Result {
	copies, err := record.DecodeAll(c.Records)
	if err != nil || len(copies) != len(c.Deliveries.GetSlots()) || c.Create == nil {
		return Result{Err: errMalformed}
	}
	var dead int64
	result := eachDelivery(t, c.Deliveries, func(sub *Subscription, d delivery, l Lease) bool {
		r, last := copies[d.index], t.IsLast(sub, l)
		if r.Slot != d.slot || c.OnlyExhausted && (!last || l.Lasts(s.now.Floor())) {
			return false
		}
		r.Attempts = l.Attempt
		if last || c.DeadLetter {
			s.deadLetter(t, sub, r, c)
			dead++
			return true
		}
		delay := rung(sub.Settings.RetryDelays, int64(l.Attempt))
		if c.Delay != nil {
			delay = *c.Delay
		}
		s.retry(t, sub, r, s.now.after(delay))
		return true
	}, nil)
	result.Removed = dead
	return result
}

// retry replaces a record, for one subscription, with a copy that is due later.
func (s *State) retry(t *Topic, sub *Subscription, r record.Record, due int64) {
	sub.lanes.succeed(r.Slot, record.Position{Due: due, Slot: t.nextSlot})
	s.settle(t, sub, r.Slot, r.ID)
	r.Due, r.Body = due, bytes.Clone(r.Body)
	s.store(t, sub, r)
}

// deadLetter moves a message to the dead-letter topic, whatever its quotas and keys.
func (s *State) deadLetter(t *Topic, sub *Subscription, r record.Record, c *logv1.Nack) {
	content := r.Body.Unpack()
	if content.Properties == nil {
		content.Properties = map[string]string{}
	}
	content.Properties[originTopic] = t.Name
	content.Properties[originSubscription] = sub.Name
	content.Properties[originID] = r.ID.String()
	content.Properties[attemptsMade] = strconv.FormatUint(uint64(r.Attempts), 10)
	content.Properties[deathReason] = c.Reason

	deadLetters := s.topics[sub.Settings.DeadLetterTopic]
	if deadLetters == nil {
		deadLetters = s.createTopic(sub.Settings.DeadLetterTopic, c.Create)
	}
	s.store(deadLetters, nil, record.Record{
		Position: record.Position{Due: s.now.Floor()}, ID: s.assignID(deadLetters), Body: content.Append(nil),
	})
	s.touch(deadLetters)
	s.settle(t, sub, r.Slot, r.ID)
}

// DiedIn returns the id that a dead letter had, if it came from this topic and subscription.
func DiedIn(content *record.Content, topic, subscription string) (record.ID, bool) {
	id, ok := record.ParseID(content.Properties[originID])
	return id, ok && content.Properties[originTopic] == topic && content.Properties[originSubscription] == subscription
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
		// A tracker's id may have been scheduled again meanwhile. Its dead letter then stays.
		if full() || !ours || !deadLetters.waiting.has(letter.Slot) || t.waitingIDs.has(id) || sub.owedIDs.has(id) {
			continue
		}
		for _, name := range [...]string{originTopic, originSubscription, originID, attemptsMade, deathReason} {
			delete(content.Properties, name)
		}
		s.store(t, sub, record.Record{Position: record.Position{Due: s.now.Floor()}, ID: id, Body: content.Append(nil)})
		s.remove(deadLetters, letter.Slot, letter.ID)
		s.touch(deadLetters)
		moved++
	}
	return &logv1.Answer{Moved: moved, Unfinished: !c.Last && !full()}, nil
}

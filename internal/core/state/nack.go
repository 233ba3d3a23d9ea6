package state

import (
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
		if c.DeadLetter || last && !c.Snooze {
			s.deadLetter(t, sub, r, l, c)
			dead++
			return true
		}
		delay := rung(sub.Settings.RetryDelays, int64(l.Attempt))
		if c.Delay != nil {
			delay = *c.Delay
		}
		r.Body = s.copyBody(&r)
		if r.Attempts = l.Attempt; c.Snooze {
			r.Attempts--
		}
		s.retry(t, sub, r, s.now.after(delay))
		return true
	}, nil)
	result.Removed = dead
	return result
}

// retry replaces a record, for one subscription, with a copy that is due later. It takes over the body.
func (s *State) retry(t *Topic, sub *Subscription, r record.Record, due int64) {
	if t.Retains() {
		r.Origin = t.homeIn(sub, r.Slot, r.Origin)
		sub.copies.put(r.Origin)
	}
	sub.lanes.succeed(r.Slot, record.Position{Due: due, Slot: t.nextSlot})
	s.settle(t, sub, r.Slot, r.ID)
	r.Due = due
	s.store(t, sub, r)
}

// deadLetter moves a message to the dead-letter topic, whatever its quotas and keys.
func (s *State) deadLetter(t *Topic, sub *Subscription, r record.Record, l Lease, c *logv1.Nack) {
	content := r.Body.Unpack()
	if content.Properties == nil {
		content.Properties = map[string]string{}
	}
	content.Properties[originTopic] = t.Name
	content.Properties[originSubscription] = sub.Name
	content.Properties[originID] = r.ID.String()
	content.Properties[attemptsMade] = strconv.FormatUint(uint64(l.Attempt), 10)
	content.Properties[deathReason] = c.Reason
	if content.Extras = s.copyExtras(&r); t.Retains() {
		content.Extras.HomeTopic, content.Extras.HomeSlot = t.Incarnation, t.homeIn(sub, r.Slot, r.Origin)
	}

	deadLetters := s.topics[sub.Settings.DeadLetterTopic]
	if deadLetters == nil {
		deadLetters = s.createTopic(sub.Settings.DeadLetterTopic, c.Create)
	}
	s.store(deadLetters, nil, record.Record{
		Position: record.Position{Due: s.now.Floor()}, ID: s.assignID(deadLetters), Body: content.Append(nil),
	})
	s.touch(deadLetters)
	s.finish(t, sub, r.Slot, l, logv1.Outcome_OUTCOME_DEAD_LETTERED)
}

package history

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

const searchLimit = time.Minute

// held is one message of a key. Those of a key are kept in the order of scheduling.
type held struct {
	name string
	due  int64 // 0 if no one saw it
	owed uint  // a bit for each subscription; none while it waits
}

// checkSubjects requires the calls on each key, and on each message without one,
// to have an order that fits their times, explains their answers, and leaves nothing held.
func (c *checker) checkSubjects() {
	model := (&porcupine.NondeterministicModel{
		Init:  func() []any { return []any{[]held(nil)} },
		Equal: func(a, b any) bool { return slices.Equal(a.([]held), b.([]held)) },
		Step: func(state, input, _ any) (next []any) {
			s := input.(sighting)
			for _, before := range c.withUnseenLease(state.([]held), s) {
				if after, ok := c.step(slices.Clone(before), s); ok {
					next = append(next, after)
				}
			}
			return next
		},
	}).ToModel()

	for about, sightings := range c.subjects {
		if c.blamed[about] {
			continue
		}
		drained := sighting{Call: &Call{Kind: Get, Outcome: Done}, Message: &Message{Result: NotFound}}
		operations := []porcupine.Operation{{Input: drained, Call: c.Drained, Return: c.Drained}}
		var story strings.Builder
		for _, s := range sightings {
			if s.Kind == Nack || s.Kind == Release || s.Result == Lost || s.Kind == Get && s.Outcome == Unknown {
				continue
			}
			operation := porcupine.Operation{Input: s, Call: s.Began, Return: s.Ended}
			if s.Outcome == Unknown {
				operation.Return = math.MaxInt64 // one that never took effect comes after all others
			}
			operations = append(operations, operation)
		}
		if verdict := porcupine.CheckOperationsTimeout(model, operations, searchLimit); verdict != porcupine.Ok {
			for _, operation := range operations[1:] {
				fmt.Fprintf(&story, "\n\t%v", operation.Input)
			}
			c.violations = append(c.violations, Violation{FreshReads,
				fmt.Sprintf("no order was found (%s) that explains the calls on %s%s of %s:%s", verdict, about.key, about.name, about.topic, &story)})
		}
	}
}

func waitingIn(messages []held) int {
	return slices.IndexFunc(messages, func(m held) bool { return m.owed == 0 })
}

func (c *checker) everySubscription() uint { return 1<<len(c.Subscriptions) - 1 }

// withUnseenLease adds the state in which the waiting message, being due, went to a poll whose reply was lost.
func (c *checker) withUnseenLease(messages []held, s sighting) [][]held {
	i := waitingIn(messages)
	if _, latest := c.clockRange(0, s.Ended); i < 0 || messages[i].due > latest && s.Outcome == Done {
		return [][]held{messages}
	}
	leased := slices.Clone(messages)
	leased[i].owed = c.everySubscription()
	return [][]held{messages, leased}
}

// step applies a call to the messages of a key, and tells whether its answer fits.
func (c *checker) step(messages []held, s sighting) (after []held, ok bool) {
	answered := func(r Result) bool { return s.Outcome == Unknown || s.Result == r }
	about := func(m held) bool { return s.Outcome == Unknown || c.ids[m.name] == "" || c.ids[m.name] == s.ID }
	dueAsSeen := func(m held) bool { return s.Outcome == Unknown || m.due == 0 || m.due == s.Due }
	waiting := waitingIn(messages)
	switch {
	case s.Kind == Schedule && waiting < 0:
		return append(messages, held{name: s.Name, due: s.Due}), answered(Scheduled)
	case s.Kind == Schedule && s.Replace:
		return append(slices.Delete(messages, waiting, waiting+1), held{name: s.Name, due: s.Due}), answered(Replaced)
	case s.Kind == Schedule:
		return messages, answered(Duplicate) && about(messages[waiting]) && dueAsSeen(messages[waiting])
	case s.Kind == Poll || s.Kind == Ack:
		return c.stepDelivery(messages, s)
	case len(messages) == 0:
		return nil, answered(NotFound)
	case s.Kind == Cancel && waiting >= 0 && len(messages) == 1:
		return nil, answered(Cancelled)
	case s.Kind == Cancel:
		return nil, answered(CancelledAfterDelivery)
	case s.Kind == Reschedule && waiting >= 0:
		messages[waiting].due = s.Due
		return messages, answered(Rescheduled) && about(messages[waiting])
	case s.Kind == Reschedule:
		return messages, answered(AlreadyDelivered)
	}
	last := messages[len(messages)-1]
	if last.owed == 0 {
		return messages, answered(Waiting) && about(last) && dueAsSeen(last)
	}
	return messages, answered(Owed) && about(last)
}

func (c *checker) stepDelivery(messages []held, s sighting) (after []held, ok bool) {
	i := slices.IndexFunc(messages, func(m held) bool { return m.name == s.Name })
	if i < 0 {
		return messages, s.Outcome == Unknown
	}
	m, subscription := &messages[i], uint(1)<<slices.Index(c.Subscriptions, s.Subscription)
	if s.Kind == Poll {
		if m.owed == 0 {
			m.owed = c.everySubscription()
		}
		return messages, m.owed&subscription != 0 && (s.Attempt > 1 || m.due == 0 || m.due == s.Due)
	}
	if m.owed&subscription == 0 {
		return messages, s.Outcome == Unknown
	}
	if m.owed &^= subscription; m.owed == 0 {
		messages = slices.Delete(messages, i, i+1)
	}
	return messages, true
}

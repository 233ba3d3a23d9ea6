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
			for _, before := range c.withUnseenLeases(state.([]held), s) {
				if after, ok := steps[s.Kind](c, slices.Clone(before), s); ok {
					next = append(next, after)
				}
			}
			return next
		},
	}).ToModel()

	for about, sightings := range c.subjects {
		// A tagged message may die, or be cancelled and replayed in steps, which the model does not know.
		if c.blamed[about] || slices.ContainsFunc(sightings, func(s sighting) bool { return s.Tag != "" }) {
			continue
		}
		drained := sighting{Call: &Call{Kind: Get, Topic: about.topic, Outcome: Done}, Message: &Message{Result: NotFound}}
		operations := []porcupine.Operation{{Input: drained, Call: c.Drained, Return: c.Drained}}
		var story strings.Builder
		for _, s := range sightings {
			if steps[s.Kind] == nil || s.Result == Lost || (s.Kind == Get || s.Kind == Contains) && s.Outcome == Unknown {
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

func (c *checker) everySubscription(topic string) uint {
	return 1<<len(c.topics[topic].Subscriptions) - 1
}

// withUnseenLeases adds the states in which the waiting message, being due, went to a poll whose
// reply was lost, and then perhaps its successors.
func (c *checker) withUnseenLeases(messages []held, s sighting) [][]held {
	i := waitingIn(messages)
	if _, latest := c.clockRange(0, s.Ended); i < 0 || messages[i].due > latest && s.Outcome == Done {
		return [][]held{messages}
	}
	return append(c.withUnseenLeases(c.goOut(slices.Clone(messages), i, s.Topic), s), messages)
}

// goOut is the first lease of the waiting message.
func (c *checker) goOut(messages []held, i int, topic string) []held {
	messages[i].owed = c.everySubscription(topic)
	if next := c.next[messages[i].name]; next != "" {
		return append(messages, held{name: next})
	}
	return messages
}

// steps apply a call to the messages of a key, which they may change, and tell whether
// its answer fits. Other kinds of call do not affect what is held.
var steps = map[Kind]func(c *checker, messages []held, s sighting) (after []held, ok bool){
	Schedule:   (*checker).stepSchedule,
	Cancel:     (*checker).stepCancel,
	Reschedule: (*checker).stepReschedule,
	Get:        (*checker).stepGet,
	Contains:   (*checker).stepContains,
	Poll:       (*checker).stepDelivery,
	Ack:        (*checker).stepDelivery,
}

func (s sighting) answered(r Result) bool { return s.Outcome == Unknown || s.Result == r }

func (s sighting) showsDueOf(m held) bool {
	return s.Outcome == Unknown || m.due == 0 || m.due == s.Due
}

func (c *checker) showsIDOf(s sighting, m held) bool {
	return s.Outcome == Unknown || c.ids[m.name] == "" || c.ids[m.name] == s.ID
}

func (c *checker) stepSchedule(messages []held, s sighting) ([]held, bool) {
	if s.Supersede {
		messages = slices.DeleteFunc(messages, func(m held) bool { return m.owed != 0 })
	}
	switch waiting := waitingIn(messages); {
	case waiting < 0 && len(messages) > 0 && c.topics[s.Topic].Tracker:
		return messages, s.answered(Duplicate) // its time may be that of a retry
	case waiting < 0:
		return append(messages, held{name: s.Name, due: s.Due}), s.answered(Scheduled)
	case s.Replace:
		return append(slices.Delete(messages, waiting, waiting+1), held{name: s.Name, due: s.Due}), s.answered(Replaced)
	default:
		return messages, s.answered(Duplicate) && c.showsIDOf(s, messages[waiting]) && s.showsDueOf(messages[waiting])
	}
}

func (c *checker) stepCancel(messages []held, s sighting) ([]held, bool) {
	switch {
	case len(messages) == 0:
		return nil, s.answered(NotFound)
	case len(messages) == 1 && waitingIn(messages) == 0:
		return nil, s.answered(Cancelled)
	default:
		return nil, s.answered(CancelledAfterDelivery)
	}
}

func (c *checker) stepReschedule(messages []held, s sighting) ([]held, bool) {
	switch waiting := waitingIn(messages); {
	case len(messages) == 0:
		return nil, s.answered(NotFound)
	case waiting < 0:
		return messages, s.answered(AlreadyDelivered)
	default:
		messages[waiting].due = s.Due
		return messages, s.answered(Rescheduled) && c.showsIDOf(s, messages[waiting])
	}
}

func (c *checker) stepGet(messages []held, s sighting) ([]held, bool) {
	if len(messages) == 0 {
		return nil, s.answered(NotFound)
	}
	last := messages[len(messages)-1]
	same := s.Name == last.name && c.showsIDOf(s, last)
	if last.owed == 0 {
		return messages, same && s.answered(Waiting) && s.showsDueOf(last)
	}
	return messages, same && s.answered(Owed)
}

func (c *checker) stepContains(messages []held, s sighting) ([]held, bool) {
	return messages, s.answered(Held) == (len(messages) > 0)
}

// stepDelivery counts a dead letter as still owed, so nothing may cancel or read a message that can die.
func (c *checker) stepDelivery(messages []held, s sighting) (after []held, ok bool) {
	i := slices.IndexFunc(messages, func(m held) bool { return m.name == s.Name })
	if i < 0 {
		return messages, s.Outcome == Unknown
	}
	if s.Kind == Poll && messages[i].owed == 0 {
		messages = c.goOut(messages, i, s.Topic)
	}
	m := &messages[i]
	subscription := uint(1) << slices.IndexFunc(c.topics[s.Topic].Subscriptions, func(o Subscription) bool { return o.Name == s.Subscription })
	if s.Kind == Poll {
		return messages, m.owed&subscription != 0 && (s.Attempt > 1 || s.showsDueOf(*m) || len(c.restarts(s)) > 0 || c.snoozed(s))
	}
	if m.owed&subscription == 0 {
		return messages, s.Outcome == Unknown
	}
	if m.owed &^= subscription; m.owed == 0 {
		messages = slices.Delete(messages, i, i+1)
	}
	return messages, true
}

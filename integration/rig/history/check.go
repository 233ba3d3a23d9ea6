package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Promise is one of those in docs/promises.md.
type Promise string

// The promises.
const (
	NeverLost    Promise = "never lost"
	NeverEarly   Promise = "never early"
	InOrder      Promise = "in order"
	OneHolder    Promise = "one holder"
	DoneIsDone   Promise = "done is done"
	FreshReads   Promise = "fresh reads"
	RetriesAsSet Promise = "retries as set"
	SeriesGoOn   Promise = "series go on"
	TrueHistory  Promise = "true history"
)

// Violation is a broken promise.
type Violation struct {
	Promise Promise
	Detail  string
}

func (v Violation) Error() string { return fmt.Sprintf("%s: %s", v.Promise, v.Detail) }

// sighting is one message of one call.
type sighting struct {
	*Call
	*Message
	index int
}

func (s sighting) String() string {
	return fmt.Sprintf("%s %s/%s on %s from %s to %s (%s) %+v",
		s.Kind, s.Topic, s.Subscription, s.Node, clock(s.Began), clock(s.Ended), s.Outcome, *s.Message)
}

func clock(t int64) string { return time.Unix(0, t).UTC().Format("15:04:05.000000") }

// granted is the leader's clock when it gave a Poll its lease.
func (s sighting) granted() int64 { return s.LeaseEnd - int64(s.Span) }

// tookEffect tells whether a write surely changed its message.
func (s sighting) tookEffect() bool {
	return s.Outcome == Done && !slices.Contains([]Result{Duplicate, AlreadyDelivered, NotFound, Lost}, s.Result)
}

func (s sighting) mayHaveTakenEffect() bool { return s.Outcome == Unknown || s.tookEffect() }

// cancels tells whether a call removes all that its key, or its id, held before.
func (s sighting) cancels() bool { return s.Kind == Cancel || s.Supersede }

// line names a subscription.
type line struct{ topic, subscription string }

func (c *Call) line() line { return line{c.Topic, c.Subscription} }

// copyOf is one subscription's copy of a message.
type copyOf struct{ name, subscription string }

func (s sighting) copy() copyOf { return copyOf{s.Name, s.Subscription} }

type checker struct {
	*History
	violations []Violation
	blamed     map[subject]bool

	topics        map[string]Topic
	subscriptions map[line]Subscription
	// calls are in the order in which they began.
	calls map[Kind]map[line][]*Call

	subjects  map[subject][]sighting
	schedules map[string]sighting // by name
	ids       map[string]string   // by name
	// deliveries are in the order of their leases.
	deliveries map[copyOf][]sighting
	// settlements are the Acks and all kinds of Nack that may have taken effect, by topic and receipt.
	settlements map[[2]string][]sighting
	// next leads from the name of an occurrence to that of its successor, and previous back.
	next, previous map[string]string
	// entries are those of the last ReadHistory of each topic, by name.
	entries map[string][]sighting
}

// Check returns every broken promise that the history proves.
func Check(h *History) []Violation {
	c := &checker{
		History: h, blamed: map[subject]bool{}, subjects: map[subject][]sighting{}, schedules: map[string]sighting{},
		ids: map[string]string{}, deliveries: map[copyOf][]sighting{}, settlements: map[[2]string][]sighting{},
		topics: map[string]Topic{}, subscriptions: map[line]Subscription{}, calls: map[Kind]map[line][]*Call{},
		next: map[string]string{}, previous: map[string]string{}, entries: map[string][]sighting{},
	}
	for _, topic := range h.Topics {
		c.topics[topic.Name] = topic
		for _, s := range topic.Subscriptions {
			c.subscriptions[line{topic.Name, s.Name}] = s
		}
	}
	c.indexCalls()
	for i := range h.Calls {
		for _, s := range sightingsOf(&h.Calls[i]) {
			c.index(s)
		}
	}
	for _, deliveries := range c.deliveries {
		slices.SortFunc(deliveries, func(a, b sighting) int {
			return cmp.Or(cmp.Compare(a.Record, b.Record), a.Lease-b.Lease, cmp.Compare(a.Ended, b.Ended))
		})
	}
	c.checkLosses()
	c.checkDueTimes()
	if h.Loss != (Loss{}) {
		c.checkAfterLoss()
	} else {
		c.checkOneLog()
	}
	slices.SortFunc(c.violations, func(a, b Violation) int { return cmp.Compare(a.Error(), b.Error()) })
	return append(c.violations, h.checkDoors()...)
}

// checkOneLog has the promises that hold only if no write was undone.
func (c *checker) checkOneLog() {
	for _, deliveries := range c.deliveries {
		c.checkDeliveries(deliveries)
	}
	c.checkOrder()
	c.checkSoleConsumers()
	c.checkOrderingKeys()
	c.checkRetries()
	c.checkDeadLetters()
	c.checkSeries()
	c.checkTags()
	c.checkReplays()
	c.checkHistories()
	c.checkSubjects() // last, since it passes over what is blamed already
}

func (c *checker) indexCalls() {
	var calls []*Call
	for i := range c.Calls {
		calls = append(calls, &c.Calls[i])
	}
	slices.SortStableFunc(calls, func(a, b *Call) int { return cmp.Compare(a.Began, b.Began) })
	for _, call := range calls {
		if c.calls[call.Kind] == nil {
			c.calls[call.Kind] = map[line][]*Call{}
		}
		c.calls[call.Kind][call.line()] = append(c.calls[call.Kind][call.line()], call)
	}
}

// sightingsOf lists the messages of some calls, in order.
func sightingsOf(calls ...*Call) (all []sighting) {
	for _, call := range calls {
		for i := range call.Messages {
			all = append(all, sighting{call, &call.Messages[i], i})
		}
	}
	return all
}

func (c *checker) index(s sighting) {
	if s.Outcome == Refused {
		return
	}
	if about := subjectOf(s.Call, s.Message); s.Kind != ReadHistory {
		c.subjects[about] = append(c.subjects[about], s)
	} else if s.All {
		c.entries[s.Name] = append(c.entries[s.Name], s)
	}
	switch s.Kind {
	case Schedule:
		c.schedules[s.Name] = s
		c.indexOccurrences(s)
	case Poll:
		c.deliveries[s.copy()] = append(c.deliveries[s.copy()], s)
	case Ack, Nack, Release, DeadLetter:
		// A promoted cluster knows no old receipt, even one whose first try was shipped.
		if receipt := [2]string{s.Topic, s.Receipt}; s.mayHaveTakenEffect() || s.Tries > 1 && c.Loss.covers(s.Call) {
			c.settlements[receipt] = append(c.settlements[receipt], s)
		}
	}
	// What a promotion has undone, such as the making of an occurrence, is done again under another id.
	if s.Name != "" && s.ID != "" && s.Result != Duplicate && !c.Loss.covers(s.Call) {
		if id := c.ids[s.Name]; id != "" && id != s.ID {
			c.blame(DoneIsDone, s, "one Schedule made two messages, the other being %s", id)
		}
		c.ids[s.Name] = s.ID
	}
}

// settlement finds a call of one of the kinds that may have ended a delivery.
func (c *checker) settlement(delivery sighting, kinds ...Kind) (sighting, bool) {
	for _, s := range c.settlements[[2]string{delivery.Topic, delivery.Receipt}] {
		if slices.Contains(kinds, s.Kind) {
			return s, true
		}
	}
	return sighting{}, false
}

// deliveriesOf lists those of a message to all subscriptions.
func (c *checker) deliveriesOf(name string) (all []sighting) {
	if s, ok := c.schedules[name]; ok {
		for _, subscription := range c.topics[s.Topic].Subscriptions {
			all = append(all, c.deliveries[copyOf{name, subscription.Name}]...)
		}
	}
	return all
}

func (c *checker) blame(promise Promise, s sighting, format string, args ...any) {
	c.blamed[subjectOf(s.Call, s.Message)] = true
	c.violations = append(c.violations, Violation{promise, fmt.Sprintf("%v: %s", s, fmt.Sprintf(format, args...))})
}

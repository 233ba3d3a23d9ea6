package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Promise is one of the six.
type Promise string

// The promises.
const (
	NeverLost  Promise = "never lost"
	NeverEarly Promise = "never early"
	InOrder    Promise = "in order"
	OneHolder  Promise = "one holder"
	DoneIsDone Promise = "done is done"
	FreshReads Promise = "fresh reads"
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

// copyOf is one subscription's copy of a message.
type copyOf struct{ name, subscription string }

type checker struct {
	*History
	violations []Violation
	blamed     map[subject]bool

	subjects  map[subject][]sighting
	schedules map[string]sighting // by name
	ids       map[string]string   // by name
	// deliveries are in the order of their leases.
	deliveries map[copyOf][]sighting
	// settlements are the Acks, Nacks and Releases that may have taken effect, by topic and receipt.
	settlements map[[2]string][]sighting
}

// Check returns every broken promise that the history proves.
func Check(h *History) []Violation {
	c := &checker{
		History: h, blamed: map[subject]bool{}, subjects: map[subject][]sighting{}, schedules: map[string]sighting{},
		ids: map[string]string{}, deliveries: map[copyOf][]sighting{}, settlements: map[[2]string][]sighting{},
	}
	for i := range h.Calls {
		for j := range h.Calls[i].Messages {
			c.index(sighting{&h.Calls[i], &h.Calls[i].Messages[j], j})
		}
	}
	for _, deliveries := range c.deliveries {
		slices.SortFunc(deliveries, func(a, b sighting) int {
			return cmp.Or(a.Attempt-b.Attempt, a.Lease-b.Lease, cmp.Compare(a.Ended, b.Ended))
		})
	}
	c.checkLosses()
	c.checkDueTimes()
	for _, deliveries := range c.deliveries {
		c.checkDeliveries(deliveries)
	}
	c.checkOrder()
	c.checkSubjects()
	slices.SortFunc(c.violations, func(a, b Violation) int { return cmp.Compare(a.Error(), b.Error()) })
	return c.violations
}

func (c *checker) index(s sighting) {
	if s.Outcome == Refused {
		return
	}
	about := subjectOf(s.Call, s.Message)
	c.subjects[about] = append(c.subjects[about], s)
	switch s.Kind {
	case Schedule:
		c.schedules[s.Name] = s
	case Poll:
		of := copyOf{s.Name, s.Subscription}
		c.deliveries[of] = append(c.deliveries[of], s)
	case Ack, Nack, Release:
		if receipt := [2]string{s.Topic, s.Receipt}; s.mayHaveTakenEffect() {
			c.settlements[receipt] = append(c.settlements[receipt], s)
		}
	}
	if s.Name != "" && s.ID != "" && s.Result != Duplicate {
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

func (c *checker) blame(promise Promise, s sighting, format string, args ...any) {
	c.blamed[subjectOf(s.Call, s.Message)] = true
	c.violations = append(c.violations, Violation{promise, fmt.Sprintf("%v: %s", s, fmt.Sprintf(format, args...))})
}

package history

import (
	"fmt"
	"time"
)

// Sending is one try to store a message that is to leave by push or through the SQS door. None is repeated.
type Sending struct {
	Name   string
	Began  int64
	Delay  time.Duration
	Stored bool // or else it may have been
}

// Arrival is a push request, or a message in the answer to a ReceiveMessage.
type Arrival struct {
	Name string
	ID   string // the webhook-id or the MessageId
	At   int64
	// Taken says that the receiver answered 2xx, or went on to DeleteMessage.
	Taken bool
}

// checkDoors checks what can be told without the leaders' stamps, which these doors do not show.
func (h *History) checkDoors() (violations []Violation) {
	blame := func(promise Promise, name, why string, args ...any) {
		violations = append(violations, Violation{promise, name + ": " + fmt.Sprintf(why, args...)})
	}
	sent, ids, taken := map[string]Sending{}, map[string]string{}, map[string]bool{}
	for _, s := range h.Sendings {
		sent[s.Name] = s
	}
	for _, a := range h.Arrivals {
		s, ok := sent[a.Name]
		if !ok {
			blame(NeverLost, a.Name, "no such message was sent")
			continue
		}
		if earliest, latest := h.clockRange(s.Began, a.At); latest < earliest+int64(s.Delay) {
			blame(NeverEarly, a.Name, "sent at %s with a delay of %s, it came at %s", clock(s.Began), s.Delay, clock(a.At))
		}
		if id, ok := ids[a.Name]; ok && id != a.ID {
			blame(DoneIsDone, a.Name, "it came as %q and as %q", id, a.ID)
		}
		ids[a.Name], taken[a.Name] = a.ID, taken[a.Name] || a.Taken
	}
	for _, s := range h.Sendings {
		if _, came := ids[s.Name]; (s.Stored || came) && !taken[s.Name] {
			blame(NeverLost, s.Name, "it is gone, and no one took it")
		}
	}
	return violations
}

package main

import (
	"fmt"

	"github.com/morrow/morrow/integration/rig/history"
)

// tally shows how much a run put to the test.
type tally struct {
	faults                                         map[string]int // by kind
	traffic                                        map[string]int // calls, by the kinds that a run must have
	calls, unknown, repeated, messages, deliveries int
}

func (t *tally) count(h *history.History) {
	for _, call := range h.Calls {
		t.calls++
		if call.Tries > 1 {
			t.repeated++
		}
		switch {
		case call.Outcome == history.Unknown:
			t.unknown++
		case call.Kind == history.Poll:
			t.deliveries += len(call.Messages)
		case call.Kind == history.Schedule && call.Outcome == history.Done && call.Messages[0].Result != history.Duplicate:
			t.messages += len(call.Messages)
		}
	}
}

func (t *tally) add(o tally) {
	for kind, n := range o.faults {
		t.faults[kind] += n
	}
	for kind, n := range o.traffic {
		t.traffic[kind] += n
	}
	t.calls += o.calls
	t.unknown += o.unknown
	t.repeated += o.repeated
	t.messages += o.messages
	t.deliveries += o.deliveries
}

func (t tally) String() string {
	faults := 0
	for _, n := range t.faults {
		faults += n
	}
	return fmt.Sprintf("%d faults, %s", faults, t.load())
}

func (t tally) load() string {
	return fmt.Sprintf("%d calls (%d repeated, %d left unknown), %d messages, %d deliveries",
		t.calls, t.repeated, t.unknown, t.messages, t.deliveries)
}

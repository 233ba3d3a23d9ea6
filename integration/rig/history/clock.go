package history

import (
	"slices"
	"time"
)

// Skew is a time in which one node's clock was off.
type Skew struct {
	Node     string
	From, To int64
	Offset   time.Duration
}

// ToleratedSkew is how far a leader's clock may be off the majority's. A node that
// is further off must not act on its time, and so excuses nothing.
const ToleratedSkew = 2 * time.Second

// clockRange returns the earliest and the latest time that a leader's clock can
// have shown between two true times.
func (h *History) clockRange(from, to int64) (earliest, latest int64) {
	var behind, ahead time.Duration
	for _, s := range h.Skews {
		if s.From <= to && from <= s.To && s.Offset.Abs() <= ToleratedSkew {
			behind, ahead = min(behind, s.Offset), max(ahead, s.Offset)
		}
	}
	return floor(from + int64(behind)), to + int64(ahead)
}

// mayHaveStamped tells whether a call may have taken effect at a time of the leader's.
func (h *History) mayHaveStamped(call *Call, at int64) bool {
	if call.Outcome == Unknown {
		earliest, _ := h.clockRange(call.Began, h.Drained)
		return earliest <= at
	}
	earliest, latest := h.clockRange(call.Began, call.Ended)
	return call.Outcome == Done && earliest <= at && at <= latest
}

// floor is how a node reads its clock: in whole milliseconds.
func floor(t int64) int64 { return t - t%int64(time.Millisecond) }

// spread is how far apart the clocks that may lead were between two true times.
func (h *History) spread(from, to int64) int64 {
	earliest, latest := h.clockRange(from, to)
	return floor(from) - earliest + latest - to
}

// steppedDuring tells whether some clock was too far off to lead. Its node grants no
// lease, but may end a poll with nothing.
func (h *History) steppedDuring(call *Call) bool {
	return slices.ContainsFunc(h.Skews, func(s Skew) bool {
		return s.Offset.Abs() > ToleratedSkew && s.From <= call.Ended && call.Began <= s.To
	})
}

package state

import (
	"time"

	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const nanosPerMilli = 1_000_000

// Instant is a reading of the leader's clock, in Unix nanoseconds. All other
// times are Unix milliseconds.
type Instant int64

// Floor is the latest millisecond that has begun.
func (n Instant) Floor() int64 { return int64(n) / nanosPerMilli }

func (n Instant) ceil() int64 { return (int64(n) + nanosPerMilli - 1) / nanosPerMilli }

// after rounds up, so that nothing is early, except that no delay is due at once.
func (n Instant) after(delay int64) int64 {
	if delay == 0 {
		return n.Floor()
	}
	return n.ceil() + delay
}

// Due is the due time that a command given at n asks for.
func (n Instant) Due(kind logv1.WhenKind, when int64, levels []int64) int64 {
	switch kind {
	case logv1.WhenKind_WHEN_KIND_AT:
		return when
	case logv1.WhenKind_WHEN_KIND_LEVEL:
		return n.after(rung(levels, when))
	default:
		return n.after(when)
	}
}

// rung is the nth delay of a ladder, counted from 1. The last repeats.
func rung(ladder []int64, n int64) int64 {
	if n <= 0 || len(ladder) == 0 {
		return 0
	}
	return ladder[min(n, int64(len(ladder)))-1]
}

// tooFar reports whether a due time is past the topic's maxDelay.
func (s *State) tooFar(settings *logv1.TopicSettings, due int64) bool {
	return settings.MaxDelay > 0 && due-s.now.ceil() > settings.MaxDelay
}

func (s *State) refuseDelay(settings *logv1.TopicSettings, prefix string, kind logv1.WhenKind, due int64) error {
	field := "delay"
	switch kind {
	case logv1.WhenKind_WHEN_KIND_AT:
		field = "deliverAt"
	case logv1.WhenKind_WHEN_KIND_LEVEL:
		field = "delayLevel"
	default:
	}
	return refusal.New(morrowv1.Reason_REASON_DELAY_TOO_LONG, prefix+field,
		"%s is %v ahead, and the topic's maxDelay is %v", time.UnixMilli(due).UTC().Format(time.RFC3339Nano),
		time.Duration(due-s.now.ceil())*time.Millisecond, time.Duration(settings.MaxDelay)*time.Millisecond)
}

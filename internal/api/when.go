package api

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	year2000     = 946_684_800 // in Unix seconds
	aheadSeconds = int64(settings.MaxAhead / time.Second)
)

// when checks the three ways to give a due time, and returns the one that is used.
func (f field) when(at *timestamppb.Timestamp, delay *durationpb.Duration, level *int32, now time.Time) (logv1.WhenKind, int64, error) {
	switch {
	case at != nil && delay != nil:
		return 0, 0, f.twoWhens("delay", "deliverAt")
	case level != nil && at != nil:
		return 0, 0, f.twoWhens("delayLevel", "deliverAt")
	case level != nil && delay != nil:
		return 0, 0, f.twoWhens("delayLevel", "delay")
	case at != nil:
		millis, err := f.dueTime("deliverAt", at, now)
		return logv1.WhenKind_WHEN_KIND_AT, millis, err
	case delay != nil:
		millis, err := f.delay(delay)
		return logv1.WhenKind_WHEN_KIND_DELAY, millis, err
	case level != nil && *level < 0:
		return 0, 0, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, f.name("delayLevel"), "is %d, and must be at least 0", *level)
	case level != nil:
		return logv1.WhenKind_WHEN_KIND_LEVEL, int64(*level), nil
	}
	return logv1.WhenKind_WHEN_KIND_DELAY, 0, nil
}

func (f field) twoWhens(one, other string) error {
	return refusal.New(morrowv1.Reason_REASON_CONFLICTING_FIELDS, f.name(one),
		"cannot be given together with %s: give at most one of deliverAt, delay and delayLevel", other)
}

func (f field) dueTime(member string, at *timestamppb.Timestamp, now time.Time) (int64, error) {
	switch {
	case at.Seconds < year2000:
		return 0, refusal.New(morrowv1.Reason_REASON_IMPLAUSIBLE_TIME, f.name(member),
			"%s is before the year 2000. The unit looks wrong: were seconds given as milliseconds?", showTime(at))
	case at.Seconds > now.Unix()+aheadSeconds:
		return 0, refusal.New(morrowv1.Reason_REASON_IMPLAUSIBLE_TIME, f.name(member),
			"%s is over 100 years ahead. The unit looks wrong: were milliseconds given as seconds?", showTime(at))
	case at.Nanos < 0 || at.Nanos >= 1e9:
		return 0, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, f.name(member), "has %d nanoseconds, and may have 0 to 999999999", at.Nanos)
	}
	return ceilMillis(at), nil
}

func showTime(t *timestamppb.Timestamp) string { return t.AsTime().Format(time.RFC3339) }

func ceilMillis(t *timestamppb.Timestamp) int64 {
	return t.Seconds*1000 + (int64(t.Nanos)+999_999)/1_000_000
}

func (f field) delay(d *durationpb.Duration) (int64, error) {
	switch {
	case d.Seconds > aheadSeconds:
		return 0, refusal.New(morrowv1.Reason_REASON_IMPLAUSIBLE_TIME, f.name("delay"),
			"%ds is over 100 years. The unit looks wrong: were milliseconds, or a point in time, given as seconds?", d.Seconds)
	case d.Seconds < 0 || d.Nanos < 0:
		return 0, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, f.name("delay"), "is %v, and must not be negative", d.AsDuration())
	case d.Nanos >= 1e9:
		return 0, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, f.name("delay"), "has %d nanoseconds, and may have 0 to 999999999", d.Nanos)
	}
	return d.Seconds*1000 + (int64(d.Nanos)+999_999)/1_000_000, nil
}

// bound reads a time that limits a search. Any valid time will do.
func bound(field string, t *timestamppb.Timestamp, unset int64) (int64, error) {
	if t == nil {
		return unset, nil
	}
	if err := t.CheckValid(); err != nil {
		return 0, refusal.New(morrowv1.Reason_REASON_IMPLAUSIBLE_TIME, field,
			"%d seconds and %d nanoseconds is not a time from the year 1 to 9999. The unit looks wrong", t.Seconds, t.Nanos)
	}
	return max(ceilMillis(t), 0), nil
}

// leaseLength is 0 if none is given.
func leaseLength(d *durationpb.Duration) (int64, error) {
	if d == nil {
		return 0, nil
	}
	return settings.Millis("lease", d, settings.MinLease, settings.MaxLease)
}

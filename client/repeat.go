package client

import (
	"context"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Repeat is the rule of a series. Set exactly one of Cron, Every and Months.
//
// Each occurrence is a message with an id of its own, and the next starts waiting as
// this one first goes out. Cancel by the series' key ends it.
type Repeat struct {
	// Cron has five fields, or six with seconds first. The first occurrence is the first
	// match at or after the message's time.
	Cron string
	// Every is at least a second. It counts from the message's time, and so never drifts.
	Every time.Duration
	// Months are calendar months from the message's time. The 31st becomes a shorter month's last day.
	Months int
	// TimeZone is an IANA name, for Cron and Months. It is UTC if empty.
	TimeZone string
	// Until, if set, is the latest time at which an occurrence may be due.
	Until time.Time
	// Count, if set, is how many occurrences there are.
	Count int
	// MissedAll sends each occurrence whose time passed while an earlier one was late.
	// Otherwise those are skipped.
	MissedAll bool
}

func (r *Repeat) wire() *morrowv1.Repeat {
	if r == nil {
		return nil
	}
	rule := &morrowv1.Repeat{
		Cron: r.Cron, Every: optionalDuration(r.Every), Months: narrow(r.Months),
		TimeZone: r.TimeZone, Until: optionalTime(r.Until), Count: narrow(r.Count),
	}
	if r.MissedAll {
		rule.Missed = morrowv1.Missed_MISSED_ALL
	}
	return rule
}

func repeatOf(rule *morrowv1.Repeat) *Repeat {
	if rule == nil {
		return nil
	}
	return &Repeat{
		Cron: rule.Cron, Every: rule.Every.AsDuration(), Months: int(rule.Months),
		TimeZone: rule.TimeZone, Until: timeOf(rule.Until), Count: int(rule.Count), MissedAll: rule.Missed == morrowv1.Missed_MISSED_ALL,
	}
}

// PreviewRepeat returns the first count due times, up to 1,000, of a series whose message
// has the time from, or now if that is zero. They are in UTC. It stores nothing.
func (c *Client) PreviewRepeat(ctx context.Context, repeat Repeat, from time.Time, count int) ([]time.Time, error) {
	response, err := c.queue.PreviewRepeat(ctx, &morrowv1.PreviewRepeatRequest{Repeat: repeat.wire(), From: optionalTime(from), Count: narrow(count)})
	if err != nil {
		return nil, err
	}
	times := make([]time.Time, len(response.Times))
	for i, t := range response.Times {
		times[i] = t.AsTime()
	}
	return times, nil
}

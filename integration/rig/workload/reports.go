package workload

import (
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/history"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// reports are series that several clients declare again and again, and now and then swap, move or cancel.
func reports() traffic {
	const topic = "reports"
	produce := func(c *client, ctx context.Context) {
		key := fmt.Sprint("r", c.rand.IntN(14))
		call := &history.Call{Topic: topic, Messages: []history.Message{{Key: key}}}
		switch c.rand.IntN(6) {
		case 0, 1:
			c.touch(ctx, call, "")
		case 2:
			c.readHistory(ctx, topic, history.Selection{Key: key, From: c.lately()}, "")
		default:
			call.Replace = c.oneIn(6)
			call.Supersede = call.Replace && c.oneIn(2)
			c.repeat(call)
			c.schedule(ctx, call)
		}
	}
	return traffic{
		Topic:     history.Topic{Name: topic, Retention: wholeRun, Subscriptions: shared("print", "mail")},
		producers: []round{produce, produce},
		fates:     append(mostlyAcked(), fate{2, snooze}),
		needs: map[string]need{
			"a third occurrence":              occurrence(3),
			"a series that is declared again": answered(history.Schedule, history.Duplicate),
			"a series that is swapped":        answered(history.Schedule, history.Replaced),
			"a series that is cancelled": func(call *history.Call) bool {
				return call.Kind == history.Cancel && call.Messages[0].Result != history.NotFound
			},
			"an Ack with a poll": func(call *history.Call) bool { return call.WithPoll && call.Tries == 1 },
			"an entry of an Ack": answered(history.ReadHistory, history.Acked),
		},
	}
}

// repeat makes a Schedule's first message a short series. Most have missed some of their times already.
func (c *client) repeat(call *history.Call) {
	call.At, call.Span = time.Now().Add(500*time.Millisecond-c.upTo(2*time.Second)).Truncate(time.Millisecond).UnixNano(), 0
	call.Messages[0].Rule = history.Rule{Every: time.Second, Count: 2 + c.rand.IntN(3), All: c.oneIn(2)}
}

func repeatOf(rule history.Rule) *morrowv1.Repeat {
	if rule.Count == 0 {
		return nil
	}
	repeat := &morrowv1.Repeat{Every: durationpb.New(rule.Every), Count: int32(rule.Count)}
	if rule.All {
		repeat.Missed = morrowv1.Missed_MISSED_ALL
	}
	return repeat
}

func occurrence(number int) need {
	return delivered(func(m history.Message) bool { return strings.HasSuffix(m.Name, history.Occurrence("", number)) })
}

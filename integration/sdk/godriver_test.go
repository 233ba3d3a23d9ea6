package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/client/morrowotel"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// arguments are those of all operations. The other drivers are in sdk/python/tests and sdk/node/test.
type arguments struct {
	Addresses                                                []string
	Topic, Key, ID, Tag, RequestID, OnConflict               string
	DeliverAt, From                                          time.Time
	PatienceMs, DelayMs, WaitMs, LeaseMs, GraceMs, TimeoutMs millis
	Concurrency                                              int
	BufferBytes                                              int64
	DryRun                                                   bool
	Repeat                                                   *repeat
	// Cause is one of a handler's actions.
	Cause string
	// Span is the trace id and span id of the call's context.
	Span     string
	Messages []struct {
		// Payload lists what the handler does each time that it gets the key.
		Payload, Key, OrderingKey string
		Tags                      []string
		Properties                map[string]string
		DeliverAt                 time.Time
		DelayMs                   millis
		Repeat                    *repeat
	}
}

type millis int64

func (m millis) span() time.Duration { return time.Duration(m) * time.Millisecond }

type repeat struct {
	Cron, TimeZone string
	EveryMs        millis
	Count          int
}

func (r *repeat) rule() *client.Repeat {
	if r == nil {
		return nil
	}
	return &client.Repeat{Cron: r.Cron, TimeZone: r.TimeZone, Every: r.EveryMs.span(), Count: r.Count}
}

var (
	errBroke = errors.New("it broke")
	causes   = map[string]error{
		"fail": errBroke, "retry": client.RetryAfter(time.Millisecond, errBroke),
		"snooze": client.Snooze(time.Millisecond), "dead": client.DeadLetter(errBroke),
	}
)

// goDriver holds the state of one scenario.
type goDriver struct {
	c        *client.Client
	polled   []*client.Message
	stop     context.CancelFunc
	worked   chan error
	finished chan struct{}

	mu     sync.Mutex
	events []string
	runs   map[string]int
}

func newGoDriver(t *testing.T) driver {
	var d *goDriver
	return func(ctx context.Context, operation string, with object) (any, error) {
		a := decode[arguments](must(json.Marshal(with)))
		if operation == "connect" {
			c := must(client.New(client.Config{
				Addresses: a.Addresses, Patience: a.PatienceMs.span(),
				Logger: slog.New(slog.DiscardHandler), Tracer: morrowotel.New(sdktrace.NewTracerProvider()),
			}))
			t.Cleanup(func() { c.Close() })
			d = &goDriver{c: c, worked: make(chan error, 1), finished: make(chan struct{}), runs: map[string]int{}}
			return nil, nil
		}
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": "00-" + a.Span + "-01"})
		return decode[any](must(json.Marshal(orError(d.do(ctx, operation, a))))), nil
	}
}

func (d *goDriver) do(ctx context.Context, operation string, a arguments) (any, error) {
	c, ref := d.c, client.ByKey(a.Key)
	if a.ID != "" {
		ref = client.ByID(a.ID)
	}
	var messages []client.NewMessage
	for _, m := range a.Messages {
		messages = append(messages, client.NewMessage{
			Payload: []byte(m.Payload), Key: m.Key, OrderingKey: m.OrderingKey, Tags: m.Tags, Properties: m.Properties,
			DeliverAt: m.DeliverAt, Delay: m.DelayMs.span(), Repeat: m.Repeat.rule(),
		})
	}
	switch operation {
	case "schedule":
		options := &client.ScheduleOptions{Replace: a.OnConflict == "replace", Supersede: a.OnConflict == "supersede", RequestID: a.RequestID}
		if len(messages) == 1 {
			result, err := c.Schedule(ctx, a.Topic, messages[0], options)
			return []any{showResult(result)}, err
		}
		results, err := c.ScheduleMany(ctx, a.Topic, messages, options)
		return each(results, showResult), err
	case "produce":
		p := c.NewProducer(a.Topic, &client.ProducerOptions{BufferBytes: a.BufferBytes})
		var sent []client.Pending
		for _, m := range messages {
			sent = append(sent, must(p.Send(ctx, m)))
		}
		return object{"close": orError(nil, p.Close(ctx)), "results": each(sent, func(p client.Pending) any {
			result, err := p.Wait(ctx)
			return orError(showResult(result), err)
		})}, nil
	case "cancel":
		result, err := c.Cancel(ctx, a.Topic, ref, nil)
		return showOutcome(result.Outcome), err
	case "cancelByTag":
		counts, err := c.CancelByTag(ctx, a.Topic, a.Tag, nil)
		return object{"cancelled": counts.Cancelled, "cancelledAfterDelivery": counts.CancelledAfterDelivery}, err
	case "reschedule":
		if a.DeliverAt.IsZero() {
			result, err := c.RescheduleIn(ctx, a.Topic, ref, a.DelayMs.span(), nil)
			return showResult(result), err
		}
		result, err := c.Reschedule(ctx, a.Topic, ref, a.DeliverAt, nil)
		return showResult(result), err
	case "get":
		held, err := c.Get(ctx, a.Topic, ref)
		if err != nil {
			return nil, err
		}
		return object{"key": held.Key, "waiting": held.Waiting}, nil
	case "peek":
		return list(c.Peek(ctx, a.Topic, &client.PeekOptions{Tag: a.Tag}), showMessage)
	case "history":
		return list(c.History(ctx, a.Topic, &client.HistoryOptions{From: a.From}), func(e *client.HistoryEntry) any {
			return object{"key": e.Key, "outcome": showOutcome(e.Outcome), "subscription": e.Subscription}
		})
	case "replay":
		return c.Replay(ctx, a.Topic, &client.ReplayOptions{From: a.From, DryRun: a.DryRun})
	case "previewRepeat":
		return c.PreviewRepeat(ctx, *a.Repeat.rule(), a.From, 0)
	case "poll":
		var err error
		d.polled, err = c.Poll(ctx, a.Topic, &client.PollOptions{Wait: a.WaitMs.span()})
		return each(d.polled, showMessage), err
	case "ack":
		return keys(c.Ack(ctx, d.polled...))
	case "nack":
		return keys(c.Nack(ctx, causes[a.Cause], d.polled...))
	case "release":
		return keys(c.Release(ctx, d.polled...))
	case "extend":
		return keys(c.Extend(ctx, a.LeaseMs.span(), d.polled...))
	case "purgeTopic":
		return c.Admin().PurgeTopic(ctx, &morrowv1.PurgeTopicRequest{Topic: a.Topic})
	case "deleteTopic":
		return c.Admin().DeleteTopic(ctx, &morrowv1.DeleteTopicRequest{Topic: a.Topic})
	case "work":
		ctx, d.stop = context.WithCancel(ctx)
		options := &client.WorkOptions{Concurrency: a.Concurrency, Lease: a.LeaseMs.span(), Grace: a.GraceMs.span(), Timeout: a.TimeoutMs.span()}
		go func() { d.worked <- c.Work(ctx, a.Topic, d.handle, options) }()
		return nil, nil
	case "events":
		d.mu.Lock()
		defer d.mu.Unlock()
		return append([]string{}, d.events...), nil
	case "finish":
		close(d.finished)
		return nil, nil
	case "stop":
		d.stop()
		return nil, <-d.worked
	case "join":
		return nil, <-d.worked
	}
	panic("there is no operation " + operation)
}

func (d *goDriver) handle(ctx context.Context, m *client.Message) error {
	note := func(event ...any) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.events = append(d.events, m.Key+" "+fmt.Sprint(event...))
	}
	note(m.Attempt)
	for _, link := range trace.SpanFromContext(ctx).(sdktrace.ReadOnlySpan).Links() {
		note("links to ", link.SpanContext.TraceID(), "-", link.SpanContext.SpanID())
	}
	actions := strings.Split(string(m.Payload), ",")
	d.mu.Lock()
	action := actions[min(d.runs[m.Key], len(actions)-1)]
	d.runs[m.Key]++
	d.mu.Unlock()
	switch action {
	case "hold":
		<-d.finished
	case "hang":
		<-ctx.Done()
		note("interrupted")
		return ctx.Err()
	}
	return causes[action]
}

package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/morrow/morrow/client"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// single is a call with one item.
type single func(context.Context) (client.Result, error)

// caller makes a call in the background.
type caller struct {
	leave  context.CancelFunc
	done   chan struct{}
	result client.Result
	err    error
}

func (f *fixture) begin(call single) *caller {
	ctx, leave := context.WithCancel(f.ctx)
	c := &caller{leave: leave, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.result, c.err = call(ctx)
	}()
	return c
}

// outcomes waits for the callers, and gives a word for each.
func (f *fixture) outcomes(callers ...*caller) string {
	f.Helper()
	var words []string
	for _, c := range callers {
		receive(f, c.done)
		word := string(c.result.Outcome)
		if e, ok := errors.AsType[*client.Error](c.err); ok && errors.Is(e, client.ErrOutcomeUnknown) {
			word = "unknown"
		} else if errors.Is(c.err, context.Canceled) {
			word = "left"
		} else if ok {
			word = strings.TrimPrefix(e.Reason.String(), "REASON_")
		}
		words = append(words, word)
	}
	return strings.Join(words, ", ")
}

// gather takes every turn with a call of blocker, and lines up calls behind them in order.
// They go as one request after send, which returns once the blockers are answered.
func (f *fixture) gather(method string, blocker single, calls ...single) (callers []*caller, send func()) {
	var resumes []func()
	var blockers []*caller
	for range client.MaxTurns {
		arrived, resume := f.hold(method)
		resumes, blockers = append(resumes, resume), append(blockers, f.begin(blocker))
		receive(f, arrived)
	}
	for _, call := range calls {
		callers = append(callers, f.begin(call))
		f.until("the call has gathered", func() bool { n, _ := f.c.Gathering(); return n == len(callers) })
	}
	return callers, func() {
		for _, resume := range resumes {
			resume()
		}
		f.outcomes(blockers...)
	}
}

func (f *fixture) scheduling(m client.NewMessage, options *client.ScheduleOptions) single {
	return func(ctx context.Context) (client.Result, error) { return f.c.Schedule(ctx, f.topic, m, options) }
}

func (f *fixture) cancelling(ref client.Ref) single {
	return func(ctx context.Context) (client.Result, error) { return f.c.Cancel(ctx, f.topic, ref, nil) }
}

// gatherSchedules has blockers that are refused, and so store nothing.
func (f *fixture) gatherSchedules(options *client.ScheduleOptions, messages ...client.NewMessage) ([]*caller, func()) {
	var calls []single
	for _, m := range messages {
		calls = append(calls, f.scheduling(m, options))
	}
	return f.gather("Schedule", f.scheduling(client.NewMessage{Delay: -1}, options), calls...)
}

func keyed(keys ...string) (messages []client.NewMessage) {
	for _, key := range keys {
		messages = append(messages, client.NewMessage{Key: key})
	}
	return messages
}

func (f *fixture) expect(got, want string) {
	if f.Helper(); got != want {
		f.Errorf("got %q, want %q", got, want)
	}
}

func (f *fixture) expectRequests(method string, afterBlockers int) {
	if f.Helper(); f.proxy.count(method) != client.MaxTurns+afterBlockers {
		f.Errorf("%d requests followed the blockers, not %d", f.proxy.count(method)-client.MaxTurns, afterBlockers)
	}
}

func (f *fixture) expectHeld(keys string) {
	f.Helper()
	f.expect(strings.Join(slices.Sorted(slices.Values(f.heldKeys())), " "), keys)
}

func TestSchedulesThatShareARequestActInTurn(t *testing.T) {
	for second, options := range map[client.Outcome]*client.ScheduleOptions{client.Duplicate: nil, client.Replaced: {Replace: true}} {
		t.Run(string(second), func(t *testing.T) {
			f := setUp(t)
			callers, send := f.gatherSchedules(options, keyed("a", "b", "a")...)
			send()
			f.expect(f.outcomes(callers...), "scheduled, scheduled, "+string(second))
			f.expectRequests("Schedule", 1)
			for key, c := range map[string]*caller{"b": callers[1], "a": callers[2]} {
				f.expect(must(f.c.Get(f.ctx, f.topic, client.ByKey(key))).ID, c.result.ID)
			}
		})
	}
}

func TestCancelsThatShareARequestActInTurn(t *testing.T) {
	f := setUp(t)
	id := f.schedule(keyed("a", "b", "c")...)[1].ID
	a, b := f.cancelling(client.ByKey("a")), f.cancelling(client.ByID(id))
	callers, send := f.gather("Cancel", f.cancelling(client.ByKey("none")), a, f.cancelling(client.ByKey("")), a)
	send()
	f.expect(f.outcomes(callers...), "cancelled, OUT_OF_RANGE, not found")
	f.expectRequests("Cancel", 2)

	callers, send = f.gather("Cancel", f.cancelling(client.ByID("99:99")), f.cancelling(client.ByID("no id")), b, b)
	send()
	f.expect(f.outcomes(callers...), "INVALID_ID, cancelled, not found")
	f.expectHeld("c")
}

func TestAcksThatShareARequestEachLearnWhetherTheyAreLost(t *testing.T) {
	f := setUp(t)
	f.schedule(keyed("blocker", "a", "cancelled", "b")...)
	polled := f.poll(f.topic)
	must(f.c.Cancel(f.ctx, f.topic, client.ByKey("cancelled"), nil))
	acking := func(i int) single {
		return func(ctx context.Context) (client.Result, error) {
			lost, err := f.c.Ack(ctx, polled[i])
			return client.Result{Outcome: client.Outcome(fmt.Sprint(slices.Contains(lost, polled[i]), len(lost)))}, err
		}
	}
	callers, send := f.gather("Ack", acking(0), acking(1), acking(2), acking(3), acking(1))
	send()
	f.expect(f.outcomes(callers...), "false 0, true 1, false 0, false 0")
	f.expectRequests("Ack", 1)
	f.expectHeld("")
}

func TestABadMessageInASharedRequestGetsTheErrorThatItWouldAlone(t *testing.T) {
	bad := []client.NewMessage{{Delay: -1}, {Key: "no text \xff"}, {ID: "1:1"}}
	for name, repeats := range map[string]int{"a few": 1, "more than are sent again": 4} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			messages := slices.Concat(keyed("a"), slices.Repeat(bad, repeats), keyed("b"))
			callers, send := f.gatherSchedules(nil, messages...)
			send()
			f.outcomes(callers...)
			for i, m := range messages {
				_, alone := server.Client.Schedule(f.ctx, f.topic, m, nil)
				f.expect(fmt.Sprint(callers[i].err), fmt.Sprint(alone))
			}
			f.expect(f.outcomes(callers[0], callers[len(callers)-1]), "scheduled, scheduled")
		})
	}
}

func TestAFullQuotaRefusesOnlyTheSharersThatWouldAddToIt(t *testing.T) {
	f := setUp(t)
	must(f.c.Admin().PutTopic(f.ctx, &morrowv1.PutTopicRequest{Topic: f.topic, Config: &morrowv1.TopicConfig{MaxPending: new(int64(1))}}))
	f.schedule(keyed("held")...)
	callers, send := f.gatherSchedules(nil, keyed("new", "held")...)
	send()
	f.expect(f.outcomes(callers...), "QUOTA_EXCEEDED, duplicate")
}

func TestASharedRequestIsStoredOnceThroughAnyFailure(t *testing.T) {
	for name, test := range map[string]struct {
		fault fault
		want  string
	}{
		"a lost reply":    {loseReply, "scheduled, scheduled"},
		"no leader":       {refuse(morrowv1.Reason_REASON_NO_LEADER), "scheduled, scheduled"},
		"a proxy's error": {status(500), "unknown, unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			callers, send := f.gatherSchedules(nil, make([]client.NewMessage, 2)...)
			f.proxy.on("Schedule", test.fault)
			send()
			if f.expect(f.outcomes(callers...), test.want); f.stats().Held != 2 {
				t.Error(f.stats().Held, "are held")
			}
		})
	}
}

func TestOnlyCallsOfOneFormWithNoRequestIDWaitForATurn(t *testing.T) {
	f := setUp(t)
	_, send := f.gatherSchedules(nil)
	defer send()
	must(f.c.Schedule(f.ctx, f.topic+"-other", client.NewMessage{}, nil))
	must(f.c.Schedule(f.ctx, f.topic, client.NewMessage{}, &client.ScheduleOptions{Replace: true}))
	must(f.c.Schedule(f.ctx, f.topic, client.NewMessage{Payload: make([]byte, 100<<10)}, nil))
	own := &client.ScheduleOptions{RequestID: "mine"}
	f.expect(must(f.c.Schedule(f.ctx, f.topic, client.NewMessage{}, own)).ID, must(server.Client.Schedule(f.ctx, f.topic, client.NewMessage{}, own)).ID)
}

func TestAFullBatchWaitsForNoTurn(t *testing.T) {
	f := setUp(t)
	large := client.NewMessage{Payload: make([]byte, 60<<10)}
	callers, send := f.gatherSchedules(nil, slices.Repeat([]client.NewMessage{large}, 17)...)
	last := f.begin(f.scheduling(large, nil))
	f.expect(f.outcomes(callers[0], callers[16]), "scheduled, scheduled")
	send()
	f.expect(f.outcomes(last), "scheduled")
}

func TestManyCallersEachGetTheirOwnResultAndLeaveNothingBehind(t *testing.T) {
	f := setUp(t)
	var all sync.WaitGroup
	var results sync.Map
	for sender := range 32 {
		all.Go(func() {
			for i := range 30 {
				key, patience := fmt.Sprint(sender, "/", i), time.Minute
				if sender%4 == 0 {
					patience = time.Duration(i) * 100 * time.Microsecond
				}
				ctx, cancel := context.WithTimeout(f.ctx, patience)
				result, err := f.c.Schedule(ctx, f.topic, client.NewMessage{Key: key}, nil)
				if cancel(); err != nil && (sender%4 != 0 || !errors.Is(err, context.DeadlineExceeded)) {
					t.Error(key, err)
				}
				if !errors.Is(err, client.ErrOutcomeUnknown) {
					results.Store(key, result.ID)
				}
			}
		})
	}
	all.Wait()
	held := map[string]string{}
	for m, err := range f.c.Peek(f.ctx, f.topic, nil) {
		held[must(m, err).Key] = m.ID
	}
	for key, id := range results.Range {
		f.expect(held[key.(string)], id.(string))
	}
	if _, lines := f.c.Gathering(); lines != 0 {
		t.Error(lines, "lines are left")
	}
}

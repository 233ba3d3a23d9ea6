package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/client"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func (f *fixture) retain() {
	config := &morrowv1.TopicConfig{Retention: durationpb.New(time.Hour)}
	must(server.Client.Admin().PutTopic(f.ctx, &morrowv1.PutTopicRequest{Topic: f.topic, Config: config}))
}

func (f *fixture) history(options *client.HistoryOptions) (entries []string) {
	for e, err := range f.c.History(f.ctx, f.topic, options) {
		entries = append(entries, fmt.Sprint(must(e, err).Key, " ", e.Outcome, " ", e.Attempt, " ", e.Subscription, "/", e.Consumer))
	}
	return entries
}

func TestAProducersRulesAndTagsComeBackAsTheyWereGiven(t *testing.T) {
	f := setUp(t)
	until := time.Now().AddDate(9, 0, 0).Truncate(time.Second).UTC()
	sent := []client.NewMessage{
		{Key: "cron", Tags: []string{"a", "b"}, Repeat: &client.Repeat{Cron: "0 6 * * MON", TimeZone: "Asia/Kathmandu", Until: until}},
		{Key: "every", Tags: []string{"b"}, Repeat: &client.Repeat{Every: 90 * time.Second, Count: 3, MissedAll: true}},
		{Key: "months", Repeat: &client.Repeat{Months: 2}},
		{Key: "plain"},
	}
	p := f.c.NewProducer(f.topic, nil)
	for _, m := range sent {
		must(p.Send(f.ctx, m))
	}
	if err := p.Close(f.ctx); err != nil {
		t.Fatal(err)
	}
	for _, m := range sent {
		got := must(f.c.Get(f.ctx, f.topic, client.ByKey(m.Key)))
		if !slices.Equal(got.Tags, m.Tags) || !reflect.DeepEqual(got.Repeat, m.Repeat) || (got.Occurrence == 1) != (m.Repeat != nil) {
			t.Errorf("%s: %+v with %+v", m.Key, got, got.Repeat)
		}
	}
	var tagged []string
	for m, err := range f.c.Peek(f.ctx, f.topic, &client.PeekOptions{Tag: "b"}) {
		tagged = append(tagged, must(m, err).Key)
	}
	if !slices.Equal(tagged, []string{"every", "cron"}) {
		t.Error(tagged)
	}
}

func TestSupersedeEndsTheDeliveryOfTheOldVersion(t *testing.T) {
	f := setUp(t)
	m := client.NewMessage{Key: "k"}
	f.schedule(m)
	first := f.poll(f.topic)
	must(f.c.Schedule(f.ctx, f.topic, m, &client.ScheduleOptions{Supersede: true}))
	if lost := must(f.c.Extend(f.ctx, 0, first...)); len(lost) != 1 {
		t.Error("Schedule left the first version out")
	}
	second := f.poll(f.topic)
	p := f.c.NewProducer(f.topic, &client.ProducerOptions{Supersede: true})
	must(p.Send(f.ctx, m))
	if err := p.Close(f.ctx); err != nil || len(must(f.c.Ack(f.ctx, second...))) != 1 {
		t.Error("the producer left the second version out:", err)
	}
}

func TestAHandlerThatSnoozesUsesNoAttempt(t *testing.T) {
	f := setUp(t)
	f.subscribe(&morrowv1.SubscriptionConfig{MaxAttempts: new(int32(1))})
	due := f.schedule(client.NewMessage{Key: "k"})[0].DeliverAt
	ctx, stop := context.WithCancel(f.ctx)
	defer stop()
	runs := 0
	err := f.c.Work(ctx, f.topic, func(ctx context.Context, _ *client.Message) error {
		if runs++; runs < 3 {
			return fmt.Errorf("not ready: %w", client.Snooze(time.Millisecond))
		}
		stop()
		<-ctx.Done() // the delay holds for a handler that is interrupted too
		return client.Snooze(time.Hour)
	}, &client.WorkOptions{Concurrency: 1, Grace: -1})
	got := must(f.c.Get(f.ctx, f.topic, client.ByKey("k")))
	if err != nil || runs != 3 || got.Attempt != 1 || !got.ScheduledFor.Equal(due) || got.DeliverAt.Sub(due) < time.Hour {
		t.Errorf("%v after %d runs: %+v", err, runs, got)
	}
}

func TestHistoryNamesEachOutcomeAndTakesEachFilter(t *testing.T) {
	f := setUp(t)
	f.retain()
	acked := f.schedule(client.NewMessage{Key: "a"}, client.NewMessage{Key: "d", Tags: []string{"t"}})[0]
	out := must(f.c.Poll(f.ctx, f.topic, &client.PollOptions{Wait: time.Minute, Consumer: "w"}))
	must(f.c.Ack(f.ctx, out[0]))
	must(f.c.Nack(f.ctx, client.DeadLetter(nil), out[1]))
	replaced := f.schedule(client.NewMessage{Key: "k", Delay: time.Hour})[0]
	must(f.c.Schedule(f.ctx, f.topic, client.NewMessage{Key: "k", Delay: 2 * time.Hour}, &client.ScheduleOptions{Replace: true}))
	must(f.c.Cancel(f.ctx, f.topic, client.ByKey("k"), nil))

	all := []string{"a acked 1 default/w", "d dead lettered 1 default/w", "k replaced 0 /", "k cancelled 0 /"}
	for options, want := range map[client.HistoryOptions][]string{
		{}: all, {ID: acked.ID}: all[:1], {Tag: "t"}: all[1:2], {Key: "k"}: all[2:], {Subscription: "default"}: all[:2],
		{From: replaced.DeliverAt}: all[2:], {To: replaced.DeliverAt}: all[:2],
	} {
		if got := f.history(&options); !slices.Equal(got, want) {
			t.Errorf("%+v: %q", options, got)
		}
	}
}

func TestCancelReachesDeadLettersOnlyIfToldTo(t *testing.T) {
	f := setUp(t)
	f.schedule(client.NewMessage{Key: "k"}, client.NewMessage{Tags: []string{"t"}})
	must(f.c.Nack(f.ctx, client.DeadLetter(nil), f.poll(f.topic)...))
	for i, want := range []client.Outcome{client.NotFound, client.CancelledAfterDelivery} {
		options := &client.CancelOptions{DeadLetters: i == 1}
		byKey, byTag := must(f.c.Cancel(f.ctx, f.topic, client.ByKey("k"), options)), must(f.c.CancelByTag(f.ctx, f.topic, "t", options))
		if byKey.Outcome != want || byTag != (client.CancelCounts{CancelledAfterDelivery: int64(i)}) {
			t.Errorf("%+v: %+v, %+v", options, byKey, byTag)
		}
	}
}

func TestReplayAndCancelByTagGiveTheirFirstAnswerWhenItWasLost(t *testing.T) {
	f := setUp(t)
	f.retain()
	tags := []string{"t"}
	f.schedule(client.NewMessage{Tags: tags}, client.NewMessage{Tags: tags, Delay: time.Hour}, client.NewMessage{Tags: tags, Delay: time.Hour})
	must(f.c.Ack(f.ctx, f.poll(f.topic)...))
	f.proxy.on("Replay", loseReply, nil, loseReply)
	f.proxy.on("CancelByTag", loseReply)
	for _, dryRun := range []bool{true, false} {
		if n := must(f.c.Replay(f.ctx, f.topic, &client.ReplayOptions{To: time.Now().Add(time.Minute), DryRun: dryRun})); n != 1 {
			t.Errorf("%d are replayed with DryRun %t", n, dryRun)
		}
	}
	if counts := must(f.c.CancelByTag(f.ctx, f.topic, "t", nil)); counts != (client.CancelCounts{Cancelled: 2, CancelledAfterDelivery: 1}) {
		t.Errorf("%+v", counts)
	}
	if f.proxy.count("Replay") != 4 || f.proxy.count("CancelByTag") != 2 {
		t.Error("no answer was lost")
	}
}

func TestOnlyAReplayThatIsNoDryRunHasAnUnknownOutcome(t *testing.T) {
	f := setUp(t)
	broken := func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusInternalServerError)
	}
	for _, method := range []string{"History", "PreviewRepeat", "Replay", "Replay"} {
		f.proxy.on(method, broken)
	}
	var history error
	for _, err := range f.c.History(f.ctx, f.topic, nil) {
		history = err
	}
	_, preview := f.c.PreviewRepeat(f.ctx, client.Repeat{Months: 1}, time.Time{}, 1)
	_, dry := f.c.Replay(f.ctx, f.topic, &client.ReplayOptions{To: time.Now(), DryRun: true})
	_, replay := f.c.Replay(f.ctx, f.topic, &client.ReplayOptions{To: time.Now()})
	for i, err := range []error{replay, dry, preview, history} {
		if err == nil || errors.Is(err, client.ErrOutcomeUnknown) != (i == 0) {
			t.Errorf("call %d: %v", i, err)
		}
	}
}

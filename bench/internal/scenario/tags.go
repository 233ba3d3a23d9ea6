package scenario

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/bench/internal/usage"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	perCustomer = 10
	// campaignTag is on every perCustomer-th message.
	campaignTag  = "campaign"
	lookups      = 500
	widePage     = 100
	idleStream   = 3000 // milliseconds
	replayedPart = 9    // of the days over which the acked messages were due
)

// tagging tags a backlog of few messages and, after it, one of many. A customer's messages are spread evenly over one of them.
type tagging struct{ few, many int64 }

func newTagging(few, many int64) tagging {
	few = max(few/perCustomer, widePage) * perCustomer
	return tagging{few, max(many/perCustomer*perCustomer, 2*few)}
}

func (g tagging) end() int64      { return g.few + g.many }
func (g tagging) campaign() int64 { return g.many / perCustomer }

func (g tagging) customer(serial int64) string {
	if serial < g.few {
		return "customer-" + strconv.FormatInt(serial%(g.few/perCustomer), 10)
	}
	return "customer-" + strconv.FormatInt(g.few+serial%(g.many/perCustomer), 10)
}

func (g tagging) tag(serial int64, m *morrowv1.NewMessage) {
	if m.Tags = append(m.Tags[:0], g.customer(serial)); serial%perCustomer == 0 {
		m.Tags = append(m.Tags, campaignTag)
	}
}

// outcome is what becomes of a message: the campaign is cancelled while the many wait.
func (g tagging) outcome(serial int64) morrowv1.Outcome {
	if g.few <= serial && serial < g.end() && serial%perCustomer == 0 {
		return morrowv1.Outcome_OUTCOME_CANCELLED
	}
	return morrowv1.Outcome_OUTCOME_ACKED
}

// peekByTag times Peek for random customers of the messages [from, to), and for pages of the campaign from random times.
func (t *trial) peekByTag(ctx context.Context, tags tagging, from, to int64) error {
	peek := func(request *morrowv1.PeekRequest, least, most int) error {
		request.Topic, request.PageSize = system.Topic, widePage
		reply, err := t.morrow.Queue.Peek(ctx, request)
		if n := len(reply.GetMessages()); err == nil && (n < least || n > most) {
			return fmt.Errorf("%s has %d messages on its page", request.Tag, n)
		}
		return err
	}
	customer := func() error {
		return peek(&morrowv1.PeekRequest{Tag: tags.customer(from + rand.Int64N(to-from))}, perCustomer, perCustomer)
	}
	campaign := func() error {
		return peek(&morrowv1.PeekRequest{Tag: campaignTag, From: timestamppb.New(time.Now().AddDate(0, 0, -30).Add(rand.N(20 * 24 * time.Hour)))}, 1, widePage)
	}
	if err := t.step(ctx, "peek"); err != nil {
		return err
	}
	return t.part("peek").profiled(ctx, func() error {
		return inOrder(
			func() error { return t.timeCalls("peek_by_tag", lookups, customer) },
			func() error { return t.timeCalls("peek_by_wide_tag", lookups/10, campaign) },
		)
	})
}

// historyByKey times History for random keys of the first n messages, which must be all that is retained.
func (l *life) historyByKey(ctx context.Context, t *trial, n int64) error {
	lookUp := func() error {
		serial := rand.Int64N(n)
		reply, err := t.morrow.Queue.History(ctx, &morrowv1.HistoryRequest{Topic: system.Topic, Key: load.Key(serial)})
		if entries := reply.GetEntries(); err == nil && (len(entries) == 0 || entries[0].Outcome != l.outcome(serial) || entries[0].Message.Key != load.Key(serial)) {
			return fmt.Errorf("message %d has the history %v", serial, entries)
		}
		return err
	}
	return inOrder(
		func() error { return t.expectRetained(ctx, n) },
		func() error { return t.awaitRest(ctx) },
		func() error { return t.step(ctx, "history") },
		func() error {
			return t.part("history").profiled(ctx, func() error { return t.timeCalls("history_by_key", lookups, lookUp) })
		},
	)
}

func (l *life) cancelCampaign(ctx context.Context) error {
	stream := load.Steady{PerSecond: besideBurstRate, Length: time.Duration(l.count(idleStream)) * time.Millisecond}
	if err := l.part("idle/other_topic").stream(ctx, otherTopic, stream); err != nil {
		return err
	}
	t := l.part("cancel_by_tag")
	return t.besideStream(ctx, time.Now().Add(load.Lead), func(ctx context.Context) error {
		return t.measureCall(ctx, l.campaign(), func() error {
			reply, err := t.morrow.Queue.CancelByTag(ctx, &morrowv1.CancelByTagRequest{Topic: system.Topic, Tag: campaignTag})
			if err == nil && reply.Cancelled != l.campaign() {
				return fmt.Errorf("%d messages were cancelled, not %d", reply.Cancelled, l.campaign())
			}
			return err
		})
	})
}

// replay gives again about a ninth of what was acked, which is as many as were cancelled, and takes it.
func (l *life) replay(ctx context.Context) error {
	t, from := l.part("replay"), time.Now().AddDate(0, 0, -20)
	request := &morrowv1.ReplayRequest{
		Topic: system.Topic, From: timestamppb.New(from), To: timestamppb.New(from.Add(30 * 24 * time.Hour / replayedPart)), DryRun: true,
	}
	counted, err := t.morrow.Admin.Replay(ctx, request)
	if err != nil {
		return err
	}
	if err := t.step(ctx, "replay"); err != nil {
		return err
	}
	request.DryRun = false
	err = t.besideStream(ctx, time.Now().Add(load.Lead), func(ctx context.Context) error {
		return t.measureCall(ctx, counted.Messages, func() error {
			reply, err := t.morrow.Admin.Replay(ctx, request)
			if err == nil && reply.Messages != counted.Messages {
				return fmt.Errorf("%d messages were replayed, and a dry run counted %d", reply.Messages, counted.Messages)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	again := *l
	again.tally = load.NewTally(l.work, l.end())
	return again.deliver(ctx, counted.Messages)
}

// measureCall measures one long call that deals with n messages.
func (t *trial) measureCall(ctx context.Context, n int64, call func() error) error {
	t.recordMemory("rss_anon_before", usage.RssAnon(t.system.PIDs()))
	return t.measure(ctx, n, func() (time.Duration, error) {
		began := time.Now()
		err := call()
		return time.Since(began), err
	})
}

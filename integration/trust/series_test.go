package trust

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// hourly is a series that skips no time, and whose key is also its tag.
func hourly(key string, first time.Time) *morrowv1.NewMessage {
	return &morrowv1.NewMessage{
		Key: key, Tags: []string{key}, DeliverAt: timestamppb.New(first),
		Repeat: &morrowv1.Repeat{Every: durationpb.New(time.Hour), Missed: morrowv1.Missed_MISSED_ALL},
	}
}

func (c trial) schedule(topic string, messages ...*morrowv1.NewMessage) {
	c.t.Helper()
	_, err := c.api().Schedule(c.ctx(), &morrowv1.ScheduleRequest{Topic: topic, Messages: messages})
	c.must(err)
}

func (c trial) expectOccurrence(m *morrowv1.Message, number int, first time.Time) {
	c.t.Helper()
	if due := first.Add(time.Duration(number-1) * time.Hour); int(m.Occurrence) != number || !m.DeliverAt.AsTime().Equal(due) {
		c.t.Fatalf("want occurrence %d at %v, got %v", number, due, m)
	}
}

func (c trial) expectWaiting(topic, key string, number int, first time.Time) {
	c.t.Helper()
	got, err := c.api().Get(c.ctx(), &morrowv1.GetRequest{Topic: topic, Key: key})
	if c.must(err); !got.Waiting {
		c.t.Fatalf("no occurrence waits after %v", got.Message)
	}
	c.expectOccurrence(got.Message, number, first)
}

func TestALeaderThatDiesAsOccurrencesComeDueLeavesOneOfEachAndTheNextWaiting(t *testing.T) {
	const topic, count = "reports", 60
	c := newTrial(t, 3)
	leader, api := c.Leader(), c.Follower().GRPC()
	start, firsts := time.Now().Add(300*time.Millisecond).Truncate(time.Millisecond), map[string]time.Time{}
	var series []*morrowv1.NewMessage
	for i := range count {
		key := fmt.Sprint("report-", i)
		firsts[key] = start.Add(time.Duration(i) * 2 * time.Millisecond)
		series = append(series, hourly(key, firsts[key]))
	}
	c.schedule(topic, series...)

	// The leader dies under polls of one, so that some occurrences are out, some on their way and some waiting.
	var (
		mu      sync.Mutex
		seen    = map[string]*morrowv1.Message{} // by id
		pollers errgroup.Group
	)
	ctx, kill := c.ctx(), sync.OnceFunc(leader.Kill)
	for range 4 {
		pollers.Go(func() error {
			return testcluster.Until(ctx, func(ctx context.Context) error {
				polled, err := api.Poll(ctx, &morrowv1.PollRequest{Topic: topic, Max: 1, Wait: durationpb.New(100 * time.Millisecond), Lease: durationpb.New(2 * time.Second)})
				for _, m := range polled.GetMessages() {
					// So that it does not keep coming before the rest. If this fails, it comes once more.
					_, _ = api.Ack(ctx, &morrowv1.AckRequest{Topic: topic, Receipts: []string{m.Receipt}})
				}
				mu.Lock()
				defer mu.Unlock()
				for _, m := range polled.GetMessages() {
					seen[m.Id] = m
				}
				if len(seen) >= count/6 {
					kill()
				}
				if len(seen) < count {
					return fmt.Errorf("%d occurrences have come (%w)", len(seen), err)
				}
				return nil
			})
		})
	}
	c.must(pollers.Wait())
	for _, m := range seen {
		c.expectOccurrence(m, 1, firsts[m.Key])
		c.expectWaiting(topic, m.Key, 2, firsts[m.Key])
		delete(firsts, m.Key)
	}
	if waiting := c.describe(topic).Waiting; waiting != count {
		t.Errorf("%d occurrences wait, in %d series", waiting, count)
	}
}

func TestASeriesFiresThoughItsNodeRestartsMoreOftenThanItsInterval(t *testing.T) {
	const topic, key, uptime = "reports", "hourly", 35 * time.Minute
	c := newTrial(t, 1)
	n, first, fired := c.Leader(), time.Now().Add(time.Hour).Truncate(time.Millisecond), 0
	for elapsed := time.Duration(0); fired < 2; elapsed += uptime {
		n.Kill()
		c.SetFaults(n, testcluster.Faults{ClockOffset: elapsed})
		c.Start(n)
		// A service declares its series at every start, an interval from then.
		c.schedule(topic, hourly(key, first.Add(elapsed)))
		if elapsed >= time.Duration(fired+1)*time.Hour {
			got := c.take(topic, 1)
			fired++
			c.expectOccurrence(got[0], fired, first)
			c.ack(topic, got)
		}
		c.expectWaiting(topic, key, fired+1, first)
	}
}

func TestTenInstancesThatKeepDeclaringASeriesHaveOneThatOutlivesItsDeadLetters(t *testing.T) {
	const topic, key, rounds = "reports", "hourly", 12
	c := newTrial(t, 1)
	api, ctx, first := c.api(), c.ctx(), time.Now().Add(-rounds*time.Hour+30*time.Minute).Truncate(time.Millisecond)
	c.schedule(topic, hourly(key, first))
	for number := 1; number <= rounds; number++ {
		var instances errgroup.Group
		for range 10 {
			instances.Go(func() error {
				declared, err := api.Schedule(ctx, &morrowv1.ScheduleRequest{Topic: topic, Messages: []*morrowv1.NewMessage{hourly(key, first)}})
				if err == nil && declared.Results[0].Outcome != morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_DUPLICATE {
					return fmt.Errorf("a declaration got %v", declared)
				}
				return err
			})
		}
		m := c.take(topic, 1)[0]
		c.expectOccurrence(m, number, first)
		_, err := api.Nack(ctx, &morrowv1.NackRequest{Topic: topic, Receipts: []string{m.Receipt}, DeadLetter: true})
		c.must(err)
		c.must(instances.Wait())
	}
	c.expectWaiting(topic, key, rounds+1, first)
	if got := c.describe(topic); got.Held != 1 || got.Subscriptions[0].DeadLetters != rounds {
		t.Errorf("want one message and %d dead letters, got %v", rounds, got)
	}
}

func TestASeriesThatIsCancelledWhileItsOccurrencesGoOutStaysCancelled(t *testing.T) {
	const topic = "reports"
	c := newTrial(t, 1)
	api, ctx := c.api(), c.ctx()
	c.retain(topic, time.Hour)
	for round := range 20 {
		// Years of it are due, so each poll takes one occurrence and leaves the next.
		key := fmt.Sprint("report-", round)
		c.schedule(topic, hourly(key, time.Now().AddDate(-20, 0, 0)))
		c.take(topic, 1)
		var (
			pollers   errgroup.Group
			cancelled atomic.Bool
			err       error
		)
		for range 4 {
			pollers.Go(func() error {
				for !cancelled.Load() {
					if _, err := api.Poll(ctx, &morrowv1.PollRequest{Topic: topic, Lease: longLease()}); err != nil {
						return err
					}
				}
				return nil
			})
		}
		c.take(topic, 1)
		if round%2 == 0 {
			_, err = api.Cancel(ctx, &morrowv1.CancelRequest{Topic: topic, Keys: []string{key}})
		} else {
			_, err = api.CancelByTag(ctx, &morrowv1.CancelByTagRequest{Topic: topic, Tag: key})
		}
		cancelled.Store(true)
		c.must(errors.Join(err, pollers.Wait()))
		if got := c.describe(topic); got.Held != 0 {
			t.Fatalf("after round %d: %v", round, got)
		}
	}
}

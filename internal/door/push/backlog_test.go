package push

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/morrow/morrow/internal/base/budget"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// hangsUntil makes the host main hang until it has recovered. All others are quick.
func hangsUntil(recovered *atomic.Bool) func(*http.Request) *head {
	return func(r *http.Request) *head {
		if r.URL.Host == "main" && !recovered.Load() {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
		return reply(http.StatusOK)
	}
}

// lateness schedules one message for the host healthy, and tells how long after its due time it arrived.
func (s *simulation) lateness(t *testing.T, delay time.Duration) time.Duration {
	t.Helper()
	due, before := time.Now().Add(max(delay, 0)), len(s.arrivals("healthy"))
	s.schedule(1, "https://healthy", delay, nil)
	time.Sleep(max(delay, 0) + 3*time.Second)
	got := s.arrivals("healthy")
	if len(got) != before+1 {
		t.Fatalf("the healthy host got %d messages, want %d", len(got), before+1)
	}
	return got[before].at.Sub(due)
}

func TestTheBacklogOfAnOnlyHostIsLeftAloneWhileItHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var recovered atomic.Bool
		s := simulate(t, usual, hangsUntil(&recovered))
		s.schedule(3000, "", 0, nil)
		time.Sleep(100 * time.Second)
		if c := s.count(); c.snoozes > 0 || c.leases != 4*64 || c.failures != 3*64 || s.leased() != 64 {
			t.Errorf("after three timeouts: %+v, with %d leased", c, s.leased())
		}
		recovered.Store(true)
		time.Sleep(20*time.Second + fakeRetryDelay + time.Second)
		if c := s.count(); c.acked != 3000 || c.snoozes > 0 || s.busiest("main") != 64 {
			t.Errorf("once it answers: %+v, with up to %d open", c, s.busiest("main"))
		}
	})
}

func TestAHangingHostWithALongBacklogHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const backlog, probes = 3000, 20
		var recovered atomic.Bool
		s := simulate(t, usual, hangsUntil(&recovered))
		s.schedule(backlog, "", 0, nil)
		if late := s.lateness(t, 0); late > time.Second {
			t.Errorf("the first message behind the backlog was %v late", late)
		}
		for range probes {
			if late := s.lateness(t, 12*time.Second); late > 300*time.Millisecond {
				t.Errorf("a later message was %v late", late)
			}
			if s.leased() > 64+window/2 {
				t.Errorf("%d messages are leased", s.leased())
			}
		}
		if c := s.count(); c.snoozes > 7*backlog || c.calls > 2000 || c.failures+c.dead > len(s.arrivals("main")) {
			t.Errorf("after five minutes and %d requests: %+v", len(s.arrivals("main")), c)
		}
		recovered.Store(true)
		time.Sleep(10 * time.Minute)
		if c := s.count(); c.acked+c.dead != backlog+probes+1 {
			t.Errorf("twice as long after the host is back: %+v", c)
		}
	})
}

func TestHostsThatHangWithAllTheRoomHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := simulate(t, usual, okAfter(map[string]time.Duration{"healthy": 0}))
		const room = 100 * requestBytes
		s.pusher.requests = budget.New(budget.Limits{LargeBytes: room})
		for i := range 12 {
			s.schedule(64, fmt.Sprint("https://hanging-", i), 0, nil)
		}
		time.Sleep(2 * time.Second)
		if late, held := s.lateness(t, 0), s.pusher.requests.Held(); late > time.Second || held < room {
			t.Errorf("with %d bytes of requests open, a message was %v late", held, late)
		}
	})
}

func TestAMessageBehindAHangingHostIsFoundWheneverItIsDue(t *testing.T) {
	for delay, most := range map[time.Duration]time.Duration{5 * time.Second: patience + 2*tick, 0: time.Second, -5 * time.Second: 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s := simulate(t, usual, hangsUntil(new(atomic.Bool)))
			s.schedule(3000, "", 0, nil)
			time.Sleep(10 * time.Second)
			if late := s.lateness(t, delay); late > most {
				t.Errorf("with a delay of %v it was %v late", delay, late)
			}
		})
	}
}

func TestABusyHostHoldsUpNoOtherAndIsKeptBusy(t *testing.T) {
	for _, latency := range []time.Duration{20 * time.Millisecond, 200 * time.Millisecond, 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			const backlog, concurrency = 1500, 8
			config := fmt.Sprintf(`{"lease":"30s","push":{"url":"https://main","timeout":"30s","maxConcurrency":%d}}`, concurrency)
			s, began := simulate(t, config, okAfter(map[string]time.Duration{"main": latency, "healthy": 0})), time.Now()
			s.schedule(backlog, "", 0, nil)
			if late := s.lateness(t, 0); late > time.Second {
				t.Errorf("behind a host that takes %v, a message was %v late", latency, late)
			}
			least := latency * backlog / concurrency
			time.Sleep(time.Until(began.Add(least * 5 / 4)))
			if c := s.count(); c.acked != backlog+1 || c.snoozes > 4*backlog || c.failures > 0 {
				t.Errorf("a host that takes %v, a quarter past the least time: %+v", latency, c)
			}
		})
	}
}

// topics serves each topic from a queue of its own.
type topics struct {
	*fakeQueue // that of every topic but the healthy one
	healthy    *fakeQueue
}

func (q topics) Poll(ctx context.Context, req *morrowv1.PollRequest) (*morrowv1.PollResponse, error) {
	if req.Topic == "healthy" {
		return q.healthy.Poll(ctx, req)
	}
	return q.fakeQueue.Poll(ctx, req)
}

func TestMemoryIsBoundedOverAllSubscriptions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const payload = 1 << 20
		queue, network := topics{newFakeQueue(), newFakeQueue()}, newReceivers(hangsUntil(new(atomic.Bool)))
		p := newPusher(t, queue, "*")
		p.transport = network
		queue.schedule(1000, "", 0, make([]byte, payload))
		for i := range 12 {
			assign(t.Context(), t, p, fmt.Sprint("hanging-", i), usual)
		}
		assign(t.Context(), t, p, "healthy", usual)
		time.Sleep(time.Second / 2)
		queue.healthy.schedule(1, "https://healthy", 0, nil)
		for range 20 {
			time.Sleep(time.Second / 10)
			synctest.Wait()
			if most := (leasedLimits.LargeBytes+requestLimits.LargeBytes+spareLimits.LargeBytes)/payload + 8; queue.leased() > most {
				t.Fatalf("%d MiB are leased, want at most %d", queue.leased(), most)
			}
		}
		if len(network.arrivals("healthy")) != 1 || queue.count().failures > 0 {
			t.Errorf("the healthy host got %v, and the others have %+v", network.arrivals("healthy"), queue.count())
		}
	})
}

package push

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/door/push/allow"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type noObserver struct{}

func (noObserver) Pushed(string, time.Duration, bool) {}
func (noObserver) PushDeferred(string, int)           {}

func newPusher(t *testing.T, queue Queue, allowed ...string) *Pusher {
	t.Helper()
	list, err := allow.Parse(allowed)
	if err != nil {
		t.Fatal(err)
	}
	p := New(Config{Queue: queue, Allow: list, Now: time.Now, Observer: noObserver{}, Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(p.Stop)
	return p
}

// assign gives a topic one subscription, whose incarnation is the topic's name.
func assign(ctx context.Context, t *testing.T, p *Pusher, topic, config string) {
	t.Helper()
	sub := &morrowv1.Subscription{Name: "default", Config: &morrowv1.SubscriptionConfig{}}
	if err := protojson.Unmarshal([]byte(config), sub.Config); err != nil {
		t.Fatal(err)
	}
	p.Assign(ctx, topic, map[string]*morrowv1.Subscription{topic: sub})
}

// receivers stands in for the network. It dials nothing.
type receivers struct {
	answer func(*http.Request) *head // nil for no reply

	mu             sync.Mutex
	seen           map[string][]arrival // by host
	open, mostOpen map[string]int
}

type arrival struct {
	id, attempt string
	at          time.Time
}

func (r *receivers) CloseIdleConnections() {}

func (r *receivers) RoundTrip(request *http.Request) (*http.Response, error) {
	host := request.URL.Host
	r.mu.Lock()
	r.seen[host] = append(r.seen[host], arrival{request.Header.Get("morrow-id"), request.Header.Get("morrow-attempt"), time.Now()})
	r.open[host]++
	r.mostOpen[host] = max(r.mostOpen[host], r.open[host])
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.open[host]--
	}()
	if h := r.answer(request); h != nil && request.Context().Err() == nil {
		return &http.Response{StatusCode: h.status, Header: http.Header{"Retry-After": h.retryAfter}, Body: http.NoBody}, nil
	}
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func (r *receivers) arrivals(host string) []arrival {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen[host]
}

func (r *receivers) busiest(host string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.mostOpen[host]
}

// head is all that counts of a reply.
type head struct {
	status     int
	retryAfter []string
}

func reply(status int, retryAfter ...string) *head { return &head{status, retryAfter} }

// okAfter answers 200 to hosts with a latency, and lets all others hang.
func okAfter(latencies map[string]time.Duration) func(*http.Request) *head {
	return func(r *http.Request) *head {
		latency, answers := latencies[r.URL.Host]
		if !answers {
			return nil
		}
		pause.For(r.Context(), latency, nil)
		return reply(http.StatusOK)
	}
}

// simulation is a Pusher between a fake queue and fake receivers. It needs synctest's clock.
type simulation struct {
	*fakeQueue
	*receivers
	pusher *Pusher
	depose context.CancelFunc
}

const usual = `{"lease":"30s","push":{"url":"https://main","timeout":"30s","maxConcurrency":64}}`

func newReceivers(answer func(*http.Request) *head) *receivers {
	return &receivers{answer: answer, seen: map[string][]arrival{}, open: map[string]int{}, mostOpen: map[string]int{}}
}

func simulate(t *testing.T, config string, answer func(*http.Request) *head) *simulation {
	s := &simulation{fakeQueue: newFakeQueue(), receivers: newReceivers(answer)}
	s.pusher = newPusher(t, s.fakeQueue, "*")
	s.pusher.transport = s.receivers
	var leading context.Context
	leading, s.depose = context.WithCancel(context.Background())
	assign(leading, t, s.pusher, "hooks", config)
	t.Cleanup(func() {
		s.pusher.Stop()
		s.depose()
		if leased, open := s.pusher.leased.Held(), s.pusher.requests.Held()+s.pusher.spare.Held(); leased+open+len(s.pusher.workers) != 0 {
			t.Errorf("after Stop, %d bytes are reserved for messages and %d for requests, and the workers are %v", leased, open, s.pusher.workers)
		}
	})
	return s
}

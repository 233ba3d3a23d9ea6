package client_test

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/morrow/morrow/client"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// onPollsWithAcks applies a fault to each of them, and counts them.
func (f *fixture) onPollsWithAcks(apply fault) *atomic.Int64 {
	var count atomic.Int64
	f.proxy.on("Poll", slices.Repeat([]fault{func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		var request morrowv1.PollRequest
		if request.UnmarshalVT(bodyOf(r)) != nil || len(request.Ack) == 0 {
			node.ServeHTTP(w, r)
			return
		}
		if count.Add(1); request.Wait != nil {
			f.Error("acks went with a poll that waits")
		}
		apply(w, r, node)
	}}, 1000)...)
	return &count
}

func passOn(w http.ResponseWriter, r *http.Request, node http.Handler) { node.ServeHTTP(w, r) }

// workOff wants each of some messages handled once.
func (f *fixture) workOff(messages, concurrency int) {
	f.schedule(make([]client.NewMessage, messages)...)
	var runs atomic.Int64
	_, stop := f.work(client.WorkOptions{Concurrency: concurrency, Lease: time.Hour}, func(context.Context, *client.Message) error {
		runs.Add(1)
		return nil
	})
	f.untilEmpty()
	if stop(); runs.Load() != int64(messages) {
		f.Error(runs.Load(), "runs")
	}
}

func TestAWorkersPollsCarryItsAcks(t *testing.T) {
	f := setUp(t)
	carried := f.onPollsWithAcks(passOn)
	if f.workOff(20, 1); carried.Load() != 20 || f.proxy.count("Ack") != 0 {
		t.Errorf("%d polls with acks, and %d Acks", carried.Load(), f.proxy.count("Ack"))
	}
}

func TestAcksGoApartOnceAPollWithAcksIsRefused(t *testing.T) {
	for _, reason := range []morrowv1.Reason{
		morrowv1.Reason_REASON_UNKNOWN_FIELD, morrowv1.Reason_REASON_NEEDS_UPGRADE, morrowv1.Reason_REASON_CONSUMER_BUSY,
	} {
		t.Run(reason.String(), func(t *testing.T) {
			f := setUp(t)
			refused := f.onPollsWithAcks(refuse(reason))
			if f.workOff(50, 5); refused.Load() != 1 {
				t.Error(refused.Load(), "polls were refused")
			}
		})
	}
}

func TestAcksDoNotWaitForAPoll(t *testing.T) {
	for name, test := range map[string]struct {
		concurrency int
		lease       time.Duration
	}{
		"that waits for messages":        {3, time.Hour},
		"that carries acks and is stuck": {2, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			f.schedule(keyed("quick", "slow")...)
			f.proxy.on("Poll", nil)
			arrived, resume := f.hold("Poll")
			defer resume()
			f.work(client.WorkOptions{Concurrency: test.concurrency, Lease: test.lease}, func(_ context.Context, m *client.Message) error {
				if m.Key == "slow" {
					<-arrived
				}
				return nil
			})
			f.until("the slow one is acked", func() bool { return !slices.Contains(f.heldKeys(), "slow") })
		})
	}
}

package scenario

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/result"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/bench/internal/usage"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	hangingBacklog = 200_000
	passingMillis  = 10_000
	passingPause   = 20 * time.Millisecond
)

// passHangingHost times messages to a healthy host, from their Schedule to their request, behind the backlog of one that hangs.
func (t *trial) passHangingHost(ctx context.Context) error {
	over, arrived := make(chan struct{}), make(chan struct{}, 1)
	hanging := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-over
	}))
	defer hanging.Close()
	defer close(over)
	healthy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived <- struct{}{} }))
	defer healthy.Close()

	n := t.count(hangingBacklog)
	_, err := t.morrow.Admin.PutSubscription(ctx, &morrowv1.PutSubscriptionRequest{Topic: system.Topic, Config: &morrowv1.SubscriptionConfig{Push: &morrowv1.PushConfig{Url: hanging.URL}}})
	if err == nil {
		_, err = load.Fill(ctx, t.morrow.Callers(system.Topic, batchCallers), load.NewWork(t.PayloadSize, load.PastMonth()), 0, n, load.Batch)
	}
	if err != nil {
		return err
	}
	t.recordMemory("rss_anon_before", usage.RssAnon(t.system.PIDs()))
	stopWatching := usage.WatchRssAnon(t.system.PIDs)
	probe := &morrowv1.ScheduleRequest{Topic: system.Topic, Messages: []*morrowv1.NewMessage{{Properties: map[string]string{"morrow.push.url": healthy.URL}}}}
	var took []float64
	for end := time.Now().Add(time.Duration(t.count(passingMillis)) * time.Millisecond); err == nil && (len(took) < 2 || time.Now().Before(end)); {
		began := time.Now()
		if _, err = t.morrow.Queue.Schedule(ctx, probe); err != nil {
			break
		}
		select {
		case <-arrived:
			took, err = append(took, millis(time.Since(began))), sleepUntil(ctx, began.Add(passingPause))
		case <-time.After(patience):
			err = errors.New("the healthy host got nothing")
		}
	}
	t.recordMemory("peak_rss_anon", stopWatching())
	deferred, metricErr := t.morrow.TopicMetric(ctx, "morrow_push_deferred_total")
	if err := errors.Join(err, metricErr); err != nil {
		return err
	}
	t.record("first", "ms", took[0])
	t.record("later_p50", "ms", result.Quantile(took[1:], 0.5))
	t.record("later_p99", "ms", result.Quantile(took[1:], 0.99))
	t.record("snoozes", "for each message", deferred/float64(n))
	return nil
}

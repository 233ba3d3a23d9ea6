package scenario

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	pushedMessages = 100_000
	// pushConcurrency is a push subscription's default.
	pushConcurrency = 64
)

// push compares a push subscription with the slower of its two halves: a bare HTTP
// client that posts the same payloads to the same listener, and Poll and Ack.
func (r *Run) push(ctx context.Context) error {
	to := newListener()
	defer to.Close()
	n := r.count(pushedMessages)
	err := r.alternate(ctx, func(kind system.Kind) error {
		if kind.Name != system.Morrow1 && kind.Name != system.Morrow3 {
			return nil
		}
		return r.with(ctx, "push", kind, func(t *trial) error {
			work, callers := load.NewWork(r.PayloadSize, load.PastMonth()), t.morrow.Callers(system.Topic, batchCallers)
			fill := func() (*load.Tally, error) {
				_, err := load.Fill(ctx, callers, work, 0, n, load.Batch)
				return load.NewTally(work, n), errors.Join(err, t.settle(ctx, n))
			}
			tally, err := fill()
			if err == nil {
				err = t.part("poll").drain(ctx, callers, tally)
			}
			if err == nil {
				tally, err = fill()
			}
			if err == nil {
				err = t.measure(ctx, n, func() (time.Duration, error) { return t.pushAll(ctx, to, tally) })
			}
			if err != nil {
				return err
			}
			return t.part("bare").postAll(ctx, to, work, n)
		})
	})
	for _, kind := range []string{system.Morrow1, system.Morrow3} {
		slower, polled := rate("push", kind+"/bare"), rate("push", kind+"/poll")
		if r.Results.Figures[polled].Median < r.Results.Figures[slower].Median {
			slower = polled
		}
		r.compare("push_"+kind+"_vs_slower_half", rate("push", kind), slower)
	}
	return errors.Join(err, r.with(ctx, "push_hanging", r.OneNode, func(t *trial) error { return t.passHangingHost(ctx) }))
}

// listener answers 204 to each request, and counts its payload.
type listener struct {
	*httptest.Server
	tally  atomic.Pointer[load.Tally]
	failed atomic.Pointer[error]
}

func newListener() *listener {
	l := &listener{}
	l.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		payload, err := io.ReadAll(r.Body)
		if err == nil {
			err = l.tally.Load().Add([][]byte{payload}, time.Now())
		}
		if failure := err; failure != nil {
			l.failed.Store(&failure)
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	return l
}

// complete fails unless each message has come once.
func (l *listener) complete() error {
	if failure := l.failed.Swap(nil); failure != nil {
		return *failure
	}
	if missing := l.tally.Load().Missing(); missing > 0 {
		return fmt.Errorf("%d messages were never posted", missing)
	}
	return nil
}

// pushAll times a backlog from the subscription's start to its last ack. Each request is signed.
func (t *trial) pushAll(ctx context.Context, to *listener, tally *load.Tally) (time.Duration, error) {
	to.tally.Store(tally)
	config := &morrowv1.PushConfig{Url: to.URL, Secrets: []string{"whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))}}
	began := time.Now()
	_, err := t.morrow.Admin.PutSubscription(ctx, &morrowv1.PutSubscriptionRequest{Topic: system.Topic, Config: &morrowv1.SubscriptionConfig{Push: config}})
	if err != nil {
		return 0, err
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = testcluster.Until(waiting, func(context.Context) error {
		if missing := tally.Missing(); missing > 0 {
			return fmt.Errorf("%d messages are still to be pushed", missing)
		}
		return nil
	})
	if err == nil {
		err = t.expectHeld(ctx, 0)
	}
	return time.Since(began), errors.Join(err, to.complete())
}

func (t *trial) postAll(ctx context.Context, to *listener, work *load.Work, n int64) error {
	to.tally.Store(load.NewTally(work, n))
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: pushConcurrency}}
	defer client.CloseIdleConnections()
	var next atomic.Int64
	var posters errgroup.Group
	began := time.Now()
	for range pushConcurrency {
		posters.Go(func() error {
			for serial := next.Add(1) - 1; serial < n && ctx.Err() == nil; serial = next.Add(1) - 1 {
				response, err := client.Post(to.URL, "application/octet-stream", bytes.NewReader(work.Payload(serial)))
				if err != nil {
					return err
				}
				response.Body.Close()
			}
			return ctx.Err()
		})
	}
	if err := errors.Join(posters.Wait(), to.complete()); err != nil {
		return err
	}
	t.record("rate", perSecond, float64(n)/time.Since(began).Seconds())
	return nil
}

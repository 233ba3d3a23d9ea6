package ledgerstore

import (
	"context"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/base/pause"
)

const minRetry, maxRetry = 20 * time.Millisecond, 5 * time.Second

// job is background work that is tried until it succeeds or is not wanted.
type job struct {
	wanted func() bool // called under the store's lock
	ready  func() bool // the same; nil for always
	run    func(context.Context) error

	notBefore time.Time
	delay     time.Duration
}

// queue is the jobs of one goroutine. It is guarded by the store's lock.
type queue struct {
	jobs []job
	wake chan struct{}
}

func (q *queue) add(j job) {
	q.jobs = append(q.jobs, j)
	q.poke()
}

func (q *queue) poke() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// take removes the oldest job that can run. Without one, it returns when a
// failed job may next be tried, if there is any.
func (q *queue) take(now time.Time) (_ job, ok bool, retry time.Time) {
	for i := 0; i < len(q.jobs); {
		switch j := q.jobs[i]; {
		case !j.wanted():
			q.remove(i)
		case j.notBefore.After(now):
			if retry.IsZero() || j.notBefore.Before(retry) {
				retry = j.notBefore
			}
			i++
		case j.ready == nil || j.ready():
			q.remove(i)
			return j, true, time.Time{}
		default:
			i++
		}
	}
	return job{}, false, retry
}

func (q *queue) remove(i int) {
	if i == 0 {
		q.jobs[0], q.jobs = job{}, q.jobs[1:]
	} else {
		q.jobs = slices.Delete(q.jobs, i, i+1)
	}
}

func (s *Store) work(ctx context.Context, q *queue) {
	for ctx.Err() == nil {
		s.mu.Lock()
		j, ok, retry := q.take(time.Now())
		s.mu.Unlock()
		if !ok {
			var due <-chan time.Time
			if !retry.IsZero() {
				due = time.After(time.Until(retry))
			}
			select {
			case <-q.wake:
			case <-due:
			case <-ctx.Done():
			}
		} else if j.run(ctx) != nil {
			j.delay = min(max(2*j.delay, minRetry), maxRetry)
			j.notBefore = time.Now().Add(j.delay)
			s.mu.Lock()
			q.add(j)
			s.mu.Unlock()
			// What failed one job, such as a full disk, is likely to fail the next.
			pause.For(ctx, minRetry, nil)
		}
	}
}

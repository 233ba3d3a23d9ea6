package push

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/base/budget"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// fakeQueue is one SHARED subscription in memory, for tests under synctest's clock.
type fakeQueue struct {
	mu       sync.Mutex
	changed  chan struct{}
	messages []*stored // all that were ever scheduled
	receipts map[string]*stored
	counts   queueCounts
	// extendErr is the answer to every Extend, and settleErr to every Ack and Nack.
	extendErr, settleErr error
}

type queueCounts struct{ calls, leases, snoozes, failures, acked, dead int }

type stored struct {
	*morrowv1.Message
	due, leaseEnd time.Time
	done          bool
	reason        string
}

const fakeRetryDelay, fakeMaxAttempts = 10 * time.Second, 5

func newFakeQueue() *fakeQueue {
	return &fakeQueue{changed: make(chan struct{}), receipts: map[string]*stored{}}
}

func (q *fakeQueue) edit(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	close(q.changed)
	q.changed = make(chan struct{})
}

func (q *fakeQueue) count() queueCounts {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.counts
}

func (q *fakeQueue) leased() (n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.receipts)
}

// schedule sends so many messages to a URL, or to the subscription's.
func (q *fakeQueue) schedule(count int, url string, delay time.Duration, payload []byte) {
	q.edit(func() {
		for range count {
			m := &morrowv1.Message{Id: fmt.Sprint("1:", len(q.messages)), Attempt: 1, Payload: payload}
			if url != "" {
				m.Properties = map[string]string{urlProperty: url}
			}
			q.messages = append(q.messages, &stored{Message: m, due: time.Now().Add(delay)})
		}
	})
}

// between lists the held messages that are due in a span, in their order.
func (q *fakeQueue) between(from, to time.Time) (found []*stored) {
	for _, m := range q.messages {
		if !m.done && !m.due.Before(from) && m.due.Before(to) {
			found = append(found, m)
		}
	}
	slices.SortStableFunc(found, func(a, b *stored) int { return a.due.Compare(b.due) })
	return found
}

func (q *fakeQueue) Poll(ctx context.Context, req *morrowv1.PollRequest) (*morrowv1.PollResponse, error) {
	const replyBytes = 4 << 20
	for deadline := time.Now().Add(req.Wait.AsDuration()); time.Now().Before(deadline); {
		if err := budget.FromContext(ctx).Wait(ctx, replyBytes); err != nil {
			return nil, err
		}
		response, next, changed := q.take(req, replyBytes, deadline)
		if len(response.Messages) > 0 {
			return response, nil
		}
		budget.FromContext(ctx).Release()
		select {
		case <-changed:
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return &morrowv1.PollResponse{}, nil
}

func (q *fakeQueue) take(req *morrowv1.PollRequest, bytes int, next time.Time) (*morrowv1.PollResponse, time.Time, chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	response, now := &morrowv1.PollResponse{}, time.Now()
	for _, m := range q.between(time.Time{}, next) {
		if free := slices.MaxFunc([]time.Time{m.due, m.leaseEnd}, time.Time.Compare); free.After(now) {
			next = slices.MinFunc([]time.Time{next, free}, time.Time.Compare)
			continue
		}
		if bytes -= len(m.Payload); bytes < 0 || len(response.Messages) == int(req.Max) {
			break
		}
		if q.receipts[m.Receipt] != nil {
			delete(q.receipts, m.Receipt)
			m.Attempt++
		}
		q.counts.leases++
		m.Receipt, m.leaseEnd = strconv.Itoa(q.counts.leases), now.Add(req.Lease.AsDuration())
		q.receipts[m.Receipt] = m
		response.Messages = append(response.Messages, &morrowv1.Message{Id: m.Id, Receipt: m.Receipt, Attempt: m.Attempt, Payload: m.Payload, Properties: m.Properties})
	}
	q.counts.calls += min(1, len(response.Messages))
	return response, next, q.changed
}

func (q *fakeQueue) settle(receipts []string, each func(*stored)) (err error) {
	q.edit(func() {
		if q.counts.calls++; q.settleErr != nil {
			err = q.settleErr
			return
		}
		for _, receipt := range receipts {
			if m := q.receipts[receipt]; m != nil {
				delete(q.receipts, receipt)
				m.leaseEnd = time.Time{}
				each(m)
			}
		}
	})
	return err
}

func (q *fakeQueue) Ack(_ context.Context, req *morrowv1.AckRequest) (*morrowv1.AckResponse, error) {
	return nil, q.settle(req.Receipts, func(m *stored) { m.done, q.counts.acked = true, q.counts.acked+1 })
}

func (q *fakeQueue) Nack(_ context.Context, req *morrowv1.NackRequest) (*morrowv1.NackResponse, error) {
	return nil, q.settle(req.Receipts, func(m *stored) {
		switch m.reason = req.Reason; {
		case req.Release && req.Delay == nil:
		case req.Release:
			m.due, q.counts.snoozes = time.Now().Add(req.Delay.AsDuration()), q.counts.snoozes+1
		case req.DeadLetter || m.Attempt == fakeMaxAttempts:
			m.done, q.counts.dead = true, q.counts.dead+1
		default:
			m.due, m.Attempt, q.counts.failures = time.Now().Add(fakeRetryDelay), m.Attempt+1, q.counts.failures+1
		}
	})
}

func (q *fakeQueue) Extend(_ context.Context, req *morrowv1.ExtendRequest) (*morrowv1.ExtendResponse, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.counts.calls++
	for _, receipt := range req.Receipts {
		if m := q.receipts[receipt]; m != nil && q.extendErr == nil {
			m.leaseEnd = time.Now().Add(req.Lease.AsDuration())
		}
	}
	return nil, q.extendErr
}

func (q *fakeQueue) Peek(_ context.Context, req *morrowv1.PeekRequest) (*morrowv1.PeekResponse, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	const pageSize = 700
	response := &morrowv1.PeekResponse{}
	skip, _ := strconv.Atoi(cmp.Or(req.PageToken, "0"))
	for i, m := range q.between(req.From.AsTime(), req.To.AsTime()) {
		if i == skip+pageSize {
			response.NextPageToken = strconv.Itoa(i)
			break
		}
		if i >= skip {
			response.Messages = append(response.Messages, &morrowv1.Message{Properties: m.Properties})
		}
	}
	return response, nil
}

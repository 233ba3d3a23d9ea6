package metrics

import "time"

// pushTally is what this process has pushed for a topic.
type pushTally struct {
	succeeded, failed, deferred int64
	took                        time.Duration
}

// Pushed counts a request to a receiver.
func (s *Set) Pushed(topic string, took time.Duration, ok bool) {
	code := "failed"
	if ok {
		code = "ok"
	}
	s.Answered("push", "Post", code, took)
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.tallyOf(topic).push
	if p.took += took; ok {
		p.succeeded++
	} else {
		p.failed++
	}
}

// PushDeferred counts messages that were snoozed unsent.
func (s *Set) PushDeferred(topic string, messages int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tallyOf(topic).push.deferred += int64(messages)
}

func (p *pushTally) write(out samples) {
	const requests, help = "morrow_push_requests_total", "Requests of push subscriptions that have ended: with a 2xx, or in any other way."
	out.with("result", "ok").counter(requests, help, float64(p.succeeded))
	out.with("result", "failed").counter(requests, help, float64(p.failed))
	out.counter("morrow_push_request_seconds_total", "The time that push subscriptions' requests took.", p.took.Seconds())
	out.counter("morrow_push_deferred_total", "Messages that were snoozed unsent, so that other hosts' messages could pass.", float64(p.deferred))
}

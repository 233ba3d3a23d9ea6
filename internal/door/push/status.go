package push

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	maxErrors = 20
	// logEvery spaces out a subscription's lines in the log.
	logEvery = time.Minute
)

// history is what a worker has to show an operator.
type history struct {
	succeededAt, loggedAt time.Time
	errors                []*morrowv1.PushError // the latest first; each is replaced, never changed
}

// record notes the end of an attempt.
func (w *worker) record(d *delivery, v verdict, took time.Duration) {
	switch {
	case v.ack:
		w.history.succeededAt = w.config.Now()
	case v.reason != "":
		w.recordError(&morrowv1.PushError{Host: d.host, Reason: v.reason, MessageId: d.id, Attempt: d.attempt})
	default:
		return // the node cut it off
	}
	w.config.Observer.Pushed(w.topic, took, v.ack)
}

// report notes what keeps the worker itself from going on.
func (w *worker) report(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.polling.Err() == nil {
		w.recordError(&morrowv1.PushError{Reason: failure(err.Error()).reason})
	}
}

func (w *worker) recordError(e *morrowv1.PushError) {
	h := &w.history
	e.At, e.Count = timestamppb.New(w.config.Now()), 1
	if i := slices.IndexFunc(h.errors, func(old *morrowv1.PushError) bool { return old.Host == e.Host && old.Reason == e.Reason }); i >= 0 {
		e.Count += h.errors[i].Count
		h.errors = slices.Delete(h.errors, i, i+1)
	}
	h.errors = slices.Insert(h.errors[:min(len(h.errors), maxErrors-1)], 0, e)
	if now := time.Now(); now.Sub(h.loggedAt) >= logEvery {
		h.loggedAt = now
		w.config.Logger.Warn("a push failed; `morrow subscription get` lists the latest errors",
			"topic", w.topic, "subscription", w.name, "host", e.Host, "reason", e.Reason)
	}
}

func (w *worker) status() *morrowv1.PushStatus {
	w.mu.Lock()
	defer w.mu.Unlock()
	status := &morrowv1.PushStatus{OpenRequests: int32(w.open), Errors: slices.Clone(w.history.errors)}
	if at := w.history.succeededAt; !at.IsZero() {
		status.LastSuccessAt = timestamppb.New(at)
	}
	return status
}

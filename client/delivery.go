package client

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// delivery is a message that a worker holds.
type delivery struct {
	message *Message
	ctx     context.Context
	cancel  context.CancelCauseFunc
	expires time.Time // by this process's clock
	lost    bool
}

// handleRow runs the handler on each delivery until one is not acked. The rest go
// back, or they would overtake it.
func (w *worker) handleRow(row []*delivery) {
	for i, d := range row {
		if w.taking.Err() != nil || d.ctx.Err() != nil {
			w.conclude(verdict{release: true}, row[i:])
			return
		}
		verdicts := make(chan verdict, 1)
		go w.handle(d, verdicts)
		v := <-verdicts
		if w.conclude(v, row[i:i+1]); !v.ack {
			w.conclude(verdict{release: true}, row[i+1:])
			return
		}
	}
}

// handle has a goroutine of its own, which the handler may end with runtime.Goexit.
func (w *worker) handle(d *delivery, verdicts chan<- verdict) {
	err := errors.New("the handler's goroutine exited")
	defer func() {
		if cause := recover(); cause != nil {
			w.log.Error("the handler panicked", "id", d.message.ID, "attempt", d.message.Attempt, "panic", cause, "stack", string(debug.Stack()))
			verdicts <- failed(fmt.Errorf("panic: %v", cause))
			return
		}
		verdicts <- w.judge(d, err)
	}()
	ctx, message := d.ctx, *d.message
	if w.options.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.options.Timeout)
		defer cancel()
	}
	err = w.handler(ctx, &message)
}

func (w *worker) judge(d *delivery, err error) verdict {
	if err == nil {
		return acked
	}
	v := failed(err)
	if v.release { // a snooze
		return v
	}
	// A handler that was interrupted has not failed. It may also have watched Work's own context.
	if !v.deadLetter && (d.ctx.Err() != nil || w.taking.Err() != nil && errors.Is(err, context.Canceled)) {
		return verdict{release: true}
	}
	w.log.Warn("the handler failed", "id", d.message.ID, "attempt", d.message.Attempt, "error", v.reason)
	return v
}

func (w *worker) conclude(v verdict, deliveries []*delivery) {
	if len(deliveries) == 0 {
		return
	}
	w.events <- func() {
		for _, d := range deliveries {
			d.cancel(nil)
			w.unhandled--
			w.queue(v, d.message)
		}
	}
}

package scenario

import (
	"context"
	"fmt"

	"github.com/morrow/morrow/bench/internal/load"
)

const (
	// setUp names the steps whose time enters no figure.
	setUp = "set-up"
	// setUpBatch is for calls whose speed is not what a scenario is about.
	setUpBatch = 5000
	// setUpMessages are scheduled or delivered in one step.
	setUpMessages = 500_000
)

// step waits for a line of Steps, if there are any, with every running Morrow frozen. So no
// call may be open, and none of them may have a second node, which would take over.
func (r *Run) step(ctx context.Context, name string) error {
	if r.Steps == nil {
		return nil
	}
	for _, m := range r.running {
		m.Leader.Pause()
		defer m.Reconnect()
		defer m.Leader.Resume()
	}
	fmt.Fprintln(r.Progress, "next:", name)
	line := make(chan error, 1)
	go func() {
		_, err := fmt.Fscanln(r.Steps)
		line <- err
	}()
	select {
	case err := <-line:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// setUpInSteps divides the work on the messages [from, to).
func (r *Run) setUpInSteps(ctx context.Context, from, to int64, work func(from, to int64) error) (err error) {
	for ; from < to && err == nil; from += setUpMessages {
		if err = r.step(ctx, setUp); err == nil {
			err = work(from, min(to, from+setUpMessages))
		}
	}
	return err
}

// prefill schedules the messages [from, to) in a topic that holds none.
func (t *trial) prefill(ctx context.Context, callers []load.Caller, work *load.Work, from, to int64) error {
	err := t.setUpInSteps(ctx, from, to, func(from, to int64) error {
		_, err := load.Fill(ctx, callers, work, from, to, setUpBatch)
		return err
	})
	if err != nil {
		return err
	}
	return t.settle(ctx, to-from)
}

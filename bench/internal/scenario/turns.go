package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/bench/internal/usage"
)

// turnsEach is how many turns each side has in a phase.
const turnsEach = 12

// side is one of several running Morrows that do the same work in short turns. The machine's
// speed drifts by more than the differences between them, and so it drifts for all alike.
type side struct {
	*trial
	callers []load.Caller
	tally   *load.Tally
}

// newSide expects the serial numbers below n.
func (t *trial) newSide(name string, work *load.Work, n int64) side {
	return side{t.part(name), t.morrow.PlainCallers(system.Topic, batchCallers), load.NewTally(work, n)}
}

// withEach is with for systems that run at the same time.
func (r *Run) withEach(ctx context.Context, scenario string, kinds []system.Kind, do func([]*trial) error) error {
	if len(kinds) == 0 {
		return do(nil)
	}
	return r.with(ctx, scenario, kinds[0], func(first *trial) error {
		return r.withEach(ctx, scenario, kinds[1:], func(rest []*trial) error { return do(append([]*trial{first}, rest...)) })
	})
}

// fillInTurns schedules the messages [0, n) on each side, which holds none.
func fillInTurns(ctx context.Context, sides []side, work *load.Work, n int64) error {
	return inTurns(ctx, "schedule", sides, n, func(s side, from, to int64) (time.Duration, error) {
		took, err := load.Fill(ctx, s.callers, work, from, to, load.Batch)
		if err == nil {
			err = s.settle(ctx, to)
		}
		return took, err
	})
}

// drainInTurns takes n messages from each side.
func drainInTurns(ctx context.Context, sides []side, n int64) error {
	return inTurns(ctx, "drain", sides, n, func(s side, from, to int64) (time.Duration, error) {
		took, err := load.DrainPart(ctx, s.callers, s.tally, to-from, load.Batch, patience)
		if err == nil {
			err = s.morrow.Settle(ctx)
		}
		return took, err
	})
}

// inTurns records each side's rate over all its turns, and its processor time from the first turn to the last.
func inTurns(ctx context.Context, phase string, sides []side, n int64, turn func(s side, from, to int64) (time.Duration, error)) error {
	took, order := make([]time.Duration, len(sides)), make([]int, len(sides))
	run := func() error {
		for round := range int64(turnsEach) {
			for _, i := range order {
				length, err := turn(sides[i], n*round/turnsEach, n*(round+1)/turnsEach)
				if took[i] += length; err != nil {
					return fmt.Errorf("%s%s: %w", sides[i].prefix, phase, err)
				}
			}
			slices.Reverse(order)
		}
		return nil
	}
	for i, s := range sides {
		t, inner := s.part(phase), run
		order[i], run = i, func() error {
			before, beforeErr := usage.Servers(t.system.PIDs())
			runErr := t.profiled(ctx, inner)
			after, afterErr := usage.Servers(t.system.PIDs())
			if err := errors.Join(beforeErr, runErr, afterErr); err != nil {
				return err
			}
			t.record("rate", perSecond, float64(n)/took[i].Seconds())
			t.record("server_cpu", cpuEach, float64((after.CPU-before.CPU).Microseconds())/float64(n))
			t.record("disk_written", bytesEach, float64(after.Written-before.Written)/float64(n))
			return nil
		}
	}
	return run()
}

// compareTo records the ratio of a figure to the same one of another side.
func (s side) compareTo(other side, ratio, figure string) {
	s.compare(ratio, s.prefix+figure, other.prefix+figure)
}

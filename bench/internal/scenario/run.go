// Package scenario holds what is measured. Each scenario starts its own systems,
// checks that they did all the work, and records figures and ratios.
package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/morrow/morrow/bench/internal/result"
	"github.com/morrow/morrow/bench/internal/system"
)

const (
	batchCallers = 4
	// patience is how long a system may make no progress.
	patience = 2 * time.Minute
)

// Run is what scenarios share.
type Run struct {
	Only    []string
	Systems []system.Kind
	// OneNode is the Morrow for scenarios that compare it with itself.
	OneNode system.Kind
	// Node is its build, for scenarios that choose their clusters' size and flags.
	Node system.Node
	// GRPC is how plain calls are made.
	GRPC   bool
	Rounds int
	Sizes  Sizes
	// Scale multiplies each count of messages and each length of time.
	Scale float64
	// Pending is the backlog of the largest scenarios, before Scale.
	Pending     int64
	PayloadSize int
	// Dir gets the systems' folders. Profiles, if set, gets the leader's profiles.
	Dir, Profiles string

	// Steps, if set, holds each step back until it gives a line.
	Steps   io.Reader
	running []*system.Morrow

	Results  *result.Set
	Progress io.Writer
}

// All runs the chosen scenarios and calls save after each. One that fails does not stop the rest.
func (r *Run) All(ctx context.Context, save func() error) (failures error) {
	for _, s := range []struct {
		names []string
		run   func(context.Context) error
	}{
		{[]string{"schedule", "drain"}, r.batches},
		{[]string{"single"}, r.single},
		{[]string{"unary"}, r.unary},
		{[]string{"sqs"}, r.sqs},
		{[]string{"push"}, r.push},
		{[]string{"lateness"}, r.lateness},
		{[]string{"burst"}, r.burst},
		{[]string{"keys"}, r.keys},
		{[]string{"subscriptions"}, r.subscriptions},
		{[]string{"topics"}, r.topics},
		{[]string{"release", "retention"}, r.versus},
		{[]string{"series"}, r.series},
		{[]string{"history"}, r.history},
		{[]string{"groups"}, r.groups},
		{[]string{"idle"}, r.idle},
		{[]string{"shipping"}, r.shipping},
		{[]string{"scale"}, r.scale},
		{[]string{"ahead"}, r.ahead},
		{[]string{"cold"}, r.cold},
		{[]string{"billion"}, r.billion},
	} {
		if ctx.Err() == nil && slices.ContainsFunc(s.names, r.wants) {
			if err := r.step(ctx, s.names[0]); err != nil {
				return errors.Join(failures, err)
			}
			failures = errors.Join(failures, s.run(ctx), save())
		}
	}
	return errors.Join(failures, ctx.Err())
}

func (r *Run) wants(scenario string) bool { return slices.Contains(r.Only, scenario) }

func (r *Run) count(n int64) int64 { return max(1, int64(float64(n)*r.Scale)) }

// countFor is count within what a system can be asked.
func (r *Run) countFor(kind system.Kind, n int64) int64 {
	if kind.Most > 0 {
		n = min(n, kind.Most)
	}
	return r.count(n)
}

// alternate gives each system a turn in each round, in an order that changes.
func (r *Run) alternate(ctx context.Context, turn func(system.Kind) error) (failures error) {
	kinds := slices.Clone(r.Systems)
	for range r.Rounds {
		for _, kind := range kinds {
			if err := cmp.Or(ctx.Err(), r.step(ctx, kind.Name)); err != nil {
				return errors.Join(failures, err)
			}
			failures = errors.Join(failures, turn(kind))
		}
		slices.Reverse(kinds)
	}
	return failures
}

// with runs one trial on a new system, and removes that afterwards.
func (r *Run) with(ctx context.Context, scenario string, kind system.Kind, do func(*trial) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s on %s: %w", scenario, kind.Name, err)
			fmt.Fprintln(r.Progress, "FAILED:", err)
		}
	}()
	dir, err := os.MkdirTemp(r.Dir, "morrow-bench-"+kind.Name+"-")
	if err != nil {
		return err
	}
	// The next system must not pay for this one's unwritten pages.
	defer syscall.Sync()
	defer os.RemoveAll(dir)
	s, err := kind.Start(ctx, dir)
	if err != nil {
		return err
	}
	t := &trial{Run: r, system: s, kind: kind.Name, dir: dir, prefix: scenario + "/" + kind.Name + "/"}
	if t.morrow, _ = s.(*system.Morrow); t.morrow != nil {
		r.running = append(r.running, t.morrow)
		defer func() { r.running = r.running[:len(r.running)-1] }()
	}
	if err = do(t); err != nil && t.morrow != nil && ctx.Err() == nil {
		fmt.Fprint(r.Progress, t.morrow.Logs())
	}
	return errors.Join(err, s.Close())
}

// compare records a ratio, if this run has both figures.
func (r *Run) compare(name, figure, against string) {
	if r.Results.Compare(name, figure, against) {
		r.say(name, r.Results.Ratios[name], "x")
	}
}

func (r *Run) say(name string, value float64, unit string) {
	fmt.Fprintf(r.Progress, "%s  %-52s %12s %s\n", time.Now().Format(time.TimeOnly), name, result.Format(value), unit)
}

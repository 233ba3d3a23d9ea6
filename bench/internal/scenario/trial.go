package scenario

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/result"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/bench/internal/usage"
	"github.com/morrow/morrow/integration/rig/testcluster"
)

const (
	perSecond = "messages/s"
	bytesEach = "bytes/message"
	cpuEach   = "CPU µs/message"
)

// trial is one running system, and the name under which its figures go.
type trial struct {
	*Run
	system system.System
	morrow *system.Morrow // nil for a peer
	kind   string
	dir    string
	prefix string
}

// part records under a longer name.
func (t trial) part(name string) *trial {
	t.prefix += name + "/"
	return &t
}

// as records under another scenario's name.
func (t trial) as(scenario string) *trial {
	t.prefix = scenario + "/" + t.kind + "/"
	return &t
}

func (t *trial) record(name, unit string, value float64) {
	t.Results.Add(t.prefix+name, unit, value)
	t.say(t.prefix+name, value, unit)
}

func (t *trial) recordMemory(name string, bytes int64) { t.record(name, "MiB", float64(bytes)/(1<<20)) }

func (t *trial) recordTime(name string, took time.Duration) { t.record(name, "ms", millis(took)) }

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// profiled runs a phase, and writes the leader's profiles of it if they were asked for.
func (t *trial) profiled(ctx context.Context, phase func() error) error {
	if t.Profiles == "" || t.morrow == nil {
		return phase()
	}
	name := strings.ReplaceAll(strings.TrimSuffix(t.prefix, "/"), "/", "-")
	stop := t.morrow.Profile(ctx, filepath.Join(t.Profiles, name))
	return errors.Join(phase(), stop())
}

// measure records the rate and costs of a phase that handles n messages and says how long it took.
// Processor time and writes are those of all servers together, and memory is that of the largest.
func (t *trial) measure(ctx context.Context, n int64, phase func() (time.Duration, error)) error {
	return t.profiled(ctx, func() error {
		before, err := usage.Servers(t.system.PIDs())
		if err != nil {
			return err
		}
		own, stopWatching := usage.OwnCPU(), usage.WatchRssAnon(t.system.PIDs)
		took, err := phase()
		own, peak := usage.OwnCPU()-own, stopWatching()
		after, afterErr := usage.Servers(t.system.PIDs())
		if err := errors.Join(err, afterErr); err != nil {
			return err
		}
		each := 1 / float64(n)
		t.record("rate", perSecond, float64(n)/took.Seconds())
		t.record("count", "messages", float64(n))
		t.record("server_cpu", cpuEach, float64((after.CPU-before.CPU).Microseconds())*each)
		t.record("client_cpu", cpuEach, float64(own.Microseconds())*each)
		t.record("disk_written", bytesEach, float64(after.Written-before.Written)*each)
		// PostgreSQL's memory is shared between many processes, and RssAnon misses it.
		if t.kind != system.Postgres {
			t.recordMemory("peak_rss_anon", peak)
		}
		return nil
	})
}

// fill measures the scheduling of the messages [from, to), and checks how many are held after it.
// The costs include the background work that it leaves, whose time is recorded apart from the rate.
func (t *trial) fill(ctx context.Context, callers []load.Caller, work *load.Work, from, to, batch, held int64) error {
	return t.measure(ctx, to-from, func() (time.Duration, error) {
		took, err := load.Fill(ctx, callers, work, from, to, batch)
		if filled := time.Now(); err == nil {
			err = t.settle(ctx, held)
			t.recordTime("settle", time.Since(filled))
		}
		return took, err
	})
}

// drain measures the delivery of all that a tally misses, and checks that nothing else is left.
func (t *trial) drain(ctx context.Context, callers []load.Caller, tally *load.Tally) error {
	return t.measure(ctx, tally.Missing(), func() (time.Duration, error) {
		began := time.Now()
		ended, err := load.Drain(ctx, callers, tally, patience)
		if err == nil {
			err = t.expectHeld(ctx, tally.Left())
		}
		return ended.Sub(began), err
	})
}

// settle waits for background work, and checks the system's own count.
func (t *trial) settle(ctx context.Context, held int64) error {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := t.system.Settle(waiting); err != nil {
		return err
	}
	return t.expectHeld(ctx, held)
}

func (t *trial) expectHeld(ctx context.Context, want int64) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return testcluster.Until(ctx, func(ctx context.Context) error {
		held, err := t.system.Held(ctx)
		if err == nil && held != want {
			return fmt.Errorf("%d messages are held, not %d", held, want)
		}
		return err
	})
}

func (t *trial) recordDisk(held int64) error {
	size, err := usage.Disk(t.dir)
	if err == nil {
		t.record("disk_held", bytesEach, float64(size)/float64(held))
	}
	return err
}

// timeCalls records the median time of n calls.
func (t *trial) timeCalls(name string, n int, call func() error) error {
	times := make([]float64, n)
	for i := range times {
		began := time.Now()
		if err := call(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		times[i] = millis(time.Since(began))
	}
	t.record(name, "ms", result.Quantile(times, 0.5))
	return nil
}

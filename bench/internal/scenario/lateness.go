package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/result"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/bench/internal/usage"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	steadyRate   = 5000
	steadyMillis = 10_000
	// The disk's syncs are timed for idleSyncMillis before a stream, and a syncPause apart during it.
	idleSyncMillis, syncPause = 1000, 5 * time.Millisecond
	burstMessages             = 5_000_000
	// besideBurstRate is that of the topic which must stay punctual through a burst.
	besideBurstRate = 1000
	otherTopic      = "other"
)

// lateness runs a steady stream through each Morrow.
func (r *Run) lateness(ctx context.Context) (failures error) {
	for _, kind := range r.Systems {
		if kind.Name == system.Morrow1 || kind.Name == system.Morrow3 {
			failures = errors.Join(failures, r.with(ctx, "lateness", kind, func(t *trial) error { return t.steady(ctx, system.Topic) }))
		}
	}
	oneNode := "lateness/" + system.Morrow1 + "/"
	for _, sync := range []string{"idle_sync_p99", "busy_sync_p99"} {
		r.compare("lateness_p99_vs_"+sync, oneNode+"lateness_p99", oneNode+sync)
	}
	return failures
}

func (t *trial) steady(ctx context.Context, topic string) error {
	length := time.Duration(t.count(steadyMillis)) * time.Millisecond
	return t.profiled(ctx, func() (err error) {
		for round := 0; round < t.Rounds && err == nil; round++ {
			err = t.streamBesideSyncs(ctx, topic, load.Steady{PerSecond: steadyRate, Length: length})
		}
		return err
	})
}

func (t *trial) streamBesideSyncs(ctx context.Context, topic string, stream load.Steady) error {
	idle, cancel := context.WithTimeout(ctx, time.Duration(t.count(idleSyncMillis))*time.Millisecond)
	defer cancel()
	idleSyncs, err := usage.SyncMillis(idle, t.dir, 0)
	if err != nil {
		return err
	}
	busy, stop := context.WithCancel(ctx)
	var busySyncs []float64
	var probe errgroup.Group
	probe.Go(func() (err error) {
		busySyncs, err = usage.SyncMillis(busy, t.dir, syncPause)
		return err
	})
	err = t.stream(ctx, topic, stream)
	stop()
	if err := errors.Join(err, probe.Wait()); err != nil {
		return err
	}
	t.recordSpread("idle_sync", idleSyncs)
	t.recordSpread("busy_sync", busySyncs)
	return nil
}

func (t *trial) recordSpread(name string, millis []float64) {
	t.record(name+"_p50", "ms", result.Quantile(millis, 0.5))
	t.record(name+"_p99", "ms", result.Quantile(millis, 0.99))
	t.record(name+"_max", "ms", result.Quantile(millis, 1))
}

func (t *trial) stream(ctx context.Context, topic string, stream load.Steady) error {
	stream.PayloadSize = t.PayloadSize
	callers := t.morrow.Callers(topic, 1+batchCallers)
	lateness, err := stream.Run(ctx, callers[0], callers[1:], patience)
	if err != nil {
		return err
	}
	t.recordSpread("lateness", lateness)
	return nil
}

// burst makes millions of messages due at one instant. It takes three nodes if they
// were chosen, since only they can lose their leader.
func (r *Run) burst(ctx context.Context) error {
	kind := r.OneNode
	for _, chosen := range r.Systems {
		if chosen.Name == system.Morrow3 {
			kind = chosen
		}
	}
	return r.with(ctx, "burst", kind, func(t *trial) error {
		n := r.count(burstMessages)
		instant, err := t.afterFillOf(ctx, n)
		if err != nil {
			return err
		}
		work := load.NewWork(r.PayloadSize, load.At(instant))
		if err := t.part("fill").fill(ctx, t.morrow.Callers(system.Topic, batchCallers), work, 0, n, load.Batch, n); err != nil {
			return err
		}
		if late := time.Since(instant); late > 0 {
			return fmt.Errorf("the fill slowed down so much that it ended %v after its messages were due", late)
		}
		term, err := t.morrow.Term(ctx)
		if err != nil {
			return err
		}
		t.recordMemory("rss_anon_before", usage.RssAnon(t.system.PIDs()))
		burstErr := t.drainBesideStream(ctx, instant, load.NewTally(work, n))
		termAfter, err := t.morrow.Term(ctx)
		if err == nil {
			t.record("elections", "elections", float64(termAfter-term))
		}
		r.compare("burst_memory_vs_before", t.prefix+"peak_rss_anon", t.prefix+"rss_anon_before")
		return errors.Join(burstErr, err)
	})
}

// afterFillOf returns a time by which n messages will be scheduled, judged by a tenth of them.
func (t *trial) afterFillOf(ctx context.Context, n int64) (time.Time, error) {
	const topic, margin = "rehearsal", 1.6
	work := load.NewWork(t.PayloadSize, load.At(time.Now().Add(time.Hour)))
	took, err := load.Fill(ctx, t.morrow.Callers(topic, batchCallers), work, 0, n/10+1, load.Batch)
	if err == nil {
		_, err = t.morrow.Admin.DeleteTopic(ctx, &morrowv1.DeleteTopicRequest{Topic: topic})
	}
	return time.Now().Add(took*(10*margin) + 5*time.Second), err
}

func (t *trial) drainBesideStream(ctx context.Context, instant time.Time, tally *load.Tally) error {
	return t.besideStream(ctx, instant, func(ctx context.Context) error {
		return t.drain(ctx, t.morrow.Callers(system.Topic, batchCallers), tally)
	})
}

// besideStream runs a phase from an instant on, and meanwhile measures another topic's lateness.
func (t *trial) besideStream(ctx context.Context, instant time.Time, phase func(context.Context) error) error {
	ended := make(chan struct{})
	if err := sleepUntil(ctx, instant.Add(-load.Lead)); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return t.part("other_topic").stream(ctx, otherTopic, load.Steady{PerSecond: besideBurstRate, Length: time.Hour, Stop: ended})
	})
	group.Go(func() error {
		// The stream records its figures only after this has recorded its own.
		defer close(ended)
		// Polls are waiting when the instant comes.
		if err := sleepUntil(ctx, instant.Add(-20*time.Millisecond)); err != nil {
			return err
		}
		return phase(ctx)
	})
	return group.Wait()
}

func sleepUntil(ctx context.Context, when time.Time) error {
	select {
	case <-time.After(time.Until(when)):
	case <-ctx.Done():
	}
	return ctx.Err()
}

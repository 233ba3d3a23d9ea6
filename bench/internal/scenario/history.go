package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/usage"
	"github.com/morrow/morrow/integration/rig/testcluster"
)

const (
	fewRetained, manyRetained, mostRetained = 100_000, 10_000_000, 20_000_000
	// probeMessages go through a topic with a long history, and through one with none.
	probeMessages = 1_000_000
)

// life is one topic with a retention, whose messages have keys and tags.
type life struct {
	*trial
	tagging
	work    *load.Work
	tally   *load.Tally
	callers []load.Caller
}

// history lets one topic's history grow to 20 million messages, and looks at it on the way.
func (r *Run) history(ctx context.Context) error {
	return r.with(ctx, "history", r.OneNode, func(t *trial) error {
		tags, most := newTagging(r.count(fewRetained), r.count(manyRetained)), r.count(mostRetained)
		scattered, yesterday := load.PastMonth(), time.Now().AddDate(0, 0, -1).UnixMilli()
		l := life{trial: t, tagging: tags, callers: t.morrow.CallersWith(tags.tag, batchCallers)}
		l.work = load.NewWork(r.PayloadSize, func(serial int64) int64 {
			if serial < tags.end() {
				return scattered(serial)
			}
			return yesterday + serial/1000
		})
		l.work.Keyed, l.tally = true, load.NewTally(l.work, max(most, tags.end()))
		return inOrder(
			func() error { return t.retain(ctx, longRetention) },
			func() error { return l.lookUpFew(ctx) },
			func() error { return l.lookUpMany(ctx) },
			func() error { return l.replay(ctx) },
			func() error { return l.flow(ctx, most) },
			func() error { return l.besideEmpty(ctx, most) },
			func() error { return l.part("expiry").endRetention(ctx) },
		)
	})
}

// inOrder stops at the first step that fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (l *life) lookUpFew(ctx context.Context) error {
	t := l.at(l.few)
	return inOrder(
		func() error { return l.schedule(ctx, 0, l.few) },
		func() error { return t.peekByTag(ctx, l.tagging, 0, l.few) },
		func() error { return l.deliver(ctx, l.few) },
		func() error { return l.historyByKey(ctx, t, l.few) },
	)
}

func (l *life) lookUpMany(ctx context.Context) error {
	t := l.at(l.many)
	err := inOrder(
		func() error { return l.schedule(ctx, l.few, l.end()) },
		func() error { return t.peekByTag(ctx, l.tagging, l.few, l.end()) },
		func() error { return l.cancelCampaign(ctx) },
		func() error { return l.deliver(ctx, l.many-l.campaign()) },
		func() error { return l.historyByKey(ctx, t, l.end()) },
	)
	for _, figure := range []string{"peek_by_tag", "peek_by_wide_tag", "history_by_key"} {
		l.compare(figure+"_"+label(l.many)+"_vs_"+label(l.few), t.prefix+figure, l.at(l.few).prefix+figure)
	}
	return err
}

func (l *life) schedule(ctx context.Context, from, to int64) error {
	return l.prefill(ctx, l.callers, l.work, from, to)
}

// deliver takes the n messages that are held.
func (l *life) deliver(ctx context.Context, n int64) error {
	err := l.setUpInSteps(ctx, 0, n, func(from, to int64) error {
		_, err := load.DrainPart(ctx, l.callers, l.tally, to-from, setUpBatch, patience)
		return err
	})
	if err != nil {
		return err
	}
	return l.expectHeld(ctx, 0)
}

// flow passes further messages through the topic in due order, until n are retained.
func (l *life) flow(ctx context.Context, n int64) error {
	for from := l.end(); from < n; {
		to := min(n, from+l.count(probeMessages))
		if err := inOrder(func() error { return l.schedule(ctx, from, to) }, func() error { return l.deliver(ctx, to-from) }); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// besideEmpty compares the node with a new one whose topic has the same settings.
func (l *life) besideEmpty(ctx context.Context, retained int64) error {
	return l.with(ctx, "history", l.OneNode, func(t *trial) error {
		n, work := max(l.count(probeMessages), 2*restarts), load.NewWork(l.PayloadSize, load.PastMonth())
		empty, full := t.newSide("empty", work, n), l.newSide(label(retained), work, n)
		sides := []side{empty, full}
		err := inOrder(
			func() error { return empty.retain(ctx, longRetention) },
			// These lookups bring in the filters' pages.
			func() error { return l.historyByKey(ctx, full.trial, retained) },
			func() error { return full.recordDisk(retained) },
			func() error { return fillInTurns(ctx, sides, work, n) },
			func() error { return full.recordAdded(ctx, empty, "after_lookups", retained) },
			func() error { return restartInTurns(ctx, sides) },
			func() error { return drainInTurns(ctx, sides, n-restarts) },
			func() error { return full.recordAdded(ctx, empty, "after_restart", retained) },
			func() error { return full.expectRetained(ctx, retained+n) },
		)
		for name, figure := range map[string]string{"schedule": "schedule/rate", "drain": "drain/rate", "restart": "restart"} {
			full.compareTo(empty, name+"_"+label(retained)+"_retained_vs_none", figure)
		}
		return err
	})
}

// recordAdded records the memory that a side has beyond another's, for each of n messages.
func (s side) recordAdded(ctx context.Context, other side, when string, n int64) error {
	if err := s.awaitRest(ctx); err != nil {
		return err
	}
	heap, mapped, err := s.part(when).memoryInUse(ctx)
	otherHeap, otherMapped, otherErr := other.part(when).memoryInUse(ctx)
	if err := errors.Join(err, otherErr); err != nil {
		return err
	}
	s.part(when).record("heap_added", bytesEach, (heap-otherHeap)/float64(n))
	s.part(when).record("mapped_added", bytesEach, (mapped-otherMapped)/float64(n))
	return nil
}

func restartInTurns(ctx context.Context, sides []side) error {
	for range restarts {
		for _, s := range sides {
			took, err := s.morrow.Restart(ctx, s.tally)
			if err != nil {
				return err
			}
			s.recordTime("restart", took)
		}
	}
	return nil
}

// endRetention shortens the retention, and times how long the history's files take to go.
func (t *trial) endRetention(ctx context.Context) error {
	if err := t.step(ctx, "expiry"); err != nil {
		return err
	}
	return t.besideStream(ctx, time.Now().Add(load.Lead), func(ctx context.Context) error {
		topic, err := t.morrow.Describe(ctx)
		if err != nil {
			return err
		}
		return t.measureCall(ctx, topic.Retained, func() error {
			if err := inOrder(func() error { return t.retain(ctx, time.Second) }, func() error { return t.expectRetained(ctx, 0) }); err != nil {
				return err
			}
			return await(ctx, func(context.Context) error {
				if files := len(t.morrow.Leader.Ledgers()); files > 0 {
					return fmt.Errorf("%d ledgers are left", files)
				}
				return nil
			})
		})
	})
}

func (t *trial) expectRetained(ctx context.Context, want int64) error {
	return await(ctx, func(ctx context.Context) error {
		topic, err := t.morrow.Describe(ctx)
		if err == nil && topic.Retained != want {
			return fmt.Errorf("%d messages are retained, not %d", topic.Retained, want)
		}
		return err
	})
}

// awaitRest waits until the node has been all but idle for long enough to take a snapshot. No call shows an archive's merges.
func (t *trial) awaitRest(ctx context.Context) error {
	const window = 2 * time.Second
	return await(ctx, func(ctx context.Context) error {
		before, beforeErr := usage.Servers(t.system.PIDs())
		sleepErr := sleepUntil(ctx, time.Now().Add(window))
		after, afterErr := usage.Servers(t.system.PIDs())
		if used := after.CPU - before.CPU; used > window/10 {
			return fmt.Errorf("the node still used %v of processor time in %v", used, window)
		}
		return errors.Join(beforeErr, sleepErr, afterErr)
	})
}

func await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return testcluster.Until(ctx, check)
}

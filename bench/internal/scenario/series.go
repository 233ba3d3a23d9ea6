package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/bench/internal/usage"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	manySeries, firingSeries = 10_000_000, 1_000_000
	absentKeys               = 10_000
	seriesZone               = "America/New_York"
)

// series fills one node with keyed messages and one with series. A tenth of them were due
// at one instant, under three rules in turn, and are then drained. The others repeat each month.
func (r *Run) series(ctx context.Context) error {
	zone, err := time.LoadLocation(seriesZone)
	if err != nil {
		return err
	}
	date := time.Now().In(zone).AddDate(0, 0, -2)
	year, month, day := date.Date()
	n, firing := r.count(manySeries), r.count(firingSeries)
	instant, later := time.Date(year, month, day, 9, 0, 0, 0, zone).UnixMilli(), load.NextMonth()
	work := load.NewWork(r.PayloadSize, func(serial int64) int64 {
		if serial < firing {
			return instant
		}
		return later(serial)
	})
	work.Keyed = true
	rules := []*morrowv1.Repeat{
		{Months: 1, TimeZone: seriesZone},
		{Cron: fmt.Sprintf("0 9 %d * *", day), TimeZone: seriesZone},
		{Cron: fmt.Sprintf("0 9 * * %d", date.Weekday()), TimeZone: seriesZone},
	}
	repeat := func(serial int64, m *morrowv1.NewMessage) {
		if m.Repeat = rules[0]; serial < firing {
			m.Repeat = rules[serial%int64(len(rules))]
		}
	}

	return r.withEach(ctx, "series", []system.Kind{r.OneNode, r.OneNode}, func(trials []*trial) error {
		keyed, series := trials[0].newSide("keyed", work, firing), trials[1].newSide("series", work, firing)
		series.callers = series.morrow.CallersWith(repeat, batchCallers)
		sides := []side{keyed, series}
		for _, s := range sides {
			stopWatching := usage.WatchRssAnon(s.system.PIDs)
			err := s.prefill(ctx, s.callers, work, 0, n)
			peak := stopWatching()
			if err != nil {
				return err
			}
			s.recordMemory("fill/peak_rss_anon", peak)
		}
		for _, s := range sides {
			if err := s.touchFilters(ctx, n); err != nil {
				return err
			}
			memory, err := s.footprint(ctx, n)
			if err != nil {
				return err
			}
			s.recordMemory("memory", int64(memory))
		}
		series.compareTo(keyed, "memory_series_vs_keyed", "memory")
		series.compareTo(keyed, "peak_memory_series_vs_keyed", "fill/peak_rss_anon")
		if err := r.step(ctx, "drain"); err != nil {
			return err
		}
		if err := drainInTurns(ctx, sides, firing); err != nil {
			return err
		}
		series.compareTo(keyed, "drain_series_vs_keyed", "drain/rate")
		// Each occurrence has left a successor.
		return errors.Join(keyed.expectHeld(ctx, n-firing), series.expectHeld(ctx, n))
	})
}

// touchFilters looks up keys that no message has. Otherwise what is resident of the filters depends on when each was merged.
func (t *trial) touchFilters(ctx context.Context, held int64) error {
	if err := t.awaitDeletions(ctx); err != nil {
		return err
	}
	request := &morrowv1.CancelRequest{Topic: system.Topic}
	for i := range int64(absentKeys) {
		request.Keys = append(request.Keys, load.Key(held+i))
	}
	_, err := t.morrow.Queue.Cancel(ctx, request)
	return err
}

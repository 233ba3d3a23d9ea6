package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/bench/internal/usage"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	restarts = 5
	// A large fill is measured in legs of at most this many messages.
	legMessages = 10_000_000
	// recordOverhead and spareDisk allow for a ledger's tables, and for the log and a merge.
	recordOverhead = 60
	spareDisk      = 3 << 30
)

// scale fills one node, looks at it on the way, and drains it. The messages are past
// due, or the drain would have to wait 30 days. A message that comes due later would queue
// behind them all, so lateness is that of a second topic; ahead measures it in the same one.
func (r *Run) scale(ctx context.Context) error {
	return r.withBacklog(ctx, "scale", func(t *trial, n int64) error {
		work := load.NewWork(r.PayloadSize, load.PastMonth())
		tally := load.NewTally(work, n)
		stops := []int64{r.count(300_000), r.count(1_000_000), r.count(3_000_000), r.count(10_000_000)}
		var from int64
		for _, stop := range append(slices.DeleteFunc(stops, func(stop int64) bool { return stop >= n }), n) {
			if err := t.fillInLegs(ctx, work, from, stop, n-tally.Missing()); err != nil {
				return err
			}
			if err := t.at(stop).inspect(ctx, stop, tally); err != nil {
				return err
			}
			from = stop
		}
		for name, figure := range map[string]string{"restart": "restart", "schedule": "rate", "memory": "rss_anon"} {
			r.compare(name+"_"+label(n)+"_vs_"+label(r.count(1_000_000)), t.at(n).prefix+figure, t.at(r.count(1_000_000)).prefix+figure)
		}
		if err := t.compareLateness(ctx, otherTopic, "lateness_beside_", n); err != nil {
			return err
		}
		return t.part("drain").drain(ctx, t.morrow.Callers(system.Topic, batchCallers), tally)
	})
}

// ahead measures lateness in a topic whose backlog is due over the next 30 days.
func (r *Run) ahead(ctx context.Context) error {
	return r.withBacklog(ctx, "ahead", func(t *trial, n int64) error {
		if err := t.fillInLegs(ctx, load.NewWork(r.PayloadSize, load.NextMonth()), 0, n, 0); err != nil {
			return err
		}
		return t.compareLateness(ctx, system.Topic, "lateness_with_", n)
	})
}

// withBacklog checks the disk and measures the empty node's lateness, and then watches its memory throughout.
func (r *Run) withBacklog(ctx context.Context, scenario string, do func(t *trial, n int64) error) error {
	return r.with(ctx, scenario, r.OneNode, func(t *trial) error {
		n := r.count(r.Pending)
		free, err := usage.FreeDisk(t.dir)
		if err != nil {
			return err
		}
		if need := n*int64(r.PayloadSize+recordOverhead)*5/4 + spareDisk; free < need {
			return fmt.Errorf("%s messages need %s of disk, and %s has %s; lower --pending or --payload, or choose another --dir",
				label(n), humanize.IBytes(uint64(need)), r.Dir, humanize.IBytes(uint64(free)))
		}
		t.record("payload", "bytes", float64(r.PayloadSize))
		if err := t.part("empty").steady(ctx, "empty"); err != nil {
			return err
		}
		stopWatching := usage.WatchRssAnon(t.system.PIDs)
		err = do(t, n)
		if peak := stopWatching(); err == nil {
			t.recordMemory("peak_rss_anon", peak)
		}
		return err
	})
}

func (t *trial) compareLateness(ctx context.Context, topic, ratio string, n int64) error {
	full := t.part("full")
	err := full.steady(ctx, topic)
	t.compare(ratio+label(n)+"_vs_empty", full.prefix+"lateness_p99", t.part("empty").prefix+"lateness_p99")
	return err
}

// fillInLegs schedules [from, to) into a topic from which some messages are gone.
func (t *trial) fillInLegs(ctx context.Context, work *load.Work, from, to, gone int64) error {
	callers := t.morrow.Callers(system.Topic, batchCallers)
	for from < to {
		next := min(to, from+t.count(legMessages))
		if err := t.at(next).fill(ctx, callers, work, from, next, load.Batch, next-gone); err != nil {
			return err
		}
		from = next
	}
	return nil
}

// at records under the size of the backlog.
func (t *trial) at(pending int64) *trial { return t.part(label(pending)) }

// label is a count such as 300k or 10M.
func label(n int64) string { return strings.ReplaceAll(humanize.SI(float64(n), ""), " ", "") }

func (t *trial) inspect(ctx context.Context, pending int64, tally *load.Tally) error {
	const calls = 5
	t.recordMemory("rss_anon", usage.RssAnon(t.system.PIDs()))
	getTopic := func() error {
		_, err := t.morrow.Describe(ctx)
		return err
	}
	// A chart of the 30 days over which the messages are due, by the hour.
	forecast := &morrowv1.GetForecastRequest{Topic: system.Topic, From: timestamppb.New(time.Now().AddDate(0, 0, -30)), Step: durationpb.New(time.Hour), Steps: 30 * 24}
	topicPage := func() error {
		_, err := t.morrow.Admin.GetForecast(ctx, forecast)
		return errors.Join(err, getTopic())
	}
	err := errors.Join(
		t.recordDisk(pending),
		t.timeCalls("topic_page_first", 1, topicPage),
		t.timeCalls("topic_page", calls, topicPage),
		t.timeCalls("get_topic", calls, getTopic),
		t.timeScrape(ctx),
	)
	if err != nil {
		return err
	}
	for range restarts {
		took, err := t.morrow.Restart(ctx, tally)
		if err != nil {
			return err
		}
		t.recordTime("restart", took)
	}
	t.recordMemory("rss_anon_restarted", usage.RssAnon(t.system.PIDs()))
	return nil
}

func (t *trial) timeScrape(ctx context.Context) error {
	return t.timeCalls("metrics", 5, func() error {
		_, err := t.morrow.Get(ctx, "/metrics")
		return err
	})
}

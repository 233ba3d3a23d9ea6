package scenario

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/bench/internal/usage"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	billion = 1_000_000_000
	// Large batches take the least processor time.
	fillBatch, drainBatch = 10_000, 1000
	fillLeg               = 50 * fillBatch
	// bareRecord is what a message takes in a large ledger without its payload.
	bareRecord = 36
)

// billion fills one topic, holds it, and drains its first tenth. Its folder outlasts a stop or a
// failure, and the next run goes on from there. The messages are past due, as in scale.
func (r *Run) billion(ctx context.Context) error {
	dir := filepath.Join(r.Dir, "morrow-bench-billion")
	j, err := openJournal(dir, r.count(billion), r.PayloadSize)
	if err != nil {
		return err
	}
	s, err := r.OneNode.Start(ctx, dir)
	if err != nil {
		return err
	}
	b := &billionRun{journal: j, due: load.MonthBefore(j.Began), trial: &trial{
		Run: r, system: s, morrow: s.(*system.Morrow), kind: r.OneNode.Name, dir: dir, prefix: "billion/" + r.OneNode.Name + "/",
	}}
	b.work = load.NewWork(j.Payload, b.due)
	if err := errors.Join(b.run(ctx), s.Close()); err != nil {
		return fmt.Errorf("billion, which can go on from %s: %w", dir, err)
	}
	j.report(b.trial)
	return os.RemoveAll(dir)
}

type billionRun struct {
	*trial
	*journal
	due   load.Timetable
	work  *load.Work
	tally *load.Tally // of this process's deliveries
}

func (b *billionRun) run(ctx context.Context) error {
	b.tally = load.NewTally(b.work, b.Size)
	for _, p := range []phase{
		{"fill", b.fillSome},
		{"settle", b.settleSome},
		{"hold", b.hold},
		{"restart_held", b.restart},
		{"drain", b.drainSome},
		{"restart_drained", b.restart},
		{"check", b.checkOrder},
	} {
		if err := b.inStages(ctx, p); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return nil
}

// fillSome finishes each leg before it begins the next, so the topic's count says which one a stop cut short.
func (b *billionRun) fillSome(ctx context.Context, _ *phaseRecord, until time.Time) (done bool, err error) {
	held, err := b.morrow.Held(ctx)
	if err != nil && !system.IsMissing(err) {
		return false, err
	}
	free, err := usage.FreeDisk(b.dir)
	if err != nil {
		return false, err
	}
	if need := (b.Size-held)*int64(b.Payload+bareRecord) + spareDisk; free < need {
		return false, fmt.Errorf("the rest needs %s of disk, and %s has %s; lower --payload or --scale, or choose another --dir",
			humanize.IBytes(uint64(need)), b.Dir, humanize.IBytes(uint64(free)))
	}
	fillers := b.morrow.Fillers(batchCallers)
	for held < b.Size && time.Now().Before(until) {
		from := held - held%fillLeg
		to := min(b.Size, from+fillLeg)
		if held == from {
			_, err = load.Fill(ctx, fillers, b.work, from, to, fillBatch)
		} else {
			err = b.fillGaps(ctx, fillers, from, to)
		}
		if err != nil {
			return false, err
		}
		held = to
	}
	return held == b.Size, b.expectHeld(ctx, held)
}

// fillGaps looks for the first message of each batch, since a batch is stored whole or not at all.
func (b *billionRun) fillGaps(ctx context.Context, fillers []load.Caller, from, to int64) error {
	for serial := from; serial < to; serial += fillBatch {
		due := time.UnixMilli(b.due(serial))
		page, err := b.morrow.Queue.Peek(ctx, &morrowv1.PeekRequest{Topic: system.Topic, From: timestamppb.New(due), To: timestamppb.New(due.Add(time.Millisecond))})
		isFirst := func(m *morrowv1.Message) bool { return binary.BigEndian.Uint64(m.Payload) == uint64(serial) }
		if err == nil && !slices.ContainsFunc(page.Messages, isFirst) {
			_, err = load.Fill(ctx, fillers, b.work, serial, min(to, serial+fillBatch), fillBatch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *billionRun) settleSome(ctx context.Context, _ *phaseRecord, until time.Time) (done bool, err error) {
	stage, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	if err = b.morrow.Settle(stage); err == nil {
		err = b.awaitDeletions(stage)
	}
	if stage.Err() != nil {
		return false, ctx.Err()
	}
	return true, err
}

func (b *billionRun) hold(ctx context.Context, _ *phaseRecord, until time.Time) (done bool, err error) {
	select {
	case <-time.After(time.Until(until)):
		return true, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (b *billionRun) restart(ctx context.Context, record *phaseRecord, _ time.Time) (done bool, err error) {
	took, err := b.morrow.Restart(ctx, b.tally)
	if err == nil {
		record.Restarts = append(record.Restarts, took)
	}
	return len(record.Restarts) == restarts, err
}

func (b *billionRun) drainSome(ctx context.Context, _ *phaseRecord, until time.Time) (done bool, err error) {
	held, err := b.morrow.Held(ctx)
	if err != nil {
		return false, err
	}
	var left atomic.Int64
	left.Store(held - (b.Size - b.Size/10))
	group, ctx := errgroup.WithContext(ctx)
	for _, caller := range b.morrow.PlainCallers(system.Topic, batchCallers) {
		group.Go(func() error {
			for left.Load() > 0 && time.Now().Before(until) {
				n, err := load.Take(ctx, caller, b.tally, drainBatch)
				if err != nil {
					return err
				}
				left.Add(-int64(n))
			}
			return nil
		})
	}
	err = group.Wait()
	return left.Load() <= 0, err
}

// checkOrder proves that the drain passed over nothing: as many messages are gone as are due before the first that is left.
func (b *billionRun) checkOrder(ctx context.Context, _ *phaseRecord, _ time.Time) (done bool, err error) {
	held, heldErr := b.morrow.Held(ctx)
	next, err := b.morrow.Queue.Poll(ctx, &morrowv1.PollRequest{Topic: system.Topic, Max: 1, Wait: durationpb.New(stageTime)})
	if err := errors.Join(heldErr, err); err != nil || len(next.Messages) == 0 {
		return false, err
	}
	var before, same int64
	first := next.Messages[0].DeliverAt.AsTime().UnixMilli()
	for serial := range b.Size {
		if due := b.due(serial); due < first {
			before++
		} else if due == first {
			same++
		}
	}
	if gone := b.Size - held; gone < before || gone >= before+same {
		return false, fmt.Errorf("%d messages are gone, and %d are due before the next one", gone, before)
	}
	return true, nil
}

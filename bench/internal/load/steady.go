package load

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// Lead is how long before its due time a steady stream schedules a message.
	Lead           = time.Second
	callsPerSecond = 100
)

// Steady is a stream of messages that come due evenly.
type Steady struct {
	PerSecond   int64
	PayloadSize int
	// Length is for how long messages come due, unless Stop is closed before.
	Length time.Duration
	Stop   <-chan struct{}
}

// Run returns each message's lateness in milliseconds: from its due time, which is
// fixed beforehand so that a stall cannot hide, to its arrival at a consumer.
func (s Steady) Run(ctx context.Context, producer Caller, consumers []Caller, patience time.Duration) ([]float64, error) {
	start := time.Now().Add(Lead).UnixMilli()
	work := NewWork(s.PayloadSize, func(serial int64) int64 { return start + serial*1000/s.PerSecond })
	room, step := make([]Message, max(Batch, s.PerSecond/callsPerSecond)), s.PerSecond/callsPerSecond
	total := max(1, int64(s.Length.Seconds()*callsPerSecond)) * step
	tally := NewTally(work, total)
	tally.lateness = []float64{}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for sent := int64(0); sent < total; {
			select {
			case <-time.After(time.Until(time.UnixMilli(work.due(sent))) - Lead):
			case <-s.Stop:
				tally.endAt(sent)
				return nil
			}
			// After a slow call, the next takes what has piled up. Otherwise the producer would
			// fall behind for good, and its own delay would count as lateness.
			behind := max(0, time.Now().Add(Lead).UnixMilli()-work.due(sent)) * s.PerSecond / 1000
			batch := room[:min(step+behind/step*step, int64(len(room)), total-sent)]
			work.fill(batch, sent)
			if err := producer.Schedule(ctx, batch); err != nil {
				return err
			}
			sent += int64(len(batch))
		}
		return nil
	})
	group.Go(func() error {
		_, err := Drain(ctx, consumers, tally, patience)
		return err
	})
	err := group.Wait()
	return tally.lateness, err
}

// Lateness drains messages that are scheduled already, and returns what Steady.Run does.
func Lateness(ctx context.Context, consumers []Caller, tally *Tally, patience time.Duration) ([]float64, error) {
	tally.lateness = []float64{}
	_, err := Drain(ctx, consumers, tally, patience)
	return tally.lateness, err
}

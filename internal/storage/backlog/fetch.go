package backlog

import (
	"context"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// CommandBytes is about how much a command that carries copies should hold.
const CommandBytes = 256 << 10

// Fetch returns the records at the first of the positions, stopping once it has
// maxBytes. One that is not held, or that belongs to another incarnation of the
// topic, comes back with no body.
func (r *Reader) Fetch(ctx context.Context, topic string, incarnation uint64, at []record.Position, maxBytes int) ([]record.Record, error) {
	records := make([]record.Record, len(at))
	var buckets pins
	defer buckets.release()
	source := make([]int, len(at)) // an index into buckets, plus 1
	err := r.view(topic, func(t *state.Topic) {
		seen := map[*state.Bucket]int{}
		for i, p := range at {
			records[i].Position = p
			switch {
			case t.Incarnation != incarnation || !t.Holds(p.Slot):
			case p.Slot >= t.Mutable.FirstSlot:
				records[i], _ = t.Mutable.Get(p.Slot)
			default:
				b := t.BucketOf(p.Slot)
				if seen[b] == 0 {
					r.pin(&buckets, b)
					seen[b] = len(buckets)
				}
				source[i] = seen[b]
			}
		}
	})
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	size := 0
	for i := range records {
		if source[i] > 0 {
			if records[i], err = buckets[source[i]-1].get(ctx, at[i]); err != nil {
				return nil, err
			}
			records[i] = detached(records[i])
		}
		if size += len(records[i].Body); size >= maxBytes {
			return records[:i+1], nil
		}
	}
	return records, nil
}

// detached copies a record out of its segment, which it would otherwise keep in memory.
func detached(r record.Record) record.Record {
	r.Body = append(record.Body(nil), r.Body...)
	return r
}

// Failure is a Nack before it has the copies that it must carry.
type Failure struct {
	Topic        string
	Subscription uint64
	Receipts     []state.Receipt

	// As in logv1.Nack.
	Delay         *int64
	DeadLetter    bool
	Reason        string
	OnlyExhausted bool
}

// Nack proposes a failure, in as many commands as its copies need. It returns the
// indexes of the receipts that were lost, in no order, and how many messages were
// dead-lettered.
func (r *Reader) Nack(ctx context.Context, term Proposer, f Failure) (lost []int, dead int64, err error) {
	var incarnation uint64
	var at []record.Position
	var open []state.Receipt
	var index []int
	err = r.view(f.Topic, func(t *state.Topic) {
		incarnation = t.Incarnation
		sub := t.Incarnate(f.Subscription)
		for i, receipt := range f.Receipts {
			if sub != nil {
				if l, ok := sub.Open(receipt.Slot, receipt.Number); ok {
					at, open, index = append(at, record.Position{Due: l.Due, Slot: receipt.Slot}), append(open, receipt), append(index, i)
					continue
				}
			}
			lost = append(lost, i)
		}
	})
	if err != nil {
		return nil, 0, err
	}
	if len(at) == 0 {
		return lost, 0, term.Barrier(ctx) // a deposed leader must not call receipts lost
	}

	for begun := false; len(at) > 0; begun = true {
		const mostPerFetch = 2048
		copies, err := r.Fetch(ctx, f.Topic, incarnation, at[:min(len(at), mostPerFetch)], CommandBytes)
		if err != nil {
			return nil, dead, err
		}
		n := len(copies)
		result, err := term.Propose(ctx, &logv1.Command{Topic: f.Topic, Op: &logv1.Command_Nack{Nack: &logv1.Nack{
			Deliveries: state.PackReceipts(f.Subscription, open[:n]), Records: record.AppendAll(nil, copies),
			Delay: f.Delay, DeadLetter: f.DeadLetter, Reason: f.Reason, OnlyExhausted: f.OnlyExhausted, Create: settings.DefaultTopic(),
		}}})
		if begun {
			err = refusal.Midway(err)
		}
		if err != nil {
			return nil, dead, err
		}
		for _, i := range result.Lost {
			lost = append(lost, index[i])
		}
		dead += result.Removed
		at, open, index = at[n:], open[n:], index[n:]
	}
	return lost, dead, nil
}

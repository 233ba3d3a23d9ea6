package backlog

import (
	"context"
	"errors"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/ledger"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// CommandBytes is about how much a command that carries copies should hold.
const CommandBytes = 256 << 10

var errMisplaced = errors.New("a record is not where the state has it")

// Fetch returns the records at the first of the positions, stopping once it has
// maxBytes. One that is not held, or that belongs to another incarnation of the
// topic, comes back with no body. Positions in the order of delivery cost one
// pass over the segments that hold them.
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
	batch := ledger.Batch{Records: records, MaxBytes: maxBytes}
	for n := range buckets {
		batch.Wanted = func(i int) bool { return source[i] == n+1 }
		if err := buckets[n].ledger.Fill(ctx, &batch); err != nil {
			return nil, buckets[n].explain(err)
		}
	}
	size := 0
	for i, each := range batch.Records {
		if source[i] > 0 && each.Body == nil {
			return nil, errMisplaced
		}
		if size += each.Body.WholeSize(); size >= maxBytes {
			records = records[:i+1]
			break
		}
	}
	if err := r.Resolve(ctx, records); err != nil {
		return nil, err
	}
	return records, nil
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
	Snooze        bool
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
			Delay: f.Delay, DeadLetter: f.DeadLetter, Reason: f.Reason, OnlyExhausted: f.OnlyExhausted, Snooze: f.Snooze,
			Create: settings.DefaultTopic(),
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

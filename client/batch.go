package client

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// Large enough to spread the cost of a synced write, and small enough to hold up no other call.
	maxBatchBytes = 1 << 20
	// What a message or a rule, and a property or a tag, take besides their content, roughly.
	messageOverhead  = 96
	propertyOverhead = 16

	// After so many refusals a part is halved, or a batch of bad messages would be sent once for each.
	maxResends = 8

	messagesField protowire.Number = 2 // of ScheduleRequest
)

// batch holds messages as they go on the wire. That copies them, which frees the
// caller's buffers, and lets any of them be sent with no further work.
type batch struct {
	wire   []byte
	starts []int
	weight int64

	done    chan struct{}
	results []Result
	errs    []error // nil if none failed
}

func weigh(m *NewMessage) int64 {
	size := messageOverhead + len(m.Payload) + len(m.Key) + len(m.OrderingKey) + len(m.ID) + len(m.DeduplicationID)
	for name, value := range m.Properties {
		size += propertyOverhead + len(name) + len(value)
	}
	for _, tag := range m.Tags {
		size += propertyOverhead + len(tag)
	}
	if m.Repeat != nil {
		size += messageOverhead + len(m.Repeat.Cron) + len(m.Repeat.TimeZone)
	}
	return int64(size)
}

func (b *batch) fits(weight int64) bool {
	return len(b.starts) < maxItems && b.weight+weight <= maxBatchBytes
}

func (b *batch) add(m *morrowv1.NewMessage, weight int64) (index int) {
	b.starts, b.weight = append(b.starts, len(b.wire)), b.weight+weight
	size := m.SizeVT()
	if room := size + messageOverhead; cap(b.wire)-len(b.wire) < room {
		b.wire = slices.Grow(b.wire, max(room, len(b.wire))) // doubles, where append would grow by a quarter
	}
	b.wire = protowire.AppendVarint(protowire.AppendTag(b.wire, messagesField, protowire.BytesType), uint64(size))
	b.wire = b.wire[:len(b.wire)+size]
	_, _ = m.MarshalToSizedBufferVT(b.wire) // it writes backwards from the end, and cannot fail on plain fields
	// The scratch message must not keep the caller's memory.
	m.Payload, m.Properties, m.Tags = nil, nil, nil
	return len(b.starts) - 1
}

// fail takes the indexes of messages.
func (b *batch) fail(err error, messages ...int) {
	if b.errs == nil {
		b.errs = make([]error, len(b.results))
	}
	for _, i := range messages {
		b.errs[i] = err
	}
}

// wireOf takes indexes in ascending order, and copies only if they have gaps.
func (b *batch) wireOf(part []int) (wire []byte) {
	if first, last := part[0], part[len(part)-1]; last-first+1 == len(part) {
		return b.wire[b.starts[first]:b.starts[last+1]]
	}
	for _, i := range part {
		wire = append(wire, b.wire[b.starts[i]:b.starts[i+1]]...)
	}
	return wire
}

func (p *Producer) send(ctx context.Context, b *batch) {
	all := make([]int, len(b.starts))
	for i := range all {
		all[i] = i
	}
	b.results, b.starts = make([]Result, len(all)), append(b.starts, len(b.wire))
	_ = p.sendPart(ctx, b, all) // each message has its own error
	b.wire, b.starts = nil, nil
}

// sendPart fails the message that a refusal names and sends the rest again, which is safe
// because a refusal stores nothing. If none is named, it halves the part until those at fault
// stand alone. It returns the refusal of a full quota, which later messages share.
func (p *Producer) sendPart(ctx context.Context, b *batch, part []int) error {
	for range maxResends {
		err := p.sendOnce(ctx, b, part)
		if err == nil {
			return nil
		}
		if at, own := blamedMessage(err, len(part)); own != nil {
			b.fail(own, part[at])
			if part = slices.Delete(part, at, at+1); len(part) == 0 {
				return nil
			}
			continue
		}
		full := errors.Is(err, ErrQuotaExceeded) && !errors.Is(err, ErrOutcomeUnknown)
		if len(part) > 1 && (full || mayBlameAMessage(err)) {
			break
		}
		if b.fail(err, part...); full {
			return err
		}
		return nil
	}
	middle := len(part) / 2
	if middle > 0 {
		if full := p.sendPart(ctx, b, part[:middle]); full != nil {
			b.fail(full, part[middle:]...)
			return full
		}
	}
	return p.sendPart(ctx, b, part[middle:])
}

func (p *Producer) sendOnce(ctx context.Context, b *batch, part []int) error {
	request := &morrowv1.ScheduleRequest{Topic: p.topic, OnConflict: p.onConflict}
	request.ProtoReflect().SetUnknown(b.wireOf(part))
	if len(part) == len(b.results) {
		return p.client.schedule(ctx, request, b.results)
	}
	results := make([]Result, len(part))
	err := p.client.schedule(ctx, request, results)
	for at, i := range part {
		b.results[i] = results[at]
	}
	return err
}

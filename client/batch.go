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
	// What a message and a property take besides their content, with the result, roughly.
	messageOverhead  = 96
	propertyOverhead = 16

	messagesField protowire.Number = 2 // of ScheduleRequest
)

// batch holds messages as they go on the wire. That copies them, which frees the
// caller's buffers, and lets any run of them be sent with no further work.
type batch struct {
	wire   []byte
	starts []int
	weight int64

	done    chan struct{}
	results []Result
	errs    []error // nil if none failed
}

func weigh(m *NewMessage) int64 {
	size := messageOverhead + len(m.Payload) + len(m.Key) + len(m.OrderingKey) + len(m.ID)
	for name, value := range m.Properties {
		size += propertyOverhead + len(name) + len(value)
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
	m.Payload, m.Properties = nil, nil
	return len(b.starts) - 1
}

func (b *batch) fail(from, to int, err error) {
	if b.errs == nil {
		b.errs = make([]error, len(b.results))
	}
	for i := from; i < to; i++ {
		b.errs[i] = err
	}
}

func (p *Producer) send(ctx context.Context, b *batch) {
	b.results, b.starts = make([]Result, len(b.starts)), append(b.starts, len(b.wire))
	p.sendPart(ctx, b, 0, len(b.results))
	b.wire, b.starts = nil, nil
}

// sendPart halves a refused run until the messages at fault stand alone. That is safe
// because a refusal stores nothing. It reports false if the batch's later messages
// have been failed too.
func (p *Producer) sendPart(ctx context.Context, b *batch, from, to int) bool {
	request := scheduleRequest(p.topic, p.replace)
	request.ProtoReflect().SetUnknown(b.wire[b.starts[from]:b.starts[to]])
	err := p.client.schedule(ctx, request, b.results[from:to])
	switch {
	case err == nil:
		return true
	case to-from > 1 && (blamesAMessage(err) || errors.Is(err, ErrQuotaExceeded)):
		middle := (from + to) / 2
		return p.sendPart(ctx, b, from, middle) && p.sendPart(ctx, b, middle, to)
	case errors.Is(err, ErrQuotaExceeded): // not even one fits
		b.fail(from, len(b.results), err)
		return false
	default:
		b.fail(from, to, err)
		return true
	}
}

func blamesAMessage(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Field != "topic" &&
		(e.Is(ErrInvalidArgument) || e.Is(ErrFailedPrecondition) || e.Reason == morrowv1.Reason_REASON_REQUEST_TOO_LARGE)
}

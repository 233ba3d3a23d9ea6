package client

import (
	"context"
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

	messagesField protowire.Number = 2 // of ScheduleRequest
)

// list is the field of a request that holds its items, by the name that a refusal gives it.
type list string

const (
	messageList list = "messages" // of Schedule
	idList      list = "ids"      // of Cancel
	keyList     list = "keys"     // of Cancel
	receiptList list = "receipts" // of Ack
)

// form is a request without its items. Items of one form can go together.
type form struct {
	source
	list       list
	onConflict morrowv1.OnConflict
	// group keeps shared calls for different partitions apart, since one may be down.
	group string
}

// item is a message, or else an id, key or receipt.
type item struct {
	message *NewMessage
	name    string
}

// batch holds items that have an outcome each. Messages are held as they go on the wire. That
// copies them, which frees the caller's buffers, and lets any of them be sent with no further work.
type batch struct {
	form
	size    int
	weight  int64
	wire    []byte
	starts  []int
	scratch wireNewMessage
	names   []string

	done    chan struct{}
	results []Result
	errs    []error // nil if none failed
}

func newBatch(f form) *batch { return &batch{form: f, done: make(chan struct{})} }

func (it item) weigh() int64 {
	m := it.message
	if m == nil {
		return int64(propertyOverhead + len(it.name))
	}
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
	return b.size < maxItems && b.weight+weight <= maxBatchBytes
}

func (b *batch) add(it item, weight int64) (index int) {
	if it.message == nil {
		b.names = append(b.names, it.name)
	} else {
		b.encode(b.scratch.set(it.message))
	}
	b.size, b.weight = b.size+1, b.weight+weight
	return b.size - 1
}

func (b *batch) encode(m *morrowv1.NewMessage) {
	b.starts = append(b.starts, len(b.wire))
	size := m.SizeVT()
	if room := size + messageOverhead; cap(b.wire)-len(b.wire) < room {
		b.wire = slices.Grow(b.wire, max(room, len(b.wire))) // doubles, where append would grow by a quarter
	}
	b.wire = protowire.AppendVarint(protowire.AppendTag(b.wire, messagesField, protowire.BytesType), uint64(size))
	b.wire = b.wire[:len(b.wire)+size]
	_, _ = m.MarshalToSizedBufferVT(b.wire) // it writes backwards from the end, and cannot fail on plain fields
	// The scratch message must not keep the caller's memory.
	m.Payload, m.Properties, m.Tags = nil, nil, nil
}

func (b *batch) fail(err error, indexes ...int) {
	if b.errs == nil {
		b.errs = make([]error, len(b.results))
	}
	for _, i := range indexes {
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

// seal ends the adding, and returns the indexes of all items.
func (b *batch) seal() []int {
	all := make([]int, b.size)
	for i := range all {
		all[i] = i
	}
	b.results, b.starts = make([]Result, b.size), append(b.starts, len(b.wire))
	return all
}

// finish lets the results be read.
func (b *batch) finish() {
	b.wire, b.starts, b.names = nil, nil, nil
	close(b.done)
}

func (b *batch) result(index int) (Result, error) {
	if b.errs != nil && b.errs[index] != nil {
		return Result{}, b.errs[index]
	}
	return b.results[index], nil
}

// await reports whether the batch is finished. That wins over a context that has ended.
func (b *batch) await(ctx context.Context) bool {
	select {
	case <-b.done:
		return true
	case <-ctx.Done():
	}
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// send makes one call with some of the items, and notes their results if it succeeds.
func (b *batch) send(ctx context.Context, c *Client, part []int) (err error) {
	results := make([]Result, len(part))
	if b.list == messageList {
		request := &morrowv1.ScheduleRequest{Topic: b.topic, OnConflict: b.onConflict}
		request.ProtoReflect().SetUnknown(b.wireOf(part))
		err = c.schedule(ctx, request, results)
	} else {
		names := make([]string, len(part))
		for at, i := range part {
			names[at] = b.names[i]
		}
		if b.list == receiptList {
			err = c.ack(ctx, b.source, names, results)
		} else {
			err = c.cancel(ctx, cancelRequest(b.form, names), results)
		}
	}
	for at, i := range part {
		b.results[i] = results[at]
	}
	return err
}

package record

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	extrasMark = "\x80\x00"
	// tagsField is how protobuf announces one of Extras.Tags.
	tagsField = 1<<3 | byte(protowire.BytesType)
)

// HasExtras reports whether the body needs format 2.
func (b Body) HasExtras() bool {
	return len(b) >= len(extrasMark) && string(b[:len(extrasMark)]) == extrasMark
}

// plain is what follows the extras.
func (b Body) plain() []byte {
	if !b.HasExtras() {
		return b
	}
	_, rest, _ := cut(b[len(extrasMark):])
	return rest
}

// Extras is nil if there are none. The caller may change it, but its strings share b's memory.
func (b Body) Extras() *logv1.Extras {
	if !b.HasExtras() {
		return nil
	}
	encoded, _, _ := cut(b[len(extrasMark):])
	extras := &logv1.Extras{}
	if extras.UnmarshalVTUnsafe(encoded) != nil {
		return nil
	}
	return extras
}

// WithExtras returns a new body that has these in place of its own.
func (b Body) WithExtras(extras *logv1.Extras) Body {
	plain := b.plain()
	return append(appendExtras(make([]byte, 0, len(extrasMark)+binary.MaxVarintLen32+extras.SizeVT()+len(plain)), extras), plain...)
}

func appendExtras(dst []byte, extras *logv1.Extras) []byte {
	size := extras.SizeVT()
	if size == 0 {
		return dst
	}
	dst = binary.AppendUvarint(append(dst, extrasMark...), uint64(size))
	dst = slices.Grow(dst, size)[:len(dst)+size]
	_, _ = extras.MarshalToSizedBufferVT(dst) // generated code for plain fields cannot fail
	return dst
}

// Tags yields the message's tags, which share b's memory. It decodes nothing else:
// they are the first field of the extras, and fields are written in order.
func (b Body) Tags(yield func(tag []byte) bool) {
	if !b.HasExtras() {
		return
	}
	encoded, _, _ := cut(b[len(extrasMark):])
	for len(encoded) > 0 && encoded[0] == tagsField {
		tag, rest, ok := cut(encoded[1:])
		if !ok || !yield(tag) {
			return
		}
		encoded = rest
	}
}

// HasTag reports whether the message has a tag.
func (b Body) HasTag(tag string) bool {
	for each := range b.Tags {
		if string(each) == tag {
			return true
		}
	}
	return false
}

// HashTag is stored in ledgers, as HashKey is.
func HashTag(tag string) uint64 { return xxh3.HashStringSeed(tag, 1) }

// HashSlot is the key hash under which ledgers list the outcomes of the message in a slot.
// Different slots have different hashes.
func HashSlot(slot uint64) uint64 {
	slot = (slot ^ slot>>30) * 0xbf58476d1ce4e5b9
	slot = (slot ^ slot>>27) * 0x94d049bb133111eb
	return slot ^ slot>>31
}

// Slots yields the slots of the messages that a record of outcomes is about.
func Slots(outcomes *logv1.Outcomes) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		slot := uint64(0)
		for _, step := range outcomes.GetSlots() {
			if slot += uint64(step); !yield(slot) {
				return
			}
		}
	}
}

package state

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// ackMemory remembers recent acks, so that a repeat succeeds. At about a bit an
// ack it needs no budget. It forgets a period at a time.
type ackMemory []ackPeriod // oldest first

type ackPeriod struct {
	start    int64
	byNumber map[uint32]*roaring64.Bitmap // slots, by delivery number
}

// advance comes before add. What is added is kept for at least memory.
func (m *ackMemory) advance(now, memory int64) {
	period := memory / 2
	*m = slices.DeleteFunc(*m, func(p ackPeriod) bool { return p.start+period+memory < now })
	if n := len(*m); n == 0 || (*m)[n-1].start+period < now {
		*m = append(*m, ackPeriod{now, map[uint32]*roaring64.Bitmap{}})
	}
}

func (m ackMemory) add(slot uint64, number uint32) {
	current := m[len(m)-1].byNumber
	slots := current[number]
	if slots == nil {
		slots = roaring64.New()
		current[number] = slots
	}
	slots.Add(slot)
}

func (m ackMemory) has(slot uint64, number uint32) bool {
	return slices.ContainsFunc(m, func(p ackPeriod) bool {
		slots := p.byNumber[number]
		return slots != nil && slots.Contains(slot)
	})
}

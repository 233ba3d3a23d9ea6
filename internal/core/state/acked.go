package state

import "slices"

// ackMemory remembers recent acks, so that a repeat succeeds. At about a bit an
// ack it needs no budget. It forgets a period at a time.
type ackMemory []ackPeriod // oldest first

type ackPeriod struct {
	start    int64
	byNumber map[uint32]*slotSet // slots, by delivery number
}

// advance comes before add. What is added is kept for at least memory.
func (m *ackMemory) advance(now, memory int64) {
	period := memory / 2
	*m = slices.DeleteFunc(*m, func(p ackPeriod) bool { return p.start+period+memory < now })
	if n := len(*m); n == 0 || (*m)[n-1].start+period < now {
		*m = append(*m, ackPeriod{now, map[uint32]*slotSet{}})
	}
}

func (m ackMemory) add(slot uint64, number uint32) {
	current := m[len(m)-1].byNumber
	slots := current[number]
	if slots == nil {
		slots = &slotSet{}
		current[number] = slots
	}
	slots.add(slot)
}

func (m ackMemory) has(slot uint64, number uint32) bool {
	return slices.ContainsFunc(m, func(p ackPeriod) bool {
		slots := p.byNumber[number]
		return slots != nil && slots.has(slot)
	})
}

func (m ackMemory) share() ackMemory {
	shared := make(ackMemory, len(m))
	for i, p := range m {
		shared[i] = ackPeriod{p.start, make(map[uint32]*slotSet, len(p.byNumber))}
		for number, slots := range p.byNumber {
			shared[i].byNumber[number] = new(slots.share())
		}
	}
	return shared
}

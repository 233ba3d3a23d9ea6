package state

import (
	"bytes"
	"iter"
	"sort"

	"github.com/morrow/morrow/internal/core/record"
)

const (
	// recordOverhead stands for a record's struct and index entries. It decides
	// when buckets seal, so it is part of the format.
	recordOverhead = 80
	// minGarbage is too little to be worth a compaction.
	minGarbage = 8 << 10
)

// Mutable is the bucket that takes new records, in memory.
type Mutable struct {
	FirstSlot uint64 // lower slots have been sealed
	Held      int64

	records   []record.Record // by slot; one that counts no longer has no body
	shared    sharing         // of records
	topLedger uint64
	heldBytes int64
	deadBytes int64 // bodies share slabs, so only a compaction frees these

	// The indexes hold positions in records, dead ones too.
	byKey    map[uint64]int32 // the latest record with a key of that hash
	sameKey  map[int32]int32  // the one before it
	risingID []int32          // records whose id was the highest so far
	otherID  map[record.ID][]int32
}

// Bytes is roughly the memory that a seal would free.
func (m *Mutable) Bytes() int64 {
	return m.heldBytes + m.deadBytes + int64(cap(m.records)-len(m.records))*recordOverhead
}

// Get returns a held record. Its body stays valid for ever.
func (m *Mutable) Get(slot uint64) (record.Record, bool) {
	if i := m.search(slot); i < len(m.records) && m.records[i].Slot == slot && m.records[i].Body != nil {
		return m.records[i], true
	}
	return record.Record{}, false
}

// From yields the held records from a slot on. The pointers are valid until the next Apply.
func (m *Mutable) From(slot uint64) iter.Seq[*record.Record] {
	return func(yield func(*record.Record) bool) {
		for i := m.search(slot); i < len(m.records); i++ {
			if r := &m.records[i]; r.Body != nil && !yield(r) {
				return
			}
		}
	}
}

// WithKey appends the held records that have a key.
func (m *Mutable) WithKey(dst []record.Record, key []byte) []record.Record {
	i, ok := m.byKey[record.HashKey(key)]
	for ; ok; i, ok = m.sameKey[i] {
		if r := &m.records[i]; r.Body != nil && bytes.Equal(r.Body.Key(), key) {
			dst = append(dst, *r)
		}
	}
	return dst
}

// WithID appends the held records that have an id.
func (m *Mutable) WithID(dst []record.Record, id record.ID) []record.Record {
	at := m.otherID[id]
	if n, ok := sort.Find(len(m.risingID), func(n int) int { return id.Compare(m.records[m.risingID[n]].ID) }); ok {
		at = append([]int32{m.risingID[n]}, at...)
	}
	for _, i := range at {
		if m.records[i].Body != nil {
			dst = append(dst, m.records[i])
		}
	}
	return dst
}

// search returns the position of the first record at or after a slot.
func (m *Mutable) search(slot uint64) int {
	n := len(m.records)
	if n == 0 || slot > m.records[n-1].Slot {
		return n
	}
	// Slots are dense since the last compaction.
	if back := m.records[n-1].Slot - slot; back < uint64(n) && m.records[n-1-int(back)].Slot == slot {
		return n - 1 - int(back)
	}
	return sort.Search(n, func(i int) bool { return m.records[i].Slot >= slot })
}

func (m *Mutable) add(r record.Record) {
	i := int32(len(m.records))
	m.records = append(m.records, r)
	m.Held++
	m.heldBytes += weight(r.Body)
	m.topLedger = max(m.topLedger, r.ID.Ledger)
	m.indexID(i, r.ID)
	if key := r.Body.Key(); len(key) > 0 {
		m.indexKey(i, record.HashKey(key))
	}
}

func weight(body record.Body) int64 { return int64(len(body)) + recordOverhead }

func (m *Mutable) indexID(i int32, id record.ID) {
	if n := len(m.risingID); n == 0 || m.records[m.risingID[n-1]].ID.Compare(id) < 0 {
		m.risingID = append(m.risingID, i)
		return
	}
	if m.otherID == nil {
		m.otherID = map[record.ID][]int32{}
	}
	live := m.otherID[id][:0]
	for _, j := range m.otherID[id] {
		if m.records[j].Body != nil {
			live = append(live, j)
		}
	}
	m.otherID[id] = append(live, i)
}

func (m *Mutable) indexKey(i int32, hash uint64) {
	if m.byKey == nil {
		m.byKey, m.sameKey = map[uint64]int32{}, map[int32]int32{}
	}
	if before, ok := m.byKey[hash]; ok {
		m.sameKey[i] = before
		// A key that is used again and again must not grow a chain of dead records.
		if before, ok = m.unlinkDead(i); ok {
			m.unlinkDead(before)
		}
	}
	m.byKey[hash] = i
}

// unlinkDead links record i to the next held one with its key, and returns that.
func (m *Mutable) unlinkDead(i int32) (int32, bool) {
	j, ok := m.sameKey[i]
	for ok && m.records[j].Body == nil {
		j, ok = m.sameKey[j]
	}
	if delete(m.sameKey, i); ok {
		m.sameKey[i] = j
	}
	return j, ok
}

// share returns the records as they are now, without their indexes.
func (m *Mutable) share() Mutable {
	m.shared.set()
	return Mutable{FirstSlot: m.FirstSlot, Held: m.Held, records: m.records, topLedger: m.topLedger, heldBytes: m.heldBytes}
}

// own comes before any change to records but an append.
func (m *Mutable) own() {
	if m.shared.clear() {
		m.records = append(make([]record.Record, 0, cap(m.records)), m.records...)
	}
}

func (m *Mutable) remove(slot uint64) {
	m.own()
	r := &m.records[m.search(slot)]
	m.Held--
	m.heldBytes -= weight(r.Body)
	m.deadBytes += weight(r.Body)
	r.Body = nil
	m.tidy()
}

// tidy copies the held records to new memory once most of the old is dead. No command can tell.
func (m *Mutable) tidy() {
	if m.Held > 0 && m.deadBytes <= max(m.heldBytes, minGarbage) {
		return
	}
	fresh := Mutable{FirstSlot: m.FirstSlot, topLedger: m.topLedger, records: make([]record.Record, 0, m.Held)}
	slab := make([]byte, 0, m.heldBytes-m.Held*recordOverhead)
	for r := range m.From(0) {
		moved := *r
		slab = append(slab, r.Body...)
		moved.Body = slab[len(slab)-len(r.Body) : len(slab) : len(slab)]
		fresh.add(moved)
	}
	*m = fresh
}

// take empties the bucket and returns its held records.
func (m *Mutable) take(nextSlot uint64) []record.Record {
	m.own()
	held := m.records
	if int(m.Held) < len(held) {
		held = held[:0]
		for r := range m.From(0) {
			held = append(held, *r)
		}
	}
	*m = Mutable{FirstSlot: nextSlot}
	return held
}

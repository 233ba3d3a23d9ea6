package ledger

import (
	"cmp"
	"iter"
	"runtime"
	"slices"
	"sort"
	"sync"

	"github.com/morrow/morrow/internal/core/record"
)

// touchBatch is how many scattered places are loaded ahead of their use.
const touchBatch = 64

// Sealed is a sealed bucket in memory. It writes the bucket's ledger, and is its
// View until then. Each of its orders is sorted once, by whoever needs it first.
type Sealed struct {
	plan                      record.Plan
	byDue, byID, byKey, byTag func() []ranked
}

// Seal takes a plan with Records. It does no work yet.
func Seal(plan record.Plan) *Sealed {
	s := &Sealed{plan: plan}
	// The sorts are stable and the records come in order of slot, which breaks ties.
	s.byDue, s.byID, s.byKey = sync.OnceValue(s.sortByDue), sync.OnceValue(s.sortByID), sync.OnceValue(s.sortByKey)
	s.byTag = sync.OnceValue(s.sortByTag)
	return s
}

func (s *Sealed) record(it ranked) *record.Record { return &s.plan.Records[it.index] }

func (s *Sealed) sortByDue() []ranked {
	items := make([]ranked, len(s.plan.Records))
	for i := range items {
		items[i] = ranked{uint64(s.plan.Records[i].Due), uint32(i)}
	}
	return sortByRank(items)
}

func (s *Sealed) sortByID() []ranked {
	records := s.plan.Records
	items, sorted := make([]ranked, len(records)), true
	for i := range items {
		items[i] = ranked{uint64(records[i].ID.Entry), uint32(i)}
		sorted = sorted && (i == 0 || !idKey(records[i].ID).less(idKey(records[i-1].ID)))
	}
	if sorted {
		return items
	}
	items = sortByRank(items)
	for i, it := range items {
		items[i].rank = s.record(it).ID.Ledger
	}
	return sortByRank(items)
}

func (s *Sealed) sortByKey() []ranked {
	var items []ranked
	for i := range s.plan.Records {
		if k := s.plan.Records[i].Body.Key(); len(k) > 0 {
			if items == nil {
				items = make([]ranked, 0, len(s.plan.Records)-i)
			}
			items = append(items, ranked{record.HashKey(k), uint32(i)})
		} else if body := s.plan.Records[i].Body; body.HasExtras() {
			for slot := range record.Slots(body.Extras().GetOutcomes()) {
				items = append(items, ranked{record.HashSlot(slot), uint32(i)})
			}
		}
	}
	return sortByRank(items)
}

// visit yields each item's rank and record. Sorted, they lie all over memory, so
// it first touches a batch in tight loops, where the cache misses overlap.
func (s *Sealed) visit(items []ranked, bodies bool) iter.Seq2[uint64, *record.Record] {
	return func(yield func(uint64, *record.Record) bool) {
		for batch := range slices.Chunk(items, touchBatch) {
			touched := 0
			for _, it := range batch {
				r := s.record(it)
				touched += int(r.Due) + len(r.Body)
			}
			for i := 0; bodies && i < len(batch); i++ {
				if b := s.record(batch[i]).Body; len(b) > 0 {
					touched += int(b[0] + b[len(b)/2] + b[len(b)-1])
				}
			}
			runtime.KeepAlive(touched)
			for _, it := range batch {
				if !yield(it.rank, s.record(it)) {
					return
				}
			}
		}
	}
}

// Write writes the ledger and returns its size.
func (s *Sealed) Write(to Destination) (int64, error) {
	out := &output{to: to, bucket: s.plan.Bucket}
	return write(out, s.plan.Cut, content{
		sizeHint: 256 * (1 + len(s.plan.Records)),
		records: func(w *segmentWriter) {
			for _, r := range s.visit(s.byDue(), true) {
				if w.admit(r.Position, r.Size()); out.err != nil {
					return
				}
				out.buf, out.extras = r.Append(out.buf), out.extras || r.Body.HasExtras()
			}
		},
		ids: func(yield func(row) bool) {
			for _, it := range s.byID() {
				if r := s.record(it); !yield(row{idKey(r.ID), r.Position}) {
					return
				}
			}
		},
		keys: s.keyRows,
	})
}

// keyRows yields the key table: the rows of keys and of tags, in one order.
func (s *Sealed) keyRows(yield func(row) bool) {
	tags := s.byTag()
	nextTag := func() bool {
		at := s.record(tags[0]).Position
		hash := tags[0].rank
		tags = tags[1:]
		return yield(row{tagKey(hash, at.Due), at})
	}
	for hash, r := range s.visit(s.byKey(), false) {
		for len(tags) > 0 && tags[0].rank < hash {
			if !nextTag() {
				return
			}
		}
		if !yield(row{key{high: hash}, r.Position}) {
			return
		}
	}
	for len(tags) > 0 && nextTag() {
	}
}

// Read implements View. Short runs of records take the place of segments.
func (s *Sealed) Read(q Query) (records []byte, next record.Position, err error) {
	const runLength = 256
	rest := s.byDue()
	rest = rest[sort.Search(len(rest), func(i int) bool { return !s.record(rest[i]).Less(q.From) }):]
	due := sort.Search(len(rest), func(i int) bool { return s.record(rest[i]).Due > q.Until })
	var slots []uint64
	i := 0
	room := func() bool { return len(records) == 0 || len(records) < q.MaxBytes }
	for i < min(due, maxSkipped) && room() {
		end := min(i+runLength, due)
		if q.Counts != nil {
			slots = slots[:0]
			for _, it := range rest[i:end] {
				slots = append(slots, s.record(it).Slot)
			}
			if !q.Counts(slots) {
				i = end
			}
		}
		for ; i < end && room(); i++ {
			records = s.record(rest[i]).Append(records)
		}
	}
	if i == len(rest) {
		return records, record.End, nil
	}
	return records, s.record(rest[i]).Position, nil
}

// Fill implements View.
func (s *Sealed) Fill(b *Batch) error {
	records := s.plan.Records
	return b.fill(func(at record.Position) (record.Record, error) {
		i := sort.Search(len(records), func(i int) bool { return records[i].Slot >= at.Slot })
		if i == len(records) || records[i].Position != at {
			return record.Record{}, nil
		}
		return records[i], nil
	})
}

// FindKeys implements View.
func (s *Sealed) FindKeys(hashes []uint64) ([]Match, error) {
	return findAll(s, s.byKey(), hashes, func(it ranked, hash uint64) int { return cmp.Compare(it.rank, hash) }), nil
}

// FindIDs implements View.
func (s *Sealed) FindIDs(ids []record.ID) ([]Match, error) {
	return findAll(s, s.byID(), ids, func(it ranked, id record.ID) int { return s.record(it).ID.Compare(id) }), nil
}

func findAll[T uint64 | record.ID](s *Sealed, items []ranked, wanted []T, compare func(ranked, T) int) (matches []Match) {
	for index, want := range wanted {
		i, _ := slices.BinarySearchFunc(items, want, compare)
		for ; i < len(items) && compare(items[i], want) == 0; i++ {
			matches = append(matches, Match{index, s.record(items[i]).Position})
		}
	}
	return matches
}

// Walk implements View, with the segments that the file will have.
func (s *Sealed) Walk(from, to record.Position, visit func(*Segment) error) error {
	var (
		current segment
		slots   []uint64
		outline []Entry
	)
	shown := Segment{Slots: func() ([]uint64, error) { return slots, nil }, Outline: func() ([]Entry, error) { return outline, nil }}
	show := func() error {
		if current.records == 0 || current.first.Less(from) || !current.first.Less(to) {
			return nil
		}
		shown.Span = current.span()
		return visit(&shown)
	}
	for _, r := range s.visit(s.byDue(), false) {
		size := r.Size()
		if current.records > 0 && !current.takes(s.plan.Cut, r.Due, size) {
			if err := show(); err != nil {
				return err
			}
			current, slots, outline = segment{}, slots[:0], outline[:0]
		}
		current.add(r.Position, size)
		slots, outline = append(slots, r.Slot), append(outline, Entry{r.Due, size})
	}
	return show()
}

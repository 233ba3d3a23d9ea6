package state

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
)

func slotSetOf(t *testing.T, slots *roaring64.Bitmap) (set slotSet) {
	encoded, _ := slots.ToBytes()
	if err := (wholeSetReader{}).slots(&set, encoded); err != nil {
		t.Fatal(err)
	}
	return set
}

func TestSlotSetsMatchRoaringAndKeepWhatTheyShared(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	slot := func() uint64 { // about the edges of pages and of 32 bits, and over more pages than one stage joins
		return []uint64{1 << 16, 1 << 32, 3 << 32, random.Uint64N(600)<<16 + 3000}[random.IntN(4)] - 3000 + random.Uint64N(6000)
	}
	var set slotSet
	var readers sync.WaitGroup
	want := roaring64.New()
	for range 20 {
		for range 5000 {
			if s := slot(); random.IntN(3) == 0 {
				if set.remove(s) != want.CheckedRemove(s) {
					t.Fatalf("removing %d", s)
				}
			} else if want.CheckedAdd(s) {
				set.add(s)
			}
		}
		a, b, span := slot(), slot(), roaring64.New()
		span.AddRange(min(a, b), max(a, b)+1)
		if !set.within(min(a, b), max(a, b)).Equals(roaring64.And(want, span)) {
			t.Fatalf("the slots between %d and %d differ", a, b)
		}
		for range 100 {
			first := slot()
			last := first + random.Uint64N(2000)
			if set.hasWithin(first, last) != (want.Rank(last) > want.Rank(first-1)) {
				t.Fatalf("looking from %d to %d", first, last)
			}
		}
		shared, size := set.share(), int64(want.GetCardinality())
		encoded, _ := want.ToBytes()
		readers.Go(func() {
			if !bytes.Equal(wholeSets{}.slots(&shared), encoded) || shared.size != size {
				t.Error("a shared set is not what Roaring would have written then")
			}
		})
		if random.IntN(4) == 0 {
			set = slotSetOf(t, want)
		}
	}
	readers.Wait()
}

func TestIDsAreFoundAcrossPagesUpToTheLastEntry(t *testing.T) {
	var written, topic Topic
	for _, entry := range []uint32{0, 65_535, 65_536, math.MaxUint32} {
		written.waitingIDs.add(record.ID{Ledger: 7, Entry: entry})
		written.waitingIDs.add(record.ID{Ledger: 8, Entry: entry - 1})
	}
	if err := (wholeSetReader{}).ids(&topic.waitingIDs, wholeSets{}.ids(&written.waitingIDs)); err != nil {
		t.Fatal(err)
	}
	if wide, narrow := topic.HeldEntries(7, 1, math.MaxUint32), topic.HeldEntries(7, 0, 65_535); wide.String() != "{65535,65536,4294967295}" || narrow.String() != "{0,65535}" {
		t.Errorf("found %v and %v", wide, narrow)
	}
}

func TestASnapshotAndTheNextWriteCopyLittleOfALargeState(t *testing.T) {
	s := New()
	topic := s.createTopic("shop/eu/orders", settings.DefaultTopic())
	sub := &Subscription{}
	topic.Subscriptions = append(topic.Subscriptions, sub)
	for page := range uint64(1000) { // 8 MB of bitmaps
		for i := range uint64(4100) {
			topic.waiting.add(page<<16 + 2*i)
		}
	}
	for slot := range uint64(200_000) {
		sub.leases.put(slot, Lease{})
		sub.lanes.join(slot+1, record.Position{Slot: slot})
		topic.Mutable.add(record.Record{Position: record.Position{Slot: slot}, ID: record.ID{Entry: uint32(slot)}, Body: new(record.Content).Append(nil)})
	}

	copied := allocatedBy(func() {
		s.Snapshot()
		topic.waiting.remove(2)
		sub.leases.remove(2)
		sub.lanes.leave(2)
	})
	if copied > 1<<20 {
		t.Errorf("they allocated %d bytes", copied)
	}
}

func TestASetsHashFollowsItsMembersAndNotItsLayout(t *testing.T) {
	hashes := map[string]bool{}
	for _, first := range []uint64{5 << 16, 6 << 16, 1<<32 + 5<<16} {
		for _, count := range []uint64{1, 100, 4095, 4096, 4097, 65_535, 65_536} {
			var added, thinned slotSet
			for i := range uint64(1 << 16) {
				if thinned.add(first + i); i < count {
					added.add(first + i)
				}
			}
			for i := count; i < 1<<16; i++ {
				thinned.remove(first + i)
			}
			runs := roaring64.New()
			runs.AddRange(first, first+count)
			restored := slotSetOf(t, runs)
			if count == 100 && bytes.Equal(wholeSets{}.slots(&added), wholeSets{}.slots(&restored)) {
				t.Fatal("the sets are laid out alike, so this shows nothing")
			}
			h := &hashedSets{}
			hash := h.slots(&added)
			if !bytes.Equal(hash, h.slots(&thinned)) || !bytes.Equal(hash, h.slots(&restored)) {
				t.Errorf("%d slots from %d have several hashes", count, first)
			}
			added.remove(first)
			added.add(first + 1<<16 - 1 + count/(1<<16))
			if hashes[string(hash)] || bytes.Equal(hash, h.slots(&added)) {
				t.Errorf("%d slots from %d have the hash of another set", count, first)
			}
			hashes[string(hash)] = true
		}
	}
}

// BenchmarkABillionWaiting gives the cost on the apply goroutine, and the cost beside it.
func BenchmarkABillionWaiting(b *testing.B) {
	s := New()
	topic := s.createTopic("shop/eu/orders", settings.DefaultTopic())
	for low := range uint32(1<<16 - 1) {
		topic.waiting.bits.add(0, low+1)
	}
	full := topic.waiting.bits.get(bitPage{})
	for block := range uint32(1_000_000_000 >> 16) {
		topic.waiting.bits.addBitmap(0, roaring.AddOffset(full, (block+1)<<16))
	}
	b.Run("snapshot and write", func(b *testing.B) {
		for b.Loop() {
			s.Snapshot()
			topic.waiting.add(1)
		}
	})
	b.Run("digest", func(b *testing.B) {
		for b.Loop() {
			s.Snapshot().Digest()
		}
	})
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			_ = s.Snapshot().Encode(io.Discard)
		}
	})
}

func TestLargeSetsAreWrittenAndReadWithoutACopy(t *testing.T) {
	s := New()
	s.format = format.V2
	topic := s.createTopic("shop/eu/orders", settings.DefaultTopic())
	for page := range uint64(500) { // 8 MB of bitmaps, some past 32 bits
		for i := range uint64(4100) {
			topic.waiting.add(page<<24 + 2*i)
			topic.waitingIDs.add(record.ID{Ledger: page / 2, Entry: uint32(page<<16 + 3*i)})
		}
	}
	var (
		image    bytes.Buffer
		restored *State
		err      error
	)
	image.Grow(9 << 20)
	if n := allocatedBy(func() { err = s.Snapshot().Encode(&image) }); err != nil || n > 1<<20 {
		t.Fatalf("writing allocated %d bytes: %v", n, err)
	}
	if _, err := Restore(bytes.NewReader(image.Bytes()[:image.Len()/2])); err == nil {
		t.Error("half of the sets were read without an error")
	}
	if n := allocatedBy(func() { restored, err = Restore(&image) }); err != nil || n > 10<<20 {
		t.Fatalf("reading allocated %d bytes: %v", n, err)
	}
	if restored.Snapshot().Digest() != s.Snapshot().Digest() || restored.Topic(topic.Name).Waiting() != topic.Waiting() {
		t.Error("the sets came back changed")
	}
}

func allocatedBy(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

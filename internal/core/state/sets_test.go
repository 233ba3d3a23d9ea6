package state

import (
	"bytes"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
)

func slotSetOf(t *testing.T, slots *roaring64.Bitmap) (set slotSet) {
	encoded, _ := slots.ToBytes()
	if err := set.restore(encoded); err != nil {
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
	if err := topic.waitingIDs.restore(wholeSets{}.ids(&written.waitingIDs)); err != nil {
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

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	s.Snapshot()
	topic.waiting.remove(2)
	sub.leases.remove(2)
	sub.lanes.leave(2)
	runtime.ReadMemStats(&after)
	if copied := after.TotalAlloc - before.TotalAlloc; copied > 1<<20 {
		t.Errorf("they allocated %d bytes", copied)
	}
}

package ledger

import (
	"fmt"
	"math"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/record"
)

const bucketSize = 50_000

// orders makes records of 100-byte payloads, with dense slots and ids.
func orders(n int, firstSlot uint64, spread int64, keyed bool) []record.Record {
	rng, records := newRand(firstSlot), make([]record.Record, n)
	for i := range records {
		slot, c := firstSlot+uint64(i), record.Content{Payload: make([]byte, 100)}
		if keyed {
			c.Key = fmt.Sprint("order-", slot)
		}
		records[i] = record.Record{
			Position: record.Position{Due: 1_800_000_000_000 + rng.Int64N(spread), Slot: slot},
			Origin:   slot, ID: record.ID{Ledger: slot / bucketSize, Entry: uint32(slot % bucketSize)}, Body: c.Append(nil),
		}
	}
	return records
}

func randomHashes(n int) []uint64 {
	rng, hashes := newRand(99), make([]uint64, n)
	for i := range hashes {
		hashes[i] = rng.Uint64()
	}
	return hashes
}

func orderPlan(bucket uint64, keyed bool) record.Plan {
	return record.Plan{Bucket: bucket, Cut: defaultCut, Records: orders(bucketSize, bucket*bucketSize, 30*day, keyed)}
}

func orderBuckets(b *testing.B, n uint64, keyed bool) (readers []*Reader) {
	for bucket := range n {
		readers = append(readers, mustOpen(b, sealFile(b, orderPlan(bucket, keyed)), bucket))
	}
	return readers
}

func reportEach(b *testing.B, n int, unit string) {
	b.ReportAllocs()
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/"+unit)
}

func withAndWithoutKeys(b *testing.B, run func(b *testing.B, keyed bool)) {
	b.Run("plain", func(b *testing.B) { run(b, false) })
	b.Run("keyed", func(b *testing.B) { run(b, true) })
}

func BenchmarkSeal(b *testing.B) {
	withAndWithoutKeys(b, func(b *testing.B, keyed bool) {
		plan := orderPlan(1, keyed)
		f := sealFile(b, plan)
		for b.Loop() {
			f.b = f.b[:0]
			_, err := Seal(plan).Write(f)
			must(b, err)
		}
		reportEach(b, bucketSize, "record")
		b.ReportMetric(float64(len(f.b))/bucketSize, "B/record")
	})
}

func BenchmarkMerge(b *testing.B) {
	const inputs = 8
	withAndWithoutKeys(b, func(b *testing.B, keyed bool) {
		readers, plan := orderBuckets(b, inputs, keyed), record.Plan{Bucket: inputs, Cut: defaultCut, Keep: roaring64.New()}
		plan.Keep.AddRange(0, inputs*bucketSize)
		f := &memoryFile{b: make([]byte, 0, inputs*readers[0].Size())}
		merge := func() {
			f.b = f.b[:0]
			_, err := Merge(f, plan, readers, nil)
			must(b, err)
		}
		merge()
		for b.Loop() {
			merge()
		}
		reportEach(b, inputs*bucketSize, "record")
	})
}

func BenchmarkRead(b *testing.B) {
	r := orderBuckets(b, 1, false)[0]
	for b.Loop() {
		q := Query{Until: math.MaxInt64, MaxBytes: 256 << 10, Counts: func([]uint64) bool { return true }}
		for q.From != record.End {
			var err error
			_, q.From, err = r.Read(q)
			must(b, err)
		}
	}
	reportEach(b, bucketSize, "record")
}

func BenchmarkWalk(b *testing.B) {
	r := orderBuckets(b, 1, false)[0]
	for b.Loop() {
		err := r.Walk(record.Position{}, record.End, func(*Segment) error { return nil })
		must(b, err)
	}
	reportEach(b, r.Segments(), "segment")
}

func BenchmarkProbeAbsentKeys(b *testing.B) {
	const buckets, batch = 16, 500
	readers, hashes := orderBuckets(b, buckets, true), randomHashes(100*batch)
	for i := 0; b.Loop(); i++ {
		for _, r := range readers {
			if _, err := r.FindKeys(hashes[i%100*batch:][:batch]); err != nil {
				b.Fatal(err)
			}
		}
	}
	reportEach(b, buckets*batch, "probe")
}

package ledger

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/record"
)

var cuts = []record.Cut{defaultCut, {TimeStep: 1, MaxRecords: -1}, {TimeStep: day, MaxRecords: 1}, {TimeStep: day, MaxRecords: 7}, {TimeStep: math.MaxInt64, MaxRecords: -1}}

func naiveSpans(sorted []record.Record, cut record.Cut) (spans []Span) {
	size := 0
	for _, r := range sorted {
		n := len(spans) - 1
		if n < 0 || r.Due-spans[n].First.Due >= cut.TimeStep || spans[n].Records == cut.MaxRecords || size+r.Size() > 256<<10 {
			spans, size, n = append(spans, Span{First: r.Position}), 0, n+1
		}
		spans[n].LastDue = r.Due
		spans[n].Records++
		spans[n].Bytes += r.Size()
		size += r.Size()
	}
	return spans
}

func TestALedgerAndItsStandInHoldWhatWasSealed(t *testing.T) {
	for i, cut := range cuts {
		for j, n := range []int{0, 1, 64, 128, 129, 1500} {
			spread := []int64{1, 50, 30 * day}[(i+j)%3]
			t.Run(fmt.Sprint(cut, n, spread), func(t *testing.T) { checkSeal(t, n, spread, cut) })
		}
	}
	t.Run("cut by bytes", func(t *testing.T) { checkSeal(t, 6000, 50, record.Cut{TimeStep: day, MaxRecords: -1}) })
	t.Run("trees of three levels", func(t *testing.T) { checkSeal(t, fanOut*rowsPerBlock+1, day, record.Cut{TimeStep: day, MaxRecords: 2}) })
}

func checkSeal(t *testing.T, n int, spread int64, cut record.Cut) {
	rng := newRand(uint64(n))
	plan := record.Plan{Bucket: 9, Cut: cut, Records: mixed(rng, n, 1<<40, spread)}
	f := sealFile(t, plan)
	must(t, Verify(bytes.NewReader(f.b), 9))
	r, want := mustOpen(t, f, 9), naiveSpans(inOrder(plan.Records), cut)
	if r.Segments() != len(want) || r.Size() != int64(len(f.b)) {
		t.Errorf("%d segments in %d bytes, want %d in %d", r.Segments(), r.Size(), len(want), len(f.b))
	}
	for _, v := range []View{r, Seal(plan)} {
		checkView(t, rng, v, plan.Records, mixed(rng, 1+n/3, 1<<40, spread))
		checkWalk(t, v, inOrder(plan.Records), want)
	}
}

func TestAMergeGivesTheBytesOfSealingWhatItKeeps(t *testing.T) {
	for seed := range uint64(15) {
		rng := newRand(seed)
		spread, stride := []int64{1, 50, 30 * day}[seed%3], []uint64{2000, 1 << 33}[seed%2]
		plan := record.Plan{Bucket: 100, Cut: cuts[seed%5], Keep: roaring64.New()}
		var (
			all, kept []record.Record
			readers   []*Reader
			views     []View
		)
		for bucket := range 1 + seed%6 {
			in := record.Plan{Bucket: bucket, Cut: cuts[rng.IntN(5)], Records: mixed(rng, rng.IntN(600), bucket*stride, spread)}
			share := rng.IntN(4)
			for _, r := range in.Records {
				if all = append(all, r); rng.IntN(3) < share {
					kept = append(kept, r)
					plan.Keep.Add(r.Slot)
				}
			}
			plan.Inputs = append(plan.Inputs, bucket)
			readers = append(readers, mustOpen(t, sealFile(t, in), bucket))
			views = append(views, []View{readers[bucket], Seal(in)}[rng.IntN(2)])
		}
		var merged memoryFile
		_, err := Merge(&merged, plan, readers, nil)
		must(t, err)
		if !bytes.Equal(merged.b, sealFile(t, record.Plan{Bucket: 100, Cut: plan.Cut, Records: kept}).b) {
			t.Fatalf("seed %d: the bytes differ", seed)
		}
		standIn := &Merging{plan, views}
		checkView(t, rng, standIn, kept, all)

		outer := record.Plan{Bucket: 101, Inputs: []uint64{100}, Keep: roaring64.New()}
		kept = slices.DeleteFunc(kept, func(r record.Record) bool { return r.Slot%3 == 0 })
		for _, r := range kept {
			outer.Keep.Add(r.Slot)
		}
		checkView(t, rng, &Merging{outer, []View{standIn}}, kept, all)
	}
}

// Replicas of different builds exchange ledgers, so a change here needs a new Version.
func TestTheBytesOfVersionOneNeverChange(t *testing.T) {
	f := sealFile(t, record.Plan{Bucket: 3, Cut: defaultCut, Records: mixed(newRand(1), 2000, 0, day)})
	if got := fmt.Sprintf("%x", sha256.Sum256(f.b)); got != "22c1dd21ca471c8108f8034324b3fd4024e2f134106214afe570e604524da78c" {
		t.Errorf("the digest is %s", got)
	}
}

func TestTheLargestRecordGetsASegmentAloneAndSurvivesAMerge(t *testing.T) {
	records := mixed(newRand(2), 3, 0, 1)
	records[1].Body = (&record.Content{Key: "large", Payload: bytes.Repeat([]byte("morrow"), 5<<20/6+1)}).Append(nil)
	plan := record.Plan{Bucket: 2, Cut: defaultCut, Inputs: []uint64{1}, Keep: roaring64.New()}
	plan.Keep.AddRange(0, 10)
	var merged memoryFile
	_, err := Merge(&merged, plan, []*Reader{mustOpen(t, sealFile(t, record.Plan{Bucket: 1, Cut: defaultCut, Records: records}), 1)}, nil)
	must(t, err)
	must(t, Verify(bytes.NewReader(merged.b), 2))
	r := mustOpen(t, &merged, 2)
	if r.Segments() != 3 {
		t.Errorf("%d segments, want 3", r.Segments())
	}
	must(t, checkDrain(t, r, records, Query{Until: math.MaxInt64, MaxBytes: 1000}, 1))
	must(t, checkLookups(t, r, records, records))
}

func TestReadsLoadOnlyWhatTheyMust(t *testing.T) {
	records := orders(5000, 0, 3*day, false)
	first := inOrder(records)[0].Position
	f := sealFile(t, record.Plan{Bucket: 1, Cut: defaultCut, Records: records})
	r := mustOpen(t, f, 1)
	expect := func(what string, reads int) {
		t.Helper()
		if f.reads != reads {
			t.Errorf("%s took %d reads, want %d", what, f.reads, reads)
		}
		f.reads = 0
	}
	if expect("opening", 1); f.bytes != frontSize {
		t.Errorf("opening read %d bytes", f.bytes)
	}
	_, err := r.FindIDs([]record.ID{{Ledger: 1 << 40}})
	must(t, err)
	expect("an id of another ledger", 0)

	must(t, r.Walk(record.Position{}, record.End, func(*Segment) error { return nil }))
	pages := (r.Segments() + segmentsPerPage - 1) / segmentsPerPage
	expect("the spans", 1+pages)

	piece, next, err := r.Read(Query{Until: first.Due - 1, MaxBytes: 1 << 20})
	if expect("a read before the first due time", 0); err != nil || len(piece) > 0 || next != first {
		t.Errorf("got %d bytes and %v, want none and %v: %v", len(piece), next, first, err)
	}
	piece, next, err = r.Read(Query{Until: math.MaxInt64, MaxBytes: 1 << 20, Counts: func([]uint64) bool { return false }})
	if expect("skipping everything", pages); err != nil || len(piece) > 0 || next != record.End {
		t.Errorf("got %d bytes and %v, want none and the end: %v", len(piece), next, err)
	}
	cached := r.cache.Bytes()
	_, _, err = r.Read(Query{Until: math.MaxInt64, MaxBytes: 1 << 20})
	if expect("reading everything", pages); err != nil || r.cache.Bytes() != cached {
		t.Errorf("the cache grew by %d bytes: %v", r.cache.Bytes()-cached, err)
	}
}

func TestSkippingALongDeadStretchTakesSeveralReads(t *testing.T) {
	records := make([]record.Record, maxSkipped+10_000)
	for i := range records {
		records[i].Slot, records[i].Origin = uint64(i), uint64(i)
	}
	plan := record.Plan{Bucket: 1, Cut: defaultCut, Records: records}
	for _, v := range []View{mustOpen(t, sealFile(t, plan), 1), Seal(plan)} {
		piece, next, err := v.Read(Query{MaxBytes: 1000, Counts: func([]uint64) bool { return false }})
		if err != nil || len(piece) > 0 || next.Slot < maxSkipped || next == record.End {
			t.Errorf("%T gave %d bytes up to %v: %v", v, len(piece), next, err)
		}
	}
}

func TestTheKeyFilterIsSmallAndRarelyWrong(t *testing.T) {
	const keys, probes = 20_000, 200_000
	r := mustOpen(t, sealFile(t, record.Plan{Bucket: 1, Cut: defaultCut, Records: orders(keys, 0, day, true)}), 1)
	likely, err := r.probe(nil, randomHashes(probes))
	must(t, err)
	size := r.root.size() - r.root.filterAt()
	t.Logf("%d bytes for %d keys; %d of %d absent keys pass", size, keys, len(likely), probes)
	if size > keys*25/10 || len(likely) > probes/1000 {
		t.Error("want under 2.5 bytes a key and 0.1% passing")
	}
}

func TestAFewOldIdsDoNotWidenABucketsRange(t *testing.T) {
	var s ledgerSet
	added := []uint64{0, 5, 1000, 1002, 1004, 1006, 1008, 1010, 1012, 1014, 1015, 90_000}
	for _, n := range added {
		s.add(n)
	}
	for _, n := range append(added, 500, 50_000, 90_001) {
		if want := slices.Contains(added, n); s.mayHold(n) != want {
			t.Errorf("mayHold(%d) is not %v", n, want)
		}
	}
}

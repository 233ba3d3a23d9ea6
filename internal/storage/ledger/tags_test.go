package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// someTags has a common one, a rare one, one that is spelt like a key, and one that no record has.
var someTags = []string{"common", "rare", "key-1", "absent"}

func withTags(rng *rand.Rand, records []record.Record) []record.Record {
	for i := range records {
		var tags []string
		for j, oneIn := range []int{2, 40, 5} {
			if rng.IntN(oneIn) == 0 {
				tags = append(tags, someTags[j])
			}
		}
		if tags != nil {
			records[i].Body = records[i].Body.WithExtras(&logv1.Extras{Tags: tags})
		}
	}
	return records
}

// checkTag pages through a tag from a position on. It returns a read's error, and fails t on a wrong answer.
func checkTag(t *testing.T, v View, sorted []record.Record, tag string, from record.Position, most int) error {
	t.Helper()
	var got, want []record.Position
	for _, r := range sorted {
		if !r.Less(from) && r.Body.HasTag(tag) {
			want = append(want, r.Position)
		}
	}
	for from != record.End {
		at, next, err := v.FindTag(record.HashTag(tag), from, most)
		if err != nil {
			return err
		}
		if _, merging := v.(*Merging); !from.Less(next) || len(at) > most && !merging {
			t.Fatalf("%T gave %d of %q from %v to %v, for a page of %d", v, len(at), tag, from, next, most)
		}
		got, from = append(got, at...), next
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%T found %d with %q, which are not the %d wanted", v, len(got), tag, len(want))
	}
	return nil
}

func checkTags(t *testing.T, rng *rand.Rand, v View, held []record.Record) {
	t.Helper()
	sorted := inOrder(held)
	for _, tag := range someTags {
		must(t, checkTag(t, v, sorted, tag, record.Position{}, 100))
		must(t, checkTag(t, v, sorted, tag, sorted[rng.IntN(len(sorted))].Position, 3))
	}
}

func TestALedgerAndItsStandInListATagInDueOrderAndApartFromKeys(t *testing.T) {
	for _, spread := range []int64{1, 50, 30 * day} {
		t.Run(fmt.Sprint(spread), func(t *testing.T) {
			rng := newRand(uint64(spread))
			plan := record.Plan{Bucket: 9, Cut: defaultCut, Records: withTags(rng, mixed(rng, 900, 0, spread))}
			f := sealFile(t, plan)
			must(t, Verify(bytes.NewReader(f.b), 9))
			for _, v := range []View{mustOpen(t, f, 9), Seal(plan)} {
				checkTags(t, rng, v, plan.Records)
				checkView(t, rng, v, plan.Records, nil)
				if found, err := v.FindKeys([]uint64{record.HashTag("common")}); err != nil || len(found) > 0 {
					t.Errorf("%T takes %d tags for keys: %v", v, len(found), err)
				}
			}
		})
	}
}

func TestAMergeOfBothVersionsKeepsTagsAndHasVersionTwoOnlyWhileItNeedsIt(t *testing.T) {
	rng := newRand(3)
	inputs := [][]record.Record{withTags(rng, mixed(rng, 300, 0, 50)), mixed(rng, 300, 1000, 50), withTags(rng, mixed(rng, 300, 2000, 50))}
	var (
		readers []*Reader
		views   []View
	)
	for i, records := range inputs {
		plan := record.Plan{Bucket: uint64(i), Cut: defaultCut, Records: records}
		r := mustOpen(t, sealFile(t, plan), plan.Bucket)
		if want := []uint32{2, 1, 2}[i]; r.version != want {
			t.Errorf("input %d has version %d", i, r.version)
		}
		readers, views = append(readers, r), append(views, []View{r, r, Seal(plan)}[i])
	}
	for version, drop := range map[uint32]func(record.Record) bool{
		1: func(r record.Record) bool { return r.Body.HasExtras() },
		2: func(r record.Record) bool { return r.Slot%3 == 0 },
	} {
		kept := slices.DeleteFunc(slices.Concat(inputs...), drop)
		plan := record.Plan{Bucket: 9, Cut: defaultCut, Inputs: []uint64{0, 1, 2}, Keep: roaring64.New()}
		for _, r := range kept {
			plan.Keep.Add(r.Slot)
		}
		var merged memoryFile
		_, err := Merge(&merged, plan, readers, nil)
		must(t, err)
		if versionOf(merged.b) != version || !bytes.Equal(merged.b, sealFile(t, record.Plan{Bucket: 9, Cut: defaultCut, Records: kept}).b) {
			t.Fatalf("a merge of version %d is not the seal of version %d", versionOf(merged.b), version)
		}
		checkTags(t, rng, mustOpen(t, &merged, 9), kept)
		checkTags(t, rng, &Merging{plan, views}, kept)
	}
}

func TestAPageOfATagReadsOnlyItsOwnRows(t *testing.T) {
	rng := newRand(4)
	records := withTags(rng, mixed(rng, 20_000, 0, day))
	f := sealFile(t, record.Plan{Bucket: 1, Cut: defaultCut, Records: records})
	middle := inOrder(records)[len(records)/2].Position
	// A page takes the way down the tree, and a block or two of rows. The filter alone tells that a tag is absent.
	for tag, most := range map[string]int{"common": 5, "absent": 0} {
		r := mustOpen(t, f, 1)
		f.reads = 0
		if _, _, err := r.FindTag(record.HashTag(tag), middle, 10); err != nil || f.reads > most {
			t.Errorf("a page of %q took %d reads: %v", tag, f.reads, err)
		}
	}
}

func TestDamageNeverHidesATag(t *testing.T) {
	rng := newRand(5)
	records := withTags(rng, mixed(rng, 10, 0, 10))
	sound := sealFile(t, record.Plan{Bucket: 7, Cut: defaultCut, Records: records}).b
	for i := range sound {
		flipped := bytes.Clone(sound)
		flipped[i] ^= 1 << (i % 8)
		r, err := Open(&memoryFile{b: flipped}, 7, nil)
		if err == nil {
			err = checkTag(t, r, inOrder(records), "common", record.Position{}, 2)
		}
		if err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatalf("byte %d: got %v, want damage", i, err)
		}
	}
}

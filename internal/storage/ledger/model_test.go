package ledger

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/blockcache"
)

// memoryFile is a Destination and a File.
type memoryFile struct {
	b            []byte
	reads, bytes int
}

func (f *memoryFile) Write(b []byte) (int, error) {
	f.b = append(f.b, b...)
	return len(b), nil
}

func (f *memoryFile) WriteAt(b []byte, offset int64) (int, error) { return copy(f.b[offset:], b), nil }
func (f *memoryFile) Borrow(from int64) ([]byte, error)           { return f.b[min(int(from), len(f.b)):], nil }
func (f *memoryFile) Return()                                     {}

func (f *memoryFile) ReadAt(b []byte, offset int64) (int, error) {
	f.reads++
	f.bytes += len(b)
	return bytes.NewReader(f.b).ReadAt(b, offset)
}

var defaultCut = record.Cut{TimeStep: 300_000, MaxRecords: 5000}

const day = 86_400_000

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// mixed makes records from a first slot on, with gaps, repeated keys, and the
// arbitrary and repeated ids of retries.
func mixed(rng *rand.Rand, n int, slot uint64, spread int64) []record.Record {
	records := make([]record.Record, n)
	for i := range records {
		slot += 1 + rng.Uint64N(2)
		c := record.Content{Payload: bytes.Repeat([]byte{byte(i)}, rng.IntN(60))}
		if rng.IntN(3) > 0 {
			c.Key = fmt.Sprint("key-", rng.IntN(n))
		}
		id := record.ID{Ledger: 1000 + slot/500, Entry: uint32(slot % 500)}
		if rng.IntN(10) == 0 {
			id = record.ID{Ledger: rng.Uint64N(20) << 58, Entry: math.MaxUint32 - rng.Uint32N(3)}
		}
		records[i] = record.Record{
			Position: record.Position{Due: 1_800_000_000_000 + rng.Int64N(spread), Slot: slot},
			Origin:   slot - rng.Uint64N(2), ID: id, Attempts: rng.Uint32N(3), Body: c.Append(nil),
		}
	}
	return records
}

func sealFile(t testing.TB, plan record.Plan) *memoryFile {
	t.Helper()
	f := &memoryFile{}
	if size, err := Seal(plan).Write(f); err != nil || size != int64(len(f.b)) {
		t.Fatalf("wrote %d bytes and reported %d: %v", len(f.b), size, err)
	}
	return f
}

func mustOpen(t testing.TB, f File, bucket uint64) *Reader {
	t.Helper()
	r, err := Open(f, bucket, blockcache.New(8<<20))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func inOrder(records []record.Record) []record.Record {
	return slices.SortedFunc(slices.Values(records), func(a, b record.Record) int { return a.Compare(b.Position) })
}

func same(a, b record.Record) bool { return bytes.Equal(a.Append(nil), b.Append(nil)) }

// checkDrain reads v piece by piece and holds each to the contract of Read.
// Every nth slot counts. It returns a read's error, and fails t on a wrong answer.
func checkDrain(t testing.TB, v View, sorted []record.Record, q Query, nth uint64) error {
	t.Helper()
	counts := func(slot uint64) bool { return slot%nth == 0 }
	if nth > 1 {
		q.Counts = func(slots []uint64) bool { return slices.ContainsFunc(slots, counts) }
	}
	for len(sorted) > 0 && sorted[0].Less(q.From) {
		sorted = sorted[1:]
	}
	for q.From.Due <= q.Until && q.From != record.End {
		piece, next, err := v.Read(q)
		if err != nil {
			return err
		}
		got, err := record.DecodeAll(piece)
		if err != nil || next.Less(q.From) || next == q.From {
			t.Fatalf("from %v: next is %v, decoding gave %v", q.From, next, err)
		}
		if n := len(got); n > 1 && len(piece)-got[n-1].Size() >= q.MaxBytes {
			t.Fatalf("%d records of %d bytes for a limit of %d", n, len(piece), q.MaxBytes)
		}
		for ; len(sorted) > 0 && sorted[0].Less(next); sorted = sorted[1:] {
			if len(got) > 0 && same(got[0], sorted[0]) {
				got = got[1:]
			} else if counts(sorted[0].Slot) {
				t.Fatalf("from %v to %v: %v is missing", q.From, next, sorted[0].Position)
			}
		}
		if len(got) > 0 {
			t.Fatalf("from %v to %v: %v does not belong", q.From, next, got[0])
		}
		q.From = next
	}
	return nil
}

// checkLookups asks v for the position, id and key of each of asked.
func checkLookups(t testing.TB, v View, held, asked []record.Record) error {
	t.Helper()
	byPosition := map[record.Position]record.Record{}
	byID, byKey := map[record.ID][]record.Position{}, map[uint64][]record.Position{}
	for _, r := range held {
		byPosition[r.Position] = r
		byID[r.ID] = append(byID[r.ID], r.Position)
		if k := r.Body.Key(); len(k) > 0 {
			byKey[record.HashKey(k)] = append(byKey[record.HashKey(k)], r.Position)
		}
	}
	var (
		ids               []record.ID
		hashes            []uint64
		wantIDs, wantKeys []Match
	)
	for i, r := range asked {
		got, ok, err := get(v, r.Position)
		if err != nil {
			return err
		}
		if want, has := byPosition[r.Position]; ok != has || !same(got, want) {
			t.Fatalf("Get(%v) = %v, %v; want %v, %v", r.Position, got, ok, want, has)
		}
		ids, hashes = append(ids, r.ID), append(hashes, record.HashKey(r.Body.Key()))
		for _, at := range byID[r.ID] {
			wantIDs = append(wantIDs, Match{i, at})
		}
		for _, at := range byKey[hashes[i]] {
			wantKeys = append(wantKeys, Match{i, at})
		}
	}
	gotIDs, err := v.FindIDs(ids)
	if err != nil {
		return err
	}
	gotKeys, err := v.FindKeys(hashes)
	if err != nil {
		return err
	}
	for _, list := range [][]Match{gotIDs, wantIDs, gotKeys, wantKeys} {
		slices.SortFunc(list, func(a, b Match) int { return cmp.Or(a.Index-b.Index, a.At.Compare(b.At)) })
	}
	if !slices.Equal(gotIDs, wantIDs) || !slices.Equal(gotKeys, wantKeys) {
		t.Fatalf("found %d by id and %d by key, which are not the %d and %d wanted", len(gotIDs), len(gotKeys), len(wantIDs), len(wantKeys))
	}
	return nil
}

// checkView compares v with the records that it should hold. It must not find
// those of others that are not among them.
func checkView(t *testing.T, rng *rand.Rand, v View, held, others []record.Record) {
	t.Helper()
	sorted := inOrder(held)
	asked := slices.Concat(held, others)
	rng.Shuffle(len(asked), func(i, j int) { asked[i], asked[j] = asked[j], asked[i] })
	asked = asked[:min(len(asked), 150)]
	must(t, checkLookups(t, v, held, asked))
	must(t, checkDrain(t, v, sorted, Query{Until: math.MaxInt64, MaxBytes: 1 << 20}, 1))
	for i, maxBytes := range []int{0, 3000, 40_000} {
		if len(asked) == 0 || maxBytes == 0 && len(held) > 500 {
			continue
		}
		from, until := asked[rng.IntN(len(asked))], asked[rng.IntN(len(asked))]
		q := Query{From: from.Position, Until: max(from.Due, until.Due), MaxBytes: maxBytes}
		must(t, checkDrain(t, v, sorted, q, 1))
		q.From, q.Until = record.Position{Due: -1}, math.MaxInt64
		must(t, checkDrain(t, v, sorted, q, uint64(7+100*i)))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

package ledger

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/record"
)

func smallLedger(t testing.TB, n int) (sorted []record.Record, file []byte) {
	records := mixed(newRand(5), n, 0, 10)
	return inOrder(records), sealFile(t, record.Plan{Bucket: 7, Cut: record.Cut{TimeStep: 2, MaxRecords: 2}, Records: records}).b
}

func mergeAlone(r *Reader) ([]byte, error) {
	plan := record.Plan{Bucket: 7, Cut: record.Cut{TimeStep: 2, MaxRecords: 2}, Keep: roaring64.New()}
	plan.Keep.AddRange(0, 512)
	var merged memoryFile
	_, err := Merge(&merged, plan, []*Reader{r}, nil)
	return merged.b, err
}

// checkDamaged holds a changed file to giving only ErrDamaged or right answers.
func checkDamaged(t *testing.T, changed, sound []byte, sorted []record.Record) {
	t.Helper()
	var passed bytes.Buffer
	if _, err := Copy(&passed, bytes.NewReader(changed), 7); !errors.Is(err, ErrDamaged) {
		t.Fatalf("verifying gave %v", err)
	}
	if passed.Len() == len(sound) || !bytes.HasPrefix(sound, passed.Bytes()) {
		t.Fatal("Copy passed on damaged bytes, or a whole file")
	}
	r, err := Open(&memoryFile{b: changed}, 7, nil)
	errs := []error{err}
	if err == nil {
		merged, err := mergeAlone(r)
		if err == nil && !bytes.Equal(merged, sound) {
			t.Fatal("a merge carried the damage on")
		}
		errs = append(errs, err,
			checkDrain(t, r, sorted, Query{Until: math.MaxInt64, MaxBytes: 1000}, 2),
			checkLookups(t, r, sorted, sorted[:10]))
	}
	for _, err := range errs {
		if read, ok := errors.AsType[*ReadError](err); err != nil && (!ok || read.Bucket != 7 || !errors.Is(err, ErrDamaged)) {
			t.Fatalf("got %v, want damage in bucket 7", err)
		}
	}
}

func TestEveryFlippedByteAndEveryCutIsNoticed(t *testing.T) {
	sorted, sound := smallLedger(t, 10)
	for i := range sound {
		flipped := bytes.Clone(sound)
		flipped[i] ^= 1 << (i % 8)
		checkDamaged(t, flipped, sound, sorted)
		checkDamaged(t, sound[:i], sound, sorted)
	}
	checkDamaged(t, append(bytes.Clone(sound), 0), sound, sorted)
}

func TestSoundBlocksInTheWrongPlaceAreNoticed(t *testing.T) {
	records := orders(2, 0, 1, false)
	f := sealFile(t, record.Plan{Bucket: 7, Cut: record.Cut{TimeStep: 1, MaxRecords: 1}, Records: records})
	if _, err := Open(f, 8, nil); !errors.Is(err, ErrDamaged) {
		t.Errorf("another bucket's file gave %v", err)
	}
	size := records[0].Size() + frameSize
	copy(f.b[frontSize:], f.b[frontSize+size:][:size])
	if _, _, err := get(mustOpen(t, f, 7), records[0].Position); !errors.Is(err, ErrDamaged) {
		t.Errorf("a segment in its neighbour's place gave %v", err)
	}
}

func TestANewerVersionIsNotDamage(t *testing.T) {
	b := binary.LittleEndian.AppendUint32([]byte(magic), Version+1)
	b = binary.LittleEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
	_, opening := Open(&memoryFile{b: b}, 7, nil)
	for _, err := range []error{opening, Verify(bytes.NewReader(b), 7)} {
		if !errors.Is(err, ErrNewer) || errors.Is(err, ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
}

func TestDamageUnderTheMappingNeverHidesAKey(t *testing.T) {
	records := orders(2000, 0, day, true)
	f := sealFile(t, record.Plan{Bucket: 7, Cut: defaultCut, Records: records})
	r, hash := mustOpen(t, f, 7), record.HashKey(records[0].Body.Key())
	if matches, err := r.FindKeys([]uint64{hash}); err != nil || len(matches) != 1 {
		t.Fatalf("found %v: %v", matches, err)
	}
	l := f.b[r.root.filterAt()+lineOf(hash, r.root.filterLines())*lineSize:][:lineSize]
	expectDamage := func(what any) {
		if _, err := r.FindKeys([]uint64{hash}); !errors.Is(err, ErrDamaged) {
			t.Fatalf("%v gave %v", what, err)
		}
	}
	for bit := range 8 * lineSize {
		l[bit/8] ^= 1 << (bit % 8)
		expectDamage(bit)
		l[bit/8] ^= 1 << (bit % 8)
	}
	clear(l)
	expectDamage("a zeroed line")
}

// FuzzReader overwrites part of a ledger. The reader must give an error or the
// right answer. With the checksums then forged, it must still not panic or hang.
func FuzzReader(f *testing.F) {
	sorted, sound := smallLedger(f, 140)
	for offset := 0; offset < len(sound); offset += 397 {
		f.Add(uint16(offset), []byte{0xff, byte(offset), 0x80})
	}
	f.Fuzz(func(t *testing.T, offset uint16, patch []byte) {
		changed := bytes.Clone(sound)
		copy(changed[int(offset)%len(sound):], patch)
		if bytes.Equal(changed, sound) {
			return
		}
		checkDamaged(t, changed, sound, sorted)

		for at := preambleSize; binary.LittleEndian.Uint32(sound[at:]) != 0; {
			_, size := parseHeader(sound[at:])
			end := at + size - crc32.Size
			if end >= len(sound)-lineSize {
				break
			}
			binary.LittleEndian.PutUint32(changed[end:], checksum(changed[at:end], 7, uint64(at)))
			at += size
		}
		_, _ = Copy(io.Discard, bytes.NewReader(changed), 7)
		r, err := Open(&memoryFile{b: changed}, 7, nil)
		if err != nil {
			return
		}
		_, _ = mergeAlone(r)
		_ = r.Walk(record.Position{}, record.End, func(s *Segment) error {
			_, _ = s.Slots()
			_, _ = s.Outline()
			return nil
		})
		for rec := range slices.Chunk(sorted, 20) {
			for _, maxBytes := range []int{1, 1 << 20} {
				_, _, _ = r.Read(Query{From: rec[0].Position, Until: math.MaxInt64, MaxBytes: maxBytes, Counts: func([]uint64) bool { return true }})
			}
			_, _, _ = get(r, rec[0].Position)
			_, _ = r.FindIDs([]record.ID{rec[0].ID})
			_, _ = r.FindKeys([]uint64{record.HashKey(rec[0].Body.Key())})
		}
	})
}

package ledger

import (
	"testing"

	"github.com/morrow/morrow/internal/core/record"
)

func get(v View, at record.Position) (record.Record, bool, error) {
	one := Batch{Records: []record.Record{{Position: at}}}
	if err := v.Fill(&one); err != nil || one.Records[0].Body == nil {
		return record.Record{}, false, err
	}
	return one.Records[0], true, nil
}

func TestOneRecordIsFoundWithoutAScanOfItsSegment(t *testing.T) {
	records := inOrder(orders(1000, 0, 1000, false))
	f := sealFile(t, record.Plan{Bucket: 1, Cut: defaultCut, Records: orders(1000, 0, 1000, false)})
	r := mustOpen(t, f, 1)
	var segment marked
	must(t, r.segments(record.Position{}, func(s listed) (_ bool, err error) {
		segment, err = r.mark(s)
		return false, err
	}))
	if segment.records != len(records) {
		t.Fatalf("the segment has %d records", segment.records)
	}
	f.reads = 0
	for i, want := range records {
		rest, err := record.DecodeAll(segment.near(want.Position))
		must(t, err)
		if passed := len(rest) - (len(records) - i); passed < 0 || passed >= markEvery {
			t.Fatalf("the search for record %d starts %d records before it", i, passed)
		}
		if got, _, err := get(r, want.Position); err != nil || !same(got, want) {
			t.Fatalf("record %d is %v: %v", i, got, err)
		}
	}
	if f.reads > 0 {
		t.Errorf("a cached segment took %d reads", f.reads)
	}
}

func BenchmarkFill(b *testing.B) {
	records := orders(50_000, 0, 1000, false)
	r := mustOpen(b, sealFile(b, record.Plan{Bucket: 1, Cut: defaultCut, Records: records}), 1)
	sorted := inOrder(records)
	for name, n := range map[string]int{"one": 1, "1024": 1024} {
		b.Run(name, func(b *testing.B) {
			for from := 0; b.Loop(); from = (from + 7919) % (len(sorted) - n) {
				batch := Batch{Records: make([]record.Record, n), MaxBytes: 1 << 20}
				for i := range n {
					batch.Records[i].Position = sorted[from+i].Position
				}
				must(b, r.Fill(&batch))
			}
		})
	}
}

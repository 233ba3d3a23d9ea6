package state_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledger"
)

// files builds real ledgers in memory, so that plans meet the code that cuts and merges segments.
type files map[uint64]*file

// build returns the records that read back.
func (all files) build(t *testing.T, plan record.Plan) (records []record.Record) {
	var inputs []*ledger.Reader
	for _, input := range plan.Inputs {
		inputs = append(inputs, all[input].reader)
	}
	var f file
	var err error
	if inputs == nil {
		_, err = ledger.Seal(plan).Write(&f)
	} else {
		_, err = ledger.Merge(&f, plan, inputs, all.resolve)
	}
	must(t, err)
	all[plan.Bucket] = &f
	f.reader, err = ledger.Open(&f, plan.Bucket, nil)
	must(t, err)

	for q := (ledger.Query{Until: record.End.Due, MaxBytes: 100}); q.From != record.End; {
		var piece []byte
		piece, q.From, err = f.reader.Read(q)
		must(t, err)
		decoded, err := record.DecodeAll(piece)
		must(t, err)
		records = append(records, decoded...)
	}
	must(t, all.resolve(records))
	return records
}

// resolve takes the files for the object store too.
func (all files) resolve(records []record.Record) error {
	for i, r := range records {
		if p, cold := r.Body.Pointer(); cold {
			tail := all[p.Object].Bytes()[p.Offset:p.End()]
			if records[i].Body = r.Body.Whole(tail); !p.Matches(tail) {
				return fmt.Errorf("slot %d points to %q", r.Slot, tail)
			}
		}
	}
	return nil
}

type file struct {
	bytes.Buffer
	reader *ledger.Reader
}

func (f *file) WriteAt(p []byte, at int64) (int, error) { return copy(f.Bytes()[at:], p), nil }
func (f *file) ReadAt(p []byte, at int64) (int, error) {
	return bytes.NewReader(f.Bytes()).ReadAt(p, at)
}
func (f *file) Borrow(from int64) ([]byte, error) { return f.Bytes()[from:], nil }
func (f *file) Return()                           {}

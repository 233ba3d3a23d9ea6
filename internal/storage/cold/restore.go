package cold

import (
	"errors"
	"io"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
)

// Restorer puts a backup's objects back into its ledgers, so that the new cluster needs no store.
type Restorer struct {
	ledgers ledgerstore.Dir
	objects map[uint64]bool // those that lie in the folder
}

// NewRestorer works in a folder of ledgers.
func NewRestorer(ledgers ledgerstore.Dir) *Restorer { return &Restorer{ledgers, map[uint64]bool{}} }

// objectName ends as the ledger store's unfinished files do, which it deletes when it opens.
func objectName(number uint64) string { return strconv.FormatUint(number, 10) + ".object.tmp" }

// Add takes an object of the backup.
func (r *Restorer) Add(number uint64, content io.Reader) error {
	file, err := r.ledgers.Create(objectName(number))
	if err != nil {
		return err
	}
	r.objects[number] = true
	_, err = ledger.Copy(file, content, number)
	return errors.Join(err, file.Close())
}

// Has reports whether an object was added.
func (r *Restorer) Has(number uint64) bool { return r.objects[number] }

// Finish rewrites the manifest's files that have cold records, and brings the manifest up to date.
// Each object is removed after the last file that needs it, so the folder never holds much twice.
func (r *Restorer) Finish(manifest *ledgerv1.Manifest) error {
	if len(r.objects) == 0 {
		return nil
	}
	for _, merge := range manifest.Merges {
		merge.OffloadFrom, merge.Recall = 0, false
	}
	lastUse, slots := map[uint64]*ledgerv1.File{}, map[*ledgerv1.File]*roaring64.Bitmap{}
	for _, f := range manifest.Files {
		all := roaring64.New()
		err := r.read(f.Bucket, func(each record.Record) {
			all.Add(each.Slot)
			if p, cold := each.Body.Pointer(); cold {
				lastUse[p.Object], slots[f] = f, all
			}
		})
		if err != nil {
			return err
		}
	}
	for _, f := range manifest.Files {
		if slots[f] != nil {
			if err := r.rewrite(f, slots[f]); err != nil {
				return err
			}
		}
		for number := range r.objects {
			if last := lastUse[number]; last == f || last == nil {
				if err := r.ledgers.Delete(objectName(number)); err != nil {
					return err
				}
				delete(r.objects, number)
			}
		}
	}
	return nil
}

// unmapped is a ledger.File in which no key is looked up.
type unmapped struct{ io.ReaderAt }

func (unmapped) Borrow(int64) ([]byte, error) { return nil, errors.ErrUnsupported }
func (unmapped) Return()                      {}

func (r *Restorer) use(bucket uint64, f func(*ledger.Reader) error) error {
	file, err := r.ledgers.Open(ledgerstore.FileName(bucket))
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := ledger.Open(unmapped{file}, bucket, nil)
	if err != nil {
		return err
	}
	return f(reader)
}

func (r *Restorer) read(bucket uint64, visit func(record.Record)) error {
	return r.use(bucket, func(reader *ledger.Reader) error {
		for q := (ledger.Query{Until: record.End.Due, MaxBytes: 1 << 20}); q.From != record.End; {
			piece, next, err := reader.Read(q)
			records, malformed := record.DecodeAll(piece)
			if q.From, err = next, errors.Join(err, malformed); err != nil {
				return err
			}
			for _, each := range records {
				visit(each)
			}
		}
		return nil
	})
}

func (r *Restorer) rewrite(f *ledgerv1.File, slots *roaring64.Bitmap) error {
	const temp = "whole.tmp"
	to, err := r.ledgers.Create(temp)
	if err != nil {
		return err
	}
	plan := record.Plan{Bucket: f.Bucket, Inputs: []uint64{f.Bucket}, Keep: slots, Move: record.Move{Recall: true}}
	err = r.use(f.Bucket, func(reader *ledger.Reader) (err error) {
		f.Size, err = ledger.Merge(to, plan, []*ledger.Reader{reader}, r.resolve)
		return err
	})
	if err = errors.Join(err, to.Sync(), to.Close()); err != nil {
		return err
	}
	return r.ledgers.Rename(temp, ledgerstore.FileName(f.Bucket))
}

// resolve passes over an object that the backup lacks: only records that an unfinished merge leaves out point to one.
func (r *Restorer) resolve(records []record.Record) error {
	for _, each := range runsOf(tailsOf(records)) {
		object, offset, size := each.span()
		if !r.objects[object] {
			continue
		}
		file, err := r.ledgers.Open(objectName(object))
		if err != nil {
			return err
		}
		content := make([]byte, size)
		_, err = file.ReadAt(content, offset)
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
		if len(each.complete(content)) > 0 {
			return errors.New("the backup is damaged: an object does not match the records that point into it")
		}
	}
	return nil
}

package ledger

import (
	"github.com/morrow/morrow/internal/core/record"
)

// View is a bucket's content: its file, or what stands in until that is built.
// Views are safe for concurrent use.
type View interface {
	// Read returns records in order, end to end, read-only and valid for ever.
	// Nothing that counts lies in [q.From, next) but those, and next is q.From, a
	// record's position, or record.End. The work of one call is bounded, so it may
	// return no records although next.Due <= q.Until; next is then past q.From.
	Read(q Query) (records []byte, next record.Position, err error)
	// Fill reads those records of a batch that it has, with bodies of their own.
	// Positions in order cost one pass over the segments that hold them.
	Fill(b *Batch) error
	// FindKeys returns the records whose key has one of the hashes, in any order.
	FindKeys(hashes []uint64) ([]Match, error)
	// FindTag returns, in order, the positions of the records that have a tag with this hash:
	// all in [from, next), and about as many as it is asked for. At the end, next is record.End.
	FindTag(hash uint64, from record.Position, most int) (at []record.Position, next record.Position, err error)
	// FindIDs returns the records that have one of the ids, in any order.
	FindIDs(ids []record.ID) ([]Match, error)
	// Walk visits the segments that start in [from, to), without loading them. A
	// file's come in order. Those of a merge that is not yet built are its inputs':
	// they may overlap, and still have the records that it leaves out.
	Walk(from, to record.Position, visit func(*Segment) error) error
}

// Query asks for the next piece of a bucket.
type Query struct {
	// From is inclusive.
	From record.Position
	// Until: no segment that starts later is loaded. One that is loaded may give
	// later records.
	Until int64
	// MaxBytes is passed by less than one record.
	MaxBytes int
	// Counts, unless nil, is given a segment's slots in order of delivery, and
	// says whether to load it. It must not keep or change them.
	Counts func(slots []uint64) bool
}

// Match says that what was asked for at Index is at a position.
type Match struct {
	Index int
	At    record.Position
}

// Span describes one segment.
type Span struct {
	First          record.Position
	LastDue        int64
	Records, Bytes int
}

// Segment is valid, with what its functions return, for the length of one visit.
type Segment struct {
	Span
	// Slots lists its records in order, from metadata.
	Slots func() ([]uint64, error)
	// Outline lists them in the same order, and may have to read the segment.
	Outline func() ([]Entry, error)
}

// Entry is a record's due time, and its size in the ledger.
type Entry struct {
	Due  int64
	Size int
}

// maxSkipped is about how many records one Read passes over before it returns.
const maxSkipped = 1 << 17

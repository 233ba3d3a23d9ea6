package record

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// Plan says what one ledger holds. Every replica gets the same plan from the
// log and builds the same bytes from it. No one changes a plan, or what it
// points to, once it is made.
type Plan struct {
	// Bucket names the ledger. It is unique in the cluster's life.
	Bucket uint64
	Topic  string // for metrics; it is not in the file
	Cut    Cut

	// Records is the content of a sealed bucket, in order of slot.
	Records []Record

	// Inputs are the buckets of a merge, and Keep the slots that it takes from them.
	Inputs []uint64
	Keep   *roaring64.Bitmap
	Move
}

// Move is what a merge does with payloads. The zero value leaves each where it is.
type Move struct {
	// OffloadFrom, unless 0, makes the records cold that are due from then on. They point
	// into the merge's one input, which the object store has.
	OffloadFrom int64
	// Recall makes every record whole.
	Recall bool
}

// Cut says where a segment ends. Segments are also cut by bytes.
type Cut struct {
	// TimeStep, in milliseconds: a segment spans [first due, first due + TimeStep).
	TimeStep int64
	// MaxRecords is negative for no limit by count.
	MaxRecords int
}

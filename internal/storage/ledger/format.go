// Package ledger is the snapshot ledger: the immutable file of one bucket.
//
//	entry 0       preamble     "MORROWLG" | version | CRC of both
//	              root         counts, and where everything below lies
//	entries 1..n  segment ...  records end to end, sorted by (due, slot)
//	              slots        the slots of each of those segments
//	              page         the bounds, count and size of each of them
//	              ...          further groups of up to 64 segments
//	id table      rows ...     id -> (due, slot), sorted
//	key table     rows ...     key hash, or tag hash and due -> (due, slot), sorted
//	              zeros        up to a multiple of 64 bytes
//	key filter    line ...     seven words of a Bloom filter, and a check word
//
// The root has a fixed size and is filled in last, so a ledger is written in one
// pass. The pages, and each table's blocks of rows, are the leaves of a tree
// whose index blocks lie among them. All that lies between the preamble and the
// zeros is blocks:
//
//	kind (4 bits), size (28 bits) | content | CRC-32C of both
//
// A block's CRC starts from a hash of its bucket and offset, so a sound block in
// the wrong place fails it too. Fixed-size numbers are little-endian. The
// preamble is the same in every version.
//
// A ledger has version 2 if one of its records is cold or has extras, and otherwise version 1. Only
// records with extras have tags, or are listed under the slots whose outcomes they hold.
package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// Version is the newest that this package reads.
const Version = 2

var (
	// ErrDamaged means that a file is not what was written.
	ErrDamaged = errors.New("damaged ledger")
	// ErrNewer means that a file is sound, but needs a newer Morrow.
	ErrNewer = errors.New("ledger of a newer format")
)

// ReadError says whose file could not be read. Every failure to read a ledger is one.
type ReadError struct {
	Bucket uint64
	Err    error
}

func (e *ReadError) Error() string { return fmt.Sprintf("bucket %d: %v", e.Bucket, e.Err) }
func (e *ReadError) Unwrap() error { return e.Err }

func damaged(bucket, offset uint64, what string) error {
	return &ReadError{bucket, fmt.Errorf("%w: %s at byte %d", ErrDamaged, what, offset)}
}

const (
	magic        = "MORROWLG"
	preambleSize = 16
	rootSize     = 6*8 + 3*16 + ledgerRanges*16
	frontSize    = preambleSize + frameSize + rootSize
)

// root is stored field by field.
type root struct {
	Records, Segments, Keys uint64
	IDsAt, KeysAt, KeysEnd  uint64
	Pages, IDs, KeyRows     tree
	Ledgers                 ledgerSet
}

func (r *root) filterAt() uint64    { return (r.KeysEnd + lineSize - 1) &^ (lineSize - 1) }
func (r *root) filterLines() uint64 { return (r.Keys + keysPerLine - 1) / keysPerLine }
func (r *root) size() uint64        { return r.filterAt() + r.filterLines()*lineSize }

// front encodes entry 0.
func (r *root) front(bucket uint64, version uint32) ([]byte, error) {
	b := binary.LittleEndian.AppendUint32([]byte(magic), version)
	b = binary.LittleEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
	b, err := binary.Append(openBlock(b), binary.LittleEndian, r)
	if err != nil {
		return nil, err
	}
	return closeBlock(b, preambleSize, kindRoot, bucket, preambleSize), nil
}

// versionOf takes a front that parseFront has passed.
func versionOf(front []byte) uint32 { return binary.LittleEndian.Uint32(front[len(magic):]) }

// parseFront reads entry 0 from as much of it as the file has.
func parseFront(b []byte, bucket uint64) (root, error) {
	var r root
	if len(b) < preambleSize || string(b[:len(magic)]) != magic ||
		binary.LittleEndian.Uint32(b[12:]) != crc32.Checksum(b[:12], castagnoli) {
		return r, damaged(bucket, 0, "bad preamble")
	}
	if v := versionOf(b); v > Version {
		return r, &ReadError{bucket, fmt.Errorf("%w: it has version %d and this build reads up to %d; upgrade this node", ErrNewer, v, Version)}
	}
	content, err := checkBlock(b[preambleSize:], kindRoot, bucket, preambleSize)
	if err != nil {
		return r, err
	}
	if _, err := binary.Decode(content, binary.LittleEndian, &r); err != nil || !r.plausible() {
		return r, damaged(bucket, preambleSize, "malformed root")
	}
	return r, nil
}

func (r *root) plausible() bool {
	const maxFile, maxHeight = 1 << 50, 8
	return frontSize <= r.IDsAt && r.IDsAt <= r.KeysAt && r.KeysAt <= r.KeysEnd && r.KeysEnd < maxFile &&
		max(r.Records, r.Segments, r.Keys) < r.KeysEnd &&
		max(r.Pages.Height, r.IDs.Height, r.KeyRows.Height) <= maxHeight
}

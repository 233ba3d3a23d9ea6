// Package record is a message as it is stored: in the log, the mutable bucket,
// ledgers and the pieces that bucket actors send.
//
// Each record stands alone, so a run of them can be cut or merged by copying.
// Every number is an unsigned varint:
//
//	size | due | slot | slot-origin | ledger | entry | attempts | body
//	     '------------------------ size bytes ------------------------'
//
// A record carries no version or checksum: whatever contains it does.
package record

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
)

// ErrMalformed means that bytes are not a record.
var ErrMalformed = errors.New("malformed record")

// Position is a record's address, and its place in the order of delivery.
type Position struct {
	Due  int64  // Unix milliseconds, never negative
	Slot uint64 // counts a topic's records, and is never reused
}

// End lies after every record.
var End = Position{Due: math.MaxInt64}

// Less reports whether p is delivered before q.
func (p Position) Less(q Position) bool {
	return p.Due < q.Due || p.Due == q.Due && p.Slot < q.Slot
}

// Compare orders positions as Less does.
func (p Position) Compare(q Position) int {
	if p.Due != q.Due {
		return cmp.Compare(p.Due, q.Due)
	}
	return cmp.Compare(p.Slot, q.Slot)
}

// Next is the lowest position after p.
func (p Position) Next() Position { return Position{p.Due, p.Slot + 1} }

// Record never changes. A reschedule or a retry writes a new one with the same
// ID and Origin.
type Record struct {
	Position
	Origin   uint64 // the slot of the message's first record
	ID       ID
	Attempts uint32 // used up before this record was written
	Body     Body
}

// Size is the number of bytes that Append adds.
func (r *Record) Size() int {
	n := r.innerSize()
	return varintSize(uint64(n)) + n
}

func (r *Record) innerSize() int {
	return varintSize(uint64(r.Due)) + varintSize(r.Slot) + varintSize(r.Slot-r.Origin) +
		varintSize(r.ID.Ledger) + varintSize(uint64(r.ID.Entry)) + varintSize(uint64(r.Attempts)) + len(r.Body)
}

func varintSize(v uint64) int { return (bits.Len64(v|1) + 6) / 7 }

// Append encodes r at the end of dst.
func (r *Record) Append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(r.innerSize()))
	dst = binary.AppendUvarint(dst, uint64(r.Due))
	dst = binary.AppendUvarint(dst, r.Slot)
	dst = binary.AppendUvarint(dst, r.Slot-r.Origin)
	dst = binary.AppendUvarint(dst, r.ID.Ledger)
	dst = binary.AppendUvarint(dst, uint64(r.ID.Entry))
	dst = binary.AppendUvarint(dst, uint64(r.Attempts))
	return append(dst, r.Body...)
}

// AppendAll encodes a run of records at the end of dst.
func AppendAll(dst []byte, records []Record) []byte {
	size := 0
	for i := range records {
		size += records[i].Size()
	}
	dst = slices.Grow(dst, size)
	for i := range records {
		dst = records[i].Append(dst)
	}
	return dst
}

// Decode reads the first record of b, and returns what follows it. The record's
// body shares b's memory.
func Decode(b []byte) (r Record, rest []byte, err error) {
	inner, rest, ok := cut(b)
	if !ok {
		return Record{}, nil, ErrMalformed
	}
	var f [6]uint64
	if inner, ok = varints(inner, f[:]); !ok || f[0] >= math.MaxInt64 || f[2] > f[1] || f[4]|f[5] > math.MaxUint32 {
		return Record{}, nil, ErrMalformed
	}
	return Record{
		Position: Position{Due: int64(f[0]), Slot: f[1]},
		Origin:   f[1] - f[2],
		ID:       ID{Ledger: f[3], Entry: uint32(f[4])},
		Attempts: uint32(f[5]),
		Body:     inner,
	}, rest, nil
}

// Peek reads only the position of the first record of b, and its encoded size.
func Peek(b []byte) (p Position, size int, err error) {
	inner, rest, ok := cut(b)
	if !ok {
		return Position{}, 0, ErrMalformed
	}
	var f [2]uint64
	if _, ok = varints(inner, f[:]); !ok || f[0] >= math.MaxInt64 {
		return Position{}, 0, ErrMalformed
	}
	return Position{Due: int64(f[0]), Slot: f[1]}, len(b) - len(rest), nil
}

// DecodeAll reads a run of records.
func DecodeAll(b []byte) ([]Record, error) {
	n := 0
	for _, rest, ok := cut(b); ok; _, rest, ok = cut(rest) {
		n++
	}
	records := make([]Record, 0, n)
	for len(b) > 0 {
		r, rest, err := Decode(b)
		if err != nil {
			return nil, err
		}
		records, b = append(records, r), rest
	}
	return records, nil
}

// cut splits off a field that is preceded by its size.
func cut(b []byte) (field, rest []byte, ok bool) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil, false
	}
	end := n + int(size)
	return b[n:end:end], b[end:], true
}

func varints(b []byte, into []uint64) (rest []byte, ok bool) {
	for i := range into {
		v, n := binary.Uvarint(b)
		if n <= 0 {
			return nil, false
		}
		into[i], b = v, b[n:]
	}
	return b, true
}

package record

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

const (
	// pointerMark stands where the size of the properties would, and no size is written like it.
	pointerMark = "\x80\x00"
	// shortTail is no longer than a pointer may be, and stays where it is.
	shortTail = 32
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Pointer says where in the object store a body's tail lies: its properties and its payload.
// A cold body keeps all by which a message is found, cancelled and counted:
//
//	[extras] | key | ordering key | 0x80 0x00 | object | offset | size | CRC-32C of the tail (4)
//
// Only ledgers hold cold bodies. One is made Whole before it is unpacked, shown or copied.
type Pointer struct {
	Object       uint64
	Offset, Size int64
	Checksum     uint32
}

// End is the offset after the tail.
func (p Pointer) End() int64 { return p.Offset + p.Size }

// Matches reports whether tail is what p was made for.
func (p Pointer) Matches(tail []byte) bool {
	return int64(len(tail)) == p.Size && crc32.Checksum(tail, castagnoli) == p.Checksum
}

func (b Body) split() (head, tail []byte) {
	_, tail, _ = cut(b.plain())
	_, tail, _ = cut(tail)
	return b[:len(b)-len(tail)], tail
}

// Pointer reports whether the body is cold.
func (b Body) Pointer() (p Pointer, cold bool) {
	_, tail := b.split()
	if len(tail) < len(pointerMark) || string(tail[:len(pointerMark)]) != pointerMark {
		return p, false
	}
	var f [3]uint64
	sum, ok := varints(tail[len(pointerMark):], f[:])
	if !ok || len(sum) != crc32.Size || f[1] > math.MaxInt64/2 || f[2] > math.MaxInt32 {
		return p, true // it points to no object, and so counts as damaged
	}
	return Pointer{f[0], int64(f[1]), int64(f[2]), binary.LittleEndian.Uint32(sum)}, true
}

// IsCold reports whether the body has a Pointer.
func (b Body) IsCold() bool {
	_, cold := b.Pointer()
	return cold
}

// WholeSize is the length of the body, or about that of the one that a cold body stands for.
func (b Body) WholeSize() int {
	p, _ := b.Pointer()
	return len(b) + int(p.Size)
}

// Cold returns a body that points to where b lies in an object, given the offset
// after it. It returns b itself if that is cold already, or too short to gain by it.
func (b Body) Cold(object uint64, end int64) Body {
	head, tail := b.split()
	if len(tail) <= shortTail || b.IsCold() {
		return b
	}
	cold := append(append(make([]byte, 0, len(head)+shortTail), head...), pointerMark...)
	for _, n := range [...]uint64{object, uint64(end) - uint64(len(tail)), uint64(len(tail))} {
		cold = binary.AppendUvarint(cold, n)
	}
	return binary.LittleEndian.AppendUint32(cold, crc32.Checksum(tail, castagnoli))
}

// Whole returns, in new memory, a cold body with the tail that its Pointer matches.
func (b Body) Whole(tail []byte) Body {
	head, _ := b.split()
	return append(append(make([]byte, 0, len(head)+len(tail)), head...), tail...)
}

package ledger

import (
	"encoding/binary"
	"hash/crc32"
)

type kind uint32

const (
	kindRoot kind = iota + 1
	kindSegment
	kindSlots
	kindPage
	kindRows
	kindIndex
)

const (
	headerSize = 4
	frameSize  = headerSize + crc32.Size
	sizeBits   = 28
	// maxBlock bounds what a damaged size can make a reader allocate.
	maxBlock = 32 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// extent is where a block lies, its frame included.
type extent struct {
	Offset uint64
	Size   uint32
}

func (e extent) end() uint64 { return e.Offset + uint64(e.Size) }

// seed ties a checksum to a place.
func seed(bucket, offset uint64) uint64 {
	x := (bucket+1)*0x9e3779b97f4a7c15 ^ offset
	x = (x ^ x>>32) * 0xbf58476d1ce4e5b9
	return x ^ x>>32
}

func checksum(b []byte, bucket, offset uint64) uint32 {
	return crc32.Update(uint32(seed(bucket, offset)), castagnoli, b)
}

// openBlock leaves room for a header. The content is appended next.
func openBlock(b []byte) []byte { return append(b, 0, 0, 0, 0) }

// closeBlock finishes the block that was opened at b[start].
func closeBlock(b []byte, start int, k kind, bucket, offset uint64) []byte {
	binary.LittleEndian.PutUint32(b[start:], uint32(k)<<sizeBits|uint32(len(b)-start-headerSize))
	return binary.LittleEndian.AppendUint32(b, checksum(b[start:], bucket, offset))
}

// parseHeader returns a block's kind and its size with the frame, both unchecked.
func parseHeader(b []byte) (kind, int) {
	h := binary.LittleEndian.Uint32(b)
	return kind(h >> sizeBits), int(h&(1<<sizeBits-1)) + frameSize
}

// checkBlock returns the content of b, which must be exactly one sound block.
func checkBlock(b []byte, want kind, bucket, offset uint64) ([]byte, error) {
	end := len(b) - crc32.Size
	if end < headerSize || binary.LittleEndian.Uint32(b[end:]) != checksum(b[:end], bucket, offset) {
		return nil, damaged(bucket, offset, "wrong checksum")
	}
	if k, size := parseHeader(b); k != want || size != len(b) {
		return nil, damaged(bucket, offset, "unexpected block")
	}
	return b[headerSize:end], nil
}

// numbers reads varints. Past the end or a malformed one it gives zeros, and is bad.
type numbers struct {
	rest []byte
	bad  bool
}

func (n *numbers) more() bool { return len(n.rest) > 0 }

func (n *numbers) unsigned() uint64 {
	v, size := binary.Uvarint(n.rest)
	if size <= 0 {
		n.rest, n.bad = nil, true
		return 0
	}
	n.rest = n.rest[size:]
	return v
}

func (n *numbers) signed() int64 {
	v := n.unsigned()
	return int64(v>>1) ^ -int64(v&1)
}

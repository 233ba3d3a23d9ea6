package ledger

import (
	"errors"
	"io"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/blockcache"
)

// What is worked out from a segment is cached under an offset within the
// segment's frame, where no block can start.
const (
	cachedMarks = 1 + iota
	cachedOutline
)

// File is a written ledger.
type File interface {
	io.ReaderAt
	// Borrow returns the rest of the file from an offset, always the same, mapped into memory.
	// If it succeeds, the memory is valid until Return, and the borrower makes no other call meanwhile.
	Borrow(from int64) ([]byte, error)
	Return()
}

// Reader is the View of a file. Its errors are *ReadError.
type Reader struct {
	file    File
	bucket  uint64
	cache   *blockcache.Cache
	root    root
	version uint32
}

// Open reads only the root. The cache may be nil.
func Open(file File, bucket uint64, cache *blockcache.Cache) (*Reader, error) {
	front := make([]byte, frontSize)
	n, err := file.ReadAt(front, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, &ReadError{bucket, err}
	}
	root, err := parseFront(front[:n], bucket)
	if err != nil {
		return nil, err
	}
	return &Reader{file, bucket, cache, root, versionOf(front)}, nil
}

// Segments counts them.
func (r *Reader) Segments() int { return int(r.root.Segments) }

// Size is that of the file as it was written.
func (r *Reader) Size() int64 { return int64(r.root.size()) }

func (r *Reader) readAt(b []byte, offset uint64) error {
	if n, err := r.file.ReadAt(b, int64(offset)); n < len(b) {
		return readFailure(err, r.bucket, offset+uint64(n))
	}
	return nil
}

func readFailure(err error, bucket, offset uint64) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return damaged(bucket, offset, "cut off")
	}
	return &ReadError{bucket, err}
}

// block returns checked content, through the cache.
func (r *Reader) block(at extent, k kind) ([]byte, error) {
	if b, ok := r.cache.Get(r.bucket, at.Offset); ok {
		return b, nil
	}
	if at.Size > maxBlock || at.Offset > r.root.KeysEnd || at.end() > r.root.KeysEnd {
		return nil, damaged(r.bucket, at.Offset, "block out of bounds")
	}
	b := make([]byte, at.Size)
	if err := r.readAt(b, at.Offset); err != nil {
		return nil, err
	}
	b, err := checkBlock(b, k, r.bucket, at.Offset)
	if err == nil {
		r.cache.Put(r.bucket, at.Offset, b)
	}
	return b, err
}

// seek drops the records of a segment that lie before from.
func (r *Reader) seek(b []byte, from record.Position, segment extent) ([]byte, error) {
	for len(b) > 0 {
		at, size, err := record.Peek(b)
		if err != nil {
			return nil, damaged(r.bucket, segment.Offset, "malformed record")
		}
		if !at.Less(from) {
			break
		}
		b = b[size:]
	}
	return b, nil
}

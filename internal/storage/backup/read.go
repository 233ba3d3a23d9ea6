package backup

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
)

// Read shows visit each section in turn, and gives it only bytes that have been
// checked. It succeeds only if the stream is whole, and nothing follows it.
func Read(from io.Reader, visit func(number uint64, content io.Reader) error) error {
	r := &reader{from: bufio.NewReader(from), sum: newSum(), buffer: make([]byte, chunkBytes)}
	head := make([]byte, len(magic)+4)
	if err := r.take(head); err != nil || string(head[:len(magic)]) != magic {
		return errors.New("this is not a Morrow backup")
	}
	if v := binary.BigEndian.Uint32(head[len(magic):]); v != version {
		return fmt.Errorf("the backup has format %d, and this release reads %d: it is damaged, or needs a newer release", v, version)
	}
	_, _ = r.sum.Write(head)
	for r.next(); r.err == nil && r.kind == kindSection && len(r.content) == 8; {
		number := binary.BigEndian.Uint64(r.content)
		r.next()
		err := visit(number, r)
		if err == nil {
			_, err = io.Copy(io.Discard, r)
		}
		if r.err == nil && err != nil {
			return err
		}
	}
	if r.err != nil {
		return r.err
	}
	if _, err := r.from.ReadByte(); r.kind != kindEnd || !errors.Is(err, io.EOF) {
		return fmt.Errorf("the backup is damaged: it has bytes that do not belong, near byte %d", r.offset)
	}
	return nil
}

type reader struct {
	from   *bufio.Reader
	sum    hash.Hash32
	offset int64
	buffer []byte

	// The current chunk, less what has been read of it.
	kind    byte
	content []byte
	err     error
}

func (r *reader) take(p []byte) error {
	n, err := io.ReadFull(r.from, p)
	r.offset += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the backup is cut off at byte %d", r.offset)
	}
	return err
}

func (r *reader) next() {
	var head [5]byte
	var stored [4]byte
	start := r.offset
	if r.err = r.take(head[:]); r.err != nil {
		return
	}
	size := binary.BigEndian.Uint32(head[1:])
	content := r.buffer[:min(size, chunkBytes)]
	if r.err = r.take(content); r.err == nil {
		r.err = r.take(stored[:])
	}
	_, _ = r.sum.Write(head[:])
	_, _ = r.sum.Write(content)
	if r.err == nil && r.sum.Sum32() != binary.BigEndian.Uint32(stored[:]) {
		r.err = fmt.Errorf("the backup is damaged: the part from byte %d fails its checksum", start)
	}
	r.kind, r.content = head[0], content
}

func (r *reader) Read(p []byte) (int, error) {
	for r.err == nil && r.kind == kindData && len(r.content) == 0 {
		r.next()
	}
	if r.err != nil {
		return 0, r.err
	}
	if r.kind != kindData {
		return 0, io.EOF
	}
	n := copy(p, r.content)
	r.content = r.content[n:]
	return n, nil
}

package ledger

import (
	"bufio"
	"errors"
	"io"
	"slices"
)

// scanner reads a ledger from front to back, in large reads.
type scanner struct {
	from        io.Reader
	bucket      uint64
	offset, end uint64 // of the next byte to take, and of the last block
	buf, unread []byte
}

// peek returns the next n bytes. They are valid until the next peek.
func (s *scanner) peek(n int) ([]byte, error) {
	if have := len(s.unread); have < n {
		if len(s.buf) < n {
			s.buf = make([]byte, n+n/8)
		}
		copy(s.buf, s.unread)
		got, err := io.ReadAtLeast(s.from, s.buf[have:], n-have)
		if s.unread = s.buf[:have+got]; err != nil {
			return nil, readFailure(err, s.bucket, s.offset+uint64(len(s.unread)))
		}
	}
	return s.unread[:n], nil
}

func (s *scanner) take(n int) ([]byte, error) {
	b, err := s.peek(n)
	if err == nil {
		s.unread, s.offset = s.unread[n:], s.offset+uint64(n)
	}
	return b, err
}

// block takes the next block, checks it, and returns it with its frame.
func (s *scanner) block() (kind, []byte, error) {
	offset := s.offset
	b, err := s.peek(headerSize)
	if err != nil {
		return 0, nil, err
	}
	k, size := parseHeader(b)
	if size > maxBlock || offset+uint64(size) > s.end {
		return 0, nil, damaged(s.bucket, offset, "block out of bounds")
	}
	if b, err = s.take(size); err == nil {
		_, err = checkBlock(b, k, s.bucket, offset)
	}
	return k, b, err
}

// Verify checks every byte of a bucket's ledger, and that nothing follows it.
func Verify(from io.Reader, bucket uint64) error {
	_, err := Copy(io.Discard, from, bucket)
	return err
}

// Copy is Verify that also passes the ledger on. It writes only bytes that it
// has checked, and all of them only if the whole is sound. A failure to read
// is a *ReadError, and a failure to write is not.
func Copy(to io.Writer, from io.Reader, bucket uint64) (size int64, err error) {
	const bufferSize = 64 << 10
	s := scanner{from: from, bucket: bucket, buf: make([]byte, bufferSize)}
	front, err := s.take(frontSize)
	if errors.Is(err, ErrDamaged) {
		front = s.unread // a newer format may have a shorter front
	} else if err != nil {
		return 0, err
	}
	r, err := parseFront(front, bucket)
	if err != nil {
		return 0, err
	}
	s.end = r.KeysEnd
	out := bufio.NewWriterSize(to, bufferSize)
	for checked := front; ; {
		if s.offset == r.size() {
			checked = slices.Clone(checked)
			if err := s.atEnd(); err != nil {
				return 0, err
			}
		}
		if _, err := out.Write(checked); err != nil {
			return 0, err
		}
		if s.offset == r.size() {
			return int64(s.offset), out.Flush()
		}
		if checked, err = s.part(&r); err != nil {
			return 0, err
		}
	}
}

// part takes and checks whatever comes next after the front.
func (s *scanner) part(r *root) (b []byte, err error) {
	switch offset := s.offset; {
	case offset < r.KeysEnd:
		_, b, err = s.block()
	case offset < r.filterAt():
		b, err = s.take(int(r.filterAt() - offset))
		if slices.ContainsFunc(b, func(c byte) bool { return c != 0 }) {
			err = damaged(s.bucket, offset, "bad padding")
		}
	default:
		if b, err = s.take(int(min(r.size()-offset, 64*lineSize))); err == nil {
			err = checkLines(b, s.bucket, offset)
		}
	}
	return b, err
}

func (s *scanner) atEnd() error {
	if len(s.unread) == 0 {
		_, err := io.ReadFull(s.from, s.buf[:1])
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return &ReadError{s.bucket, err}
		}
	}
	return damaged(s.bucket, s.offset, "bytes after the end")
}

package ledgerstore

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/morrow/morrow/internal/storage/ledger"
)

// Receive reads a bucket's ledger to its end, verifies it and makes it durable,
// in place of any copy here. If nothing refers to the bucket, it stays until
// something has or until the next Sweep.
func (s *Store) Receive(ctx context.Context, bucket uint64, from io.Reader) error {
	s.mu.Lock()
	e := s.entry(bucket)
	unclaimed := !e.needed()
	e.refs++
	s.mu.Unlock()

	err := s.receive(ctx, e, from)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && unclaimed && !e.live && e.refs == 1 {
		e.unclaimed = true
	}
	s.unref(e)
	return err
}

// receive needs a reference to e.
func (s *Store) receive(ctx context.Context, e *entry, from io.Reader) error {
	return s.install(ctx, e, func(to ledger.Destination) (int64, error) { return ledger.Copy(to, from, e.bucket) })
}

// Send streams a bucket's file, which is kept until the stream is closed. It
// fails with ErrNotFound if there is none yet. The file is verified on its way:
// damage ends the stream early with ErrDamaged, and starts a repair.
func (s *Store) Send(bucket uint64) (_ io.ReadCloser, size int64, err error) {
	s.mu.Lock()
	e := s.entries[bucket]
	switch {
	case e == nil || !e.built:
		err = fmt.Errorf("bucket %d: %w", bucket, ErrNotFound)
	case e.damage != nil:
		err = asDamage(e.damage)
	default:
		e.refs++
	}
	s.mu.Unlock()
	if err != nil {
		return nil, 0, err
	}
	failure := func(err error) error {
		if s.suspect(err) != nil {
			return asDamage(err)
		}
		return err
	}
	root, err := s.open(e)
	if err != nil {
		defer s.release(e)
		return nil, 0, failure(err)
	}
	r, w := io.Pipe()
	go func() {
		defer s.release(e)
		w.CloseWithError(failure(s.copyFile(w, bucket)))
	}()
	return r, root.Size(), nil
}

// copyFile opens the file anew, so it sees what now has its name.
func (s *Store) copyFile(to io.Writer, bucket uint64) error {
	f, err := s.config.Storage.Open(FileName(bucket))
	if err != nil {
		return &ledger.ReadError{Bucket: bucket, Err: err}
	}
	defer func() { _ = f.Close() }() // it was only read
	_, err = ledger.Copy(to, io.NewSectionReader(f, 0, math.MaxInt64), bucket)
	return err
}

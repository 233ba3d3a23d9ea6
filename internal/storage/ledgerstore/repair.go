package ledgerstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/storage/ledger"
)

const (
	alarmEvery = 10 * time.Second
	// stallLimit is how long a peer may send nothing.
	stallLimit = 15 * time.Second
	// recheckRest keeps a read error that Verify cannot see from causing a busy loop.
	recheckRest = 250 * time.Millisecond
)

var errNoPeer = errors.New("no peer has a copy")

// Damaged lists the buckets whose files await repair, in order.
func (s *Store) Damaged() (buckets []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for bucket, e := range s.entries {
		if e.damage != nil {
			buckets = append(buckets, bucket)
		}
	}
	slices.Sort(buckets)
	return buckets
}

func asDamage(err error) error {
	if errors.Is(err, ErrDamaged) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

// suspect starts the repair of the file that err blames, and returns its entry,
// if there is one.
func (s *Store) suspect(err error) *entry {
	read, ok := errors.AsType[*ledger.ReadError](err)
	if !ok {
		return nil
	}
	if errors.Is(err, ledger.ErrNewer) {
		select {
		case s.failed <- err:
			s.config.Logger.Error("cannot read a ledger", "error", err)
		default:
		}
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[read.Bucket]
	if e == nil {
		return &entry{} // deleted meanwhile, so there is nothing to wait for
	}
	if e.built {
		s.condemn(e, read)
	}
	return e
}

// expect returns the entry of a bucket that should be built or planned. It needs
// the lock, and the caller must make the entry needed.
func (s *Store) expect(bucket uint64) *entry {
	e := s.entry(bucket)
	if !e.built && e.recipe == nil {
		e.setBuilt()
		s.condemn(e, &ledger.ReadError{Bucket: bucket, Err: fs.ErrNotExist})
	}
	return e
}

// condemn needs the lock.
func (s *Store) condemn(e *entry, damage error) {
	if e.damage != nil {
		return
	}
	e.damage = damage
	s.repairs.add(job{
		wanted:    func() bool { return e.damage != nil },
		run:       func(ctx context.Context) error { return s.repair(ctx, e) },
		notBefore: e.mended.Add(recheckRest),
	})
}

// mend needs the lock.
func (s *Store) mend(e *entry) {
	if e.damage != nil {
		e.damage, e.mended, e.alarmed = nil, time.Now(), time.Time{}
	}
	s.announce()
}

// reads reports whether e is a merge that still depends on input. It needs the lock.
func (e *entry) reads(input *entry) bool {
	return e.recipe != nil && slices.ContainsFunc(e.recipe.inputs, func(in *entry) bool { return in == input || in.reads(input) })
}

// holdMergesOf takes a reference to each merge that waits for e, the newest first. It needs the lock.
func (s *Store) holdMergesOf(e *entry) (merges []*entry) {
	for _, other := range s.entries {
		if other.reads(e) {
			other.refs++
			merges = append(merges, other)
		}
	}
	slices.SortFunc(merges, func(a, b *entry) int { return cmp.Compare(b.bucket, a.bucket) })
	return merges
}

// repair fetches e's file. Peers that are ahead have deleted a merge's inputs,
// so failing that it fetches the result of a merge that waits for e.
func (s *Store) repair(ctx context.Context, e *entry) error {
	s.mu.Lock()
	damage := e.damage
	if damage == nil {
		s.mu.Unlock()
		return nil
	}
	merges := s.holdMergesOf(e)
	e.refs++
	s.mu.Unlock()

	err := s.replace(ctx, e, damage)
	superseded := false
	for i := 0; err != nil && !superseded && i < len(merges); i++ {
		if superseded = s.fetch(ctx, merges[i]) == nil; superseded {
			s.config.Logger.Warn("fetched a merged ledger in place of its damaged input", "bucket", merges[i].bucket, "input", e.bucket)
		}
	}
	s.release(append(merges, e)...)
	if err != nil && !superseded && ctx.Err() == nil {
		s.alarm(e, damage, err)
	}
	return err
}

func (s *Store) replace(ctx context.Context, e *entry, damage error) error {
	// The error may have passed, like a lack of descriptors, or have come from a
	// file that was replaced since.
	if s.copyFile(meter(func(int) error { return ctx.Err() }), e.bucket) == nil {
		e.file.close()
		s.mu.Lock()
		defer s.mu.Unlock()
		e.onDisk = true
		s.mend(e)
		return nil
	}
	if err := s.fetch(ctx, e); err != nil {
		return err
	}
	s.config.Logger.Warn("replaced a damaged ledger with a peer's copy", "bucket", e.bucket, "damage", damage)
	return nil
}

// fetch needs a reference to e.
func (s *Store) fetch(ctx context.Context, e *entry) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	failures := errNoPeer
	for body, err := range s.config.Fetch(ctx, e.bucket) {
		if err == nil {
			if err = s.download(ctx, e, body); err == nil {
				return nil
			}
		}
		failures = fmt.Errorf("%w; %w", failures, err)
	}
	return failures
}

// download gives up on a peer that stalls, by closing its stream.
func (s *Store) download(ctx context.Context, e *entry, body io.ReadCloser) error {
	ctx, cancel := context.WithCancel(ctx)
	closed := make(chan struct{})
	context.AfterFunc(ctx, func() {
		_ = body.Close()
		close(closed)
	})
	stall := time.AfterFunc(stallLimit, cancel)
	err := s.receive(ctx, e, io.TeeReader(body, meter(func(int) error {
		stall.Reset(stallLimit)
		return nil
	})))
	stall.Stop()
	cancel()
	<-closed
	return err
}

func (s *Store) alarm(e *entry, damage, cause error) {
	s.mu.Lock()
	due, unread := e.damage != nil && e.needed() && time.Since(e.alarmed) >= alarmEvery, e.onlyPinned()
	if due {
		e.alarmed = time.Now()
	}
	s.mu.Unlock()
	switch {
	case !due:
	case unread:
		s.config.Logger.Warn("a ledger that only an old snapshot needs is damaged", "bucket", e.bucket, "damage", damage, "error", cause)
	default:
		s.config.Logger.Error("a ledger is damaged and no good copy can be had: its messages cannot be delivered until there is one",
			"bucket", e.bucket, "file", FileName(e.bucket), "holds", s.config.Describe(e.bucket), "damage", damage, "error", cause)
	}
}

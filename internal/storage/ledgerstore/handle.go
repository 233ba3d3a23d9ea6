package ledgerstore

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledger"
)

// Handle keeps one bucket readable until Release, even if it is dropped. It is
// safe for concurrent use. A call that meets damage starts a repair and waits
// for it until its context ends, and then returns ErrDamaged.
type Handle struct {
	store    *Store
	entry    *entry
	released atomic.Bool
}

// Acquire does no I/O. It fails if the bucket is not in the registry.
func (s *Store) Acquire(bucket uint64) (*Handle, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[bucket]
	if e == nil || !e.live {
		return nil, false
	}
	e.refs++
	return &Handle{store: s, entry: e}, true
}

// Release can be repeated.
func (h *Handle) Release() {
	if !h.released.Swap(true) {
		h.store.release(h.entry)
	}
}

// Read is ledger.View's.
func (h *Handle) Read(ctx context.Context, q ledger.Query) (records []byte, next record.Position, err error) {
	err = h.Use(ctx, func(v ledger.View) (err error) {
		records, next, err = v.Read(q)
		return err
	})
	return records, next, err
}

// Fill is ledger.View's.
func (h *Handle) Fill(ctx context.Context, b *ledger.Batch) error {
	return h.Use(ctx, func(v ledger.View) error { return v.Fill(b) })
}

// Get returns the record at a position.
func (h *Handle) Get(ctx context.Context, at record.Position) (r record.Record, ok bool, err error) {
	one := ledger.Batch{Records: []record.Record{{Position: at}}}
	if err := h.Fill(ctx, &one); err != nil || one.Records[0].Body == nil {
		return record.Record{}, false, err
	}
	return one.Records[0], true, nil
}

// FindKeys calls found for each record whose key has hashes[i] as its record.HashKey.
func (h *Handle) FindKeys(ctx context.Context, hashes []uint64, found func(i int, at record.Position)) error {
	return h.find(ctx, func(v ledger.View) ([]ledger.Match, error) { return v.FindKeys(hashes) }, found)
}

// FindTag is ledger.View's.
func (h *Handle) FindTag(ctx context.Context, hash uint64, from record.Position, most int) (at []record.Position, next record.Position, err error) {
	err = h.Use(ctx, func(v ledger.View) (err error) {
		at, next, err = v.FindTag(hash, from, most)
		return err
	})
	return at, next, err
}

// FindIDs calls found for each record that has ids[i].
func (h *Handle) FindIDs(ctx context.Context, ids []record.ID, found func(i int, at record.Position)) error {
	return h.find(ctx, func(v ledger.View) ([]ledger.Match, error) { return v.FindIDs(ids) }, found)
}

func (h *Handle) find(ctx context.Context, ask func(ledger.View) ([]ledger.Match, error), found func(int, record.Position)) error {
	return h.Use(ctx, func(v ledger.View) error {
		matches, err := ask(v)
		for _, m := range matches {
			found(m.Index, m.At)
		}
		return err
	})
}

// Stat gives zeros until the ledger is built, and no segments while its root is
// damaged. The first call may read the root.
func (h *Handle) Stat() (segments int, size int64, built bool) {
	s, e := h.store, h.entry
	s.mu.Lock()
	size, built = e.size, e.built
	s.mu.Unlock()
	if !built {
		return 0, 0, false
	}
	r, err := s.open(e)
	if err != nil {
		s.suspect(err)
		return 0, size, true
	}
	return r.Segments(), r.Size(), true
}

// Built is closed once the ledger is durable.
func (h *Handle) Built() <-chan struct{} {
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	return h.entry.ready
}

// Use calls read with the bucket's content, and again after each repair. A View gives no results with an error.
func (h *Handle) Use(ctx context.Context, read func(ledger.View) error) error {
	s, e := h.store, h.entry
	for {
		if h.released.Load() {
			return fmt.Errorf("read bucket %d: %w", e.bucket, errReleased)
		}
		merging, err := s.view(e, read)
		if err == nil {
			return nil
		}
		if s.files.closed.Load() {
			return ErrClosed
		}
		culprit := s.suspect(err)
		if culprit == nil {
			return err
		}
		// Once a merge is built or fetched, its damaged input no longer matters.
		waited := s.await(ctx, func() bool { return culprit.damage == nil || merging && !e.reads(culprit) })
		if errors.Is(waited, ErrClosed) {
			return waited
		} else if waited != nil {
			return asDamage(err)
		}
	}
}

// view calls read with e's file, or with what stands in for it.
func (s *Store) view(e *entry, read func(ledger.View) error) (standIn bool, err error) {
	if r := e.reader.Load(); r != nil {
		return false, read(r)
	}
	var held []*entry
	s.mu.Lock()
	standIn = e.recipe != nil
	open := s.resolve(e, &held)
	s.mu.Unlock()
	defer s.release(held...)
	v, err := open()
	if err != nil {
		return standIn, err
	}
	return standIn, read(v)
}

// resolve needs the lock. It takes a reference to each file behind e, and
// returns the part of the work that must be done without the lock.
func (s *Store) resolve(e *entry, held *[]*entry) func() (ledger.View, error) {
	r := e.recipe
	if r == nil {
		e.refs++
		*held = append(*held, e)
		return func() (ledger.View, error) { return s.open(e) }
	}
	if r.sealed != nil {
		return func() (ledger.View, error) { return r.sealed, nil }
	}
	inputs := make([]func() (ledger.View, error), len(r.inputs))
	for i, in := range r.inputs {
		inputs[i] = s.resolve(in, held)
	}
	return func() (_ ledger.View, err error) {
		m := &ledger.Merging{Plan: r.plan, Inputs: make([]ledger.View, len(inputs))}
		for i, open := range inputs {
			if m.Inputs[i], err = open(); err != nil {
				return nil, err
			}
		}
		return m, nil
	}
}

// open needs a reference to e, which is built.
func (s *Store) open(e *entry) (*ledger.Reader, error) {
	if r := e.reader.Load(); r != nil {
		return r, nil
	}
	r, err := ledger.Open(&e.file, e.bucket, s.cache)
	if err == nil {
		e.reader.Store(r)
	}
	return r, err
}

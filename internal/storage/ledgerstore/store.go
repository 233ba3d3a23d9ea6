// Package ledgerstore keeps one node's ledgers. It builds them in the background,
// serves their content from the moment they are planned, repairs them from peers,
// and deletes each once nothing refers to it.
//
// A file that the log can make again needs no reference: after a restart the
// replayed log plans it anew, from the files of a retained snapshot.
package ledgerstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/morrow/morrow/internal/storage/blockcache"
	"github.com/morrow/morrow/internal/storage/ledger"
)

var (
	// ErrDamaged means that a ledger is damaged or missing, and not yet repaired.
	ErrDamaged = ledger.ErrDamaged
	// ErrNotFound means that this node has no file for a bucket.
	ErrNotFound = errors.New("no such ledger on this node")
	// ErrClosed ends what was waiting when the store closed.
	ErrClosed = errors.New("the ledger store is closed")

	errReleased = errors.New("used after Release")
)

// Store is safe for concurrent use.
type Store struct {
	config    Config
	cache     *blockcache.Cache
	files     filePool
	temps     atomic.Uint64
	recalling atomic.Int32
	failed    chan error
	stop      context.CancelFunc
	stopped   <-chan struct{}
	workers   sync.WaitGroup

	mu      sync.Mutex // never held during I/O
	entries map[uint64]*entry
	changed chan struct{} // closed and replaced when a ledger is built, abandoned or repaired
	swept   bool
	closed  bool
	backlog int64 // bytes of sealed buckets not yet on disk

	// Recalls have a queue of their own, since they wait for the object store.
	seals, merges, recalls, deletes, repairs queue
}

// Open reads no ledger. The files that it finds stay at least until Sweep.
func Open(config Config) (*Store, error) {
	config = config.withDefaults()
	s := &Store{
		config:  config,
		cache:   config.Memory.cache.Share(),
		files:   filePool{storage: config.Storage, limit: max(config.OpenFiles, 1)},
		failed:  make(chan error, 1),
		entries: map[uint64]*entry{},
		changed: make(chan struct{}),
	}
	if err := s.findFiles(); err != nil {
		return nil, fmt.Errorf("open the ledger folder: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop, s.stopped = stop, ctx.Done()
	for _, q := range []*queue{&s.seals, &s.merges, &s.recalls, &s.deletes, &s.repairs} {
		q.wake = make(chan struct{}, 1)
		s.workers.Go(func() { s.work(ctx, q) })
	}
	s.workers.Go(func() { s.scrub(ctx) })
	return s, nil
}

func (s *Store) findFiles() error {
	sizes, err := s.config.Storage.List()
	if err != nil {
		return err
	}
	for name, size := range sizes {
		if bucket, ok := ParseFileName(name); ok {
			e := s.entry(bucket)
			e.onDisk, e.size, e.unclaimed = true, size, true
			e.setBuilt()
		} else if strings.HasSuffix(name, tempSuffix) {
			if err := s.config.Storage.Delete(name); err != nil {
				return err
			}
		}
	}
	// The last process may have died between a rename and its sync.
	return s.config.Storage.Sync()
}

// Close stops the background work and closes the files. It can be repeated.
func (s *Store) Close() error {
	s.stop()
	s.workers.Wait()
	s.files.close()
	s.leaveMemory()
	return nil
}

// Failed gives the reason why the node must stop: a ledger of a newer format.
func (s *Store) Failed() <-chan error { return s.failed }

// Bytes is the size of the ledgers that are on disk.
func (s *Store) Bytes() (bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		if e.built {
			bytes += e.size
		}
	}
	return bytes
}

// CachedBytes is the memory that the cache holds.
func (s *Store) CachedBytes() int64 { return s.cache.Bytes() }

// Backlogged reports whether sealed buckets that are not yet on disk are past
// their bound in bytes, in all stores that share the Memory.
func (s *Store) Backlogged() bool {
	return s.config.Memory.backlog.Load() > s.config.Memory.backlogBytes
}

// WaitForRoom returns once the store is not Backlogged. Room that another store makes does not wake it.
func (s *Store) WaitForRoom(ctx context.Context) error {
	if !s.Backlogged() {
		return nil
	}
	return s.await(ctx, func() bool { return !s.Backlogged() })
}

// await calls done under the lock, at once and after each change, until it is true.
func (s *Store) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		ok, changed := done(), s.changed
		s.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.stopped:
			return ErrClosed
		}
	}
}

// announce needs the lock.
func (s *Store) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
	s.merges.poke()
	s.recalls.poke()
}

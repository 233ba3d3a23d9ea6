package ledgerstore

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/morrow/morrow/internal/storage/ledger"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
)

// entry is all that the store knows of one bucket. It is in one of three states:
// planned (it has a recipe), built, or awaited (a manifest names a file that has
// not arrived). What follows naming is guarded by the store's lock, and so are
// the methods in this file that do not take it.
type entry struct {
	bucket uint64
	file   pooledFile
	reader atomic.Pointer[ledger.Reader] // only while built
	naming sync.Mutex                    // held while its file is renamed or deleted; taken before the store's lock

	live      bool // in the registry
	unclaimed bool // found or received with nothing referring to it: kept until Sweep
	refs      int  // pins, handles, transfers and the merges that read it
	pins      int  // how many of refs are pins

	topic   string // for Observe; empty for a file that nothing has claimed
	recipe  *recipe
	built   bool
	ready   chan struct{} // closed while built
	onDisk  bool          // a file may have its name, sound or not
	size    int64
	damage  error // why it needs repair
	mended  time.Time
	alarmed time.Time
}

func (e *entry) needed() bool { return e.live || e.unclaimed || e.refs > 0 }

func (e *entry) setBuilt() {
	if !e.built {
		e.built = true
		close(e.ready)
	}
}

// entry finds or adds one. The caller must make it needed.
func (s *Store) entry(bucket uint64) *entry {
	e := s.entries[bucket]
	if e == nil {
		e = &entry{bucket: bucket, ready: make(chan struct{})}
		e.file.pool, e.file.bucket = &s.files, bucket
		s.entries[bucket] = e
	}
	// Until the log is replayed, a later entry of it may claim the file again.
	e.unclaimed = e.unclaimed && !s.swept
	return e
}

func (s *Store) unref(entries ...*entry) {
	for _, e := range entries {
		e.refs--
		s.collect(e)
	}
}

func (s *Store) release(entries ...*entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unref(entries...)
}

// collect abandons the build and deletes the file of an entry that is not needed.
func (s *Store) collect(e *entry) {
	if e.needed() {
		return
	}
	s.dropRecipe(e)
	if !e.onDisk {
		s.forget(e)
		return
	}
	s.deletes.add(job{
		wanted: func() bool { return e.onDisk && !e.needed() },
		run:    func(context.Context) error { return s.deleteFile(e) },
	})
}

func (s *Store) forget(e *entry) {
	e.damage = nil
	if s.entries[e.bucket] == e {
		delete(s.entries, e.bucket)
	}
}

func (s *Store) deleteFile(e *entry) error {
	e.naming.Lock()
	defer e.naming.Unlock()
	s.mu.Lock()
	if e.needed() {
		s.mu.Unlock()
		return nil
	}
	// Whoever needs the bucket from here on finds it without a file.
	e.built, e.ready, e.damage = false, make(chan struct{}), nil
	e.reader.Store(nil)
	topic := e.topic
	s.mu.Unlock()

	e.file.close()
	s.cache.Forget(e.bucket)
	start := time.Now()
	err := s.config.Storage.Delete(FileName(e.bucket))
	s.config.Observe(topic, OpDelete, time.Since(start), err)
	if err != nil {
		s.config.Logger.Warn("cannot delete a ledger; will try again", "bucket", e.bucket, "error", err)
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	e.onDisk = false
	s.collect(e)
	return nil
}

// Drop says that a bucket has left the registry. Its file goes once no
// snapshot, build, transfer or handle needs it.
func (s *Store) Drop(bucket uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[bucket]; e != nil && e.live {
		e.live = false
		s.collect(e)
	}
}

// Sweep says that the log has been replayed and the snapshots retained, and
// deletes the files that nothing refers to.
func (s *Store) Sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.swept = true
	for _, e := range s.entries {
		if e.unclaimed {
			e.unclaimed = false
			s.collect(e)
		}
	}
}

// Reclaimable is the bytes of a manifest's files that only pins keep.
func (s *Store) Reclaimable(m *ledgerv1.Manifest) (bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range m.GetFiles() {
		if e := s.entries[f.GetBucket()]; e != nil && e.built && e.onlyPinned() {
			bytes += e.size
		}
	}
	return bytes
}

func (e *entry) onlyPinned() bool { return !e.live && e.pins > 0 && e.refs == e.pins }

package ledgerstore

import (
	"cmp"
	"sync/atomic"

	"github.com/morrow/morrow/internal/storage/blockcache"
)

// Memory is what the stores of a node share: one cache, and one bound on the sealed buckets that are not yet on disk.
type Memory struct {
	cache        *blockcache.Cache
	backlog      atomic.Int64
	backlogBytes int64
}

// NewMemory takes 0 for the defaults: 32 MiB of cache, and 64 MiB of sealed buckets.
func NewMemory(cacheBytes, backlogBytes int64) *Memory {
	return &Memory{cache: blockcache.New(cmp.Or(cacheBytes, 32<<20)), backlogBytes: cmp.Or(backlogBytes, 64<<20)}
}

// addBacklog needs the lock. A closed store has no share of the backlog.
func (s *Store) addBacklog(bytes int64) {
	if !s.closed {
		s.backlog += bytes
		s.config.Memory.backlog.Add(bytes)
	}
}

// leaveMemory gives back the store's share of the backlog. Its cached blocks leave as others need the room.
func (s *Store) leaveMemory() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addBacklog(-s.backlog)
	s.closed = true
}

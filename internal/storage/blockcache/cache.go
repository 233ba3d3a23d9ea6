// Package blockcache keeps a node's recently used ledger blocks, up to a bound
// in bytes.
package blockcache

import (
	"container/list"
	"sync"
)

// overhead is about what a block's bookkeeping takes.
const overhead = 160

// Cache is safe for concurrent use. Blocks are never changed or reused, so one
// stays valid after its eviction. A nil *Cache keeps nothing.
type Cache struct {
	*pool
	buckets map[uint64]map[uint64]*list.Element
}

// pool is the memory of one or more caches. Its lock guards them all.
type pool struct {
	mu     sync.Mutex
	limit  int64
	bytes  int64
	recent list.List // of *block, the last used first
}

type block struct {
	owner          *Cache
	bucket, offset uint64
	data           []byte
}

func cost(data []byte) int64 { return int64(cap(data)) + overhead }

// New returns a cache of at most limit bytes.
func New(limit int64) *Cache {
	return (&Cache{pool: &pool{limit: limit}}).Share()
}

// Share returns a cache within the same limit, whose bucket numbers are its own.
func (c *Cache) Share() *Cache {
	return &Cache{pool: c.pool, buckets: map[uint64]map[uint64]*list.Element{}}
}

// Get returns the block at an offset of a bucket's ledger.
func (c *Cache) Get(bucket, offset uint64) ([]byte, bool) {
	if c == nil {
		return nil, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.buckets[bucket][offset]
	if e == nil {
		return nil, false
	}
	c.recent.MoveToFront(e)
	return e.Value.(*block).data, true
}

// Put keeps data, unless it would push out most of the rest.
func (c *Cache) Put(bucket, offset uint64, data []byte) {
	if c == nil || cost(data) > c.limit/2 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.buckets[bucket][offset] != nil {
		return
	}
	for c.bytes+cost(data) > c.limit {
		c.remove(c.recent.Back())
	}
	if c.buckets[bucket] == nil {
		c.buckets[bucket] = map[uint64]*list.Element{}
	}
	c.buckets[bucket][offset] = c.recent.PushFront(&block{c, bucket, offset, data})
	c.bytes += cost(data)
}

// Forget evicts all the blocks of a bucket.
func (c *Cache) Forget(bucket uint64) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.buckets[bucket] {
		c.remove(e)
	}
}

// Bytes is the memory in use, by this cache and those that share with it.
func (c *Cache) Bytes() int64 {
	if c == nil {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}

func (c *Cache) remove(e *list.Element) {
	b := c.recent.Remove(e).(*block)
	c.bytes -= cost(b.data)
	delete(b.owner.buckets[b.bucket], b.offset)
	if len(b.owner.buckets[b.bucket]) == 0 {
		delete(b.owner.buckets, b.bucket)
	}
}

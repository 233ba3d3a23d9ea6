package backlog

import (
	"context"
	"slices"
	"sync"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/ledger"
)

// budget is the work that a call may still do, in bytes of segments read.
type budget int64

const (
	fullBudget budget = 64 << 20
	// slotCost is for testing one slot, or passing one segment.
	slotCost = 64

	// A bucket has about maxParts parts, or fewer that each cost minPartCost to count.
	maxParts    = 256
	minPartCost = 256 << 10
	// maxCachedParts bounds the tallies, at about 80 bytes each.
	maxCachedParts = 1 << 17
	// slotsPerView bounds how long a count holds the state's lock.
	slotsPerView = 256
)

// counted is a set of a topic's records, which within a bucket can only lose them.
type counted struct {
	has  func(t *state.Topic, b *state.Bucket, slot uint64) bool
	size func(b *state.Bucket) int64
	// weighed has bytes counted too, for which a segment that is partly in the set must be read.
	weighed bool
	// subscription is set for that one's backlog, which is made anew for each use.
	subscription uint64
}

func (set *counted) keyOf(bucket uint64) tallyKey {
	if set.subscription != 0 {
		return tallyKey{bucket: bucket, subscription: set.subscription}
	}
	return tallyKey{bucket: bucket, set: set}
}

// part is a run of segments, and what it had of a set when it was last counted.
// So these figures may be too high, and are never too low.
type part struct {
	first   record.Position
	lastDue int64
	stored  int64 // records in the ledger

	records        int64
	bytes, largest int64 // of those records, if the set is weighed
	asOf           int64 // the bucket's size in the set just before the count
}

// tally says where in a bucket the records of a set lie.
type tally struct {
	parts       []part
	storedBytes int64 // of all records in the ledger
	next        int   // the part at which the last recount ran out of budget, or 0
}

// census is a bucket whose tally is in use.
type census struct {
	*pinned
	tally
	reader *Reader
	topic  *state.Topic // its sets are read inside a View only
	set    *counted

	size   int64 // the bucket's records in the set when it was pinned
	excess int64 // those that the parts have too many
	member []bool
}

func (r *Reader) census(t *state.Topic, b *pinned, set *counted) *census {
	return &census{pinned: b, reader: r, topic: t, set: set, size: set.size(&b.Bucket)}
}

// open finds or starts the tally. A ledger that is not yet built has no fixed segments, and is one part.
func (c *census) open(ctx context.Context) error {
	var ok bool
	if c.tally, ok = c.reader.tallies.get(c.set.keyOf(c.ID)); !ok {
		segments, fileBytes, _ := c.ledger.Stat()
		if segments == 0 {
			c.parts = []part{{lastDue: c.LastDue, records: c.size, asOf: c.size}}
			return nil
		}
		partCost := max((fileBytes+slotCost*c.Stored)/maxParts, minPartCost)
		if err := c.ledger.Use(ctx, func(v ledger.View) error { return c.divide(v, partCost) }); err != nil {
			return c.explain(err)
		}
		c.save()
	}
	c.excess = -c.size
	for _, p := range c.parts {
		c.excess += p.records
	}
	return nil
}

func (c *census) save() { c.reader.tallies.put(c.set.keyOf(c.ID), c.tally) }

// divide starts a tally in which every record is in the set.
func (t *tally) divide(v ledger.View, partCost int64) error {
	*t = tally{}
	var stored int64
	err := v.Walk(record.Position{}, record.End, func(s *ledger.Segment) error {
		if n := len(t.parts); n == 0 || t.parts[n-1].bytes+slotCost*t.parts[n-1].stored >= partCost {
			t.parts = append(t.parts, part{first: s.First})
		}
		p, records, bytes := &t.parts[len(t.parts)-1], int64(s.Records), int64(s.Bytes)
		p.lastDue, p.stored, p.bytes, p.largest = s.LastDue, p.stored+records, p.bytes+bytes, max(p.largest, bytes)
		stored, t.storedBytes = stored+records, t.storedBytes+bytes
		return nil
	})
	for i := range t.parts {
		t.parts[i].records, t.parts[i].asOf = t.parts[i].stored, stored
	}
	return err
}

// exact reports whether a part can have lost nothing since it was counted.
func (c *census) exact(p *part) bool { return c.excess <= 0 || p.records == 0 || p.asOf <= c.size }

// recount brings the parts that start before a due time up to date, as far as the
// budget lasts. It stops once it has found every loss, and so a bucket that drains
// from its front costs only the count of that.
func (c *census) recount(ctx context.Context, before int64, work *budget) error {
	n := slices.IndexFunc(c.parts, func(p part) bool { return p.first.Due >= before })
	if n < 0 {
		n = len(c.parts)
	}
	if c.excess <= 0 || *work <= 0 {
		return nil
	}
	defer c.save()
	start := min(c.next, n)
	for step := range n {
		i := (start + step) % n
		if c.exact(&c.parts[i]) {
			continue
		}
		if *work <= 0 {
			c.next = i
			return nil
		}
		if err := c.ledger.Use(ctx, func(v ledger.View) error { return c.count(v, i, work) }); err != nil {
			return c.explain(err)
		}
	}
	if c.next < n || c.excess <= 0 {
		c.next = 0
	}
	return nil
}

func (c *census) count(v ledger.View, i int, work *budget) error {
	p := c.parts[i]
	p.records, p.bytes, p.largest, p.asOf = 0, 0, 0, c.size
	err := c.walk(v, i, func(s *ledger.Segment) error {
		n, err := c.test(s, work)
		if p.records += int64(n); err != nil || n == 0 || !c.set.weighed {
			return err
		}
		if n == s.Records {
			p.bytes, p.largest = p.bytes+int64(s.Bytes), max(p.largest, int64(s.Bytes))
			return nil
		}
		return c.members(s, work, func(e ledger.Entry) { p.bytes, p.largest = p.bytes+int64(e.Size), max(p.largest, int64(e.Size)) })
	})
	if err == nil {
		c.excess -= c.parts[i].records - p.records
		c.parts[i] = p
	}
	return err
}

// walk visits the segments of a part.
func (c *census) walk(v ledger.View, i int, visit func(*ledger.Segment) error) error {
	end := record.End
	if i+1 < len(c.parts) {
		end = c.parts[i+1].first
	}
	return v.Walk(c.parts[i].first, end, visit)
}

// test finds out which records of a segment are in the set, and returns how many.
func (c *census) test(s *ledger.Segment, work *budget) (n int, err error) {
	*work -= slotCost * budget(1+s.Records)
	slots, err := s.Slots()
	c.member = c.member[:0]
	for some := range slices.Chunk(slots, slotsPerView) {
		c.reader.store.View(func(*state.State) {
			for _, slot := range some {
				has := c.set.has(c.topic, &c.Bucket, slot)
				if c.member = append(c.member, has); has {
					n++
				}
			}
		})
	}
	return n, err
}

// members visits the records that the test of a segment has found.
func (c *census) members(s *ledger.Segment, work *budget, visit func(ledger.Entry)) error {
	*work -= budget(s.Bytes)
	outline, err := s.Outline()
	for i, e := range outline {
		if c.member[i] {
			visit(e)
		}
	}
	return err
}

type tallyKey struct {
	bucket       uint64
	set          *counted
	subscription uint64
}

// tallies hands out copies, so that no one waits for another's count. Whichever
// copy comes back last is as true as the others.
type tallies struct {
	mu    sync.Mutex
	known map[tallyKey]tally
	parts int
}

func (ts *tallies) get(key tallyKey) (tally, bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t, ok := ts.known[key]
	t.parts = slices.Clone(t.parts)
	return t, ok
}

// put makes room by forgetting others at random, which in time clears out the buckets that have gone.
func (ts *tallies) put(key tallyKey, t tally) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.known == nil {
		ts.known = map[tallyKey]tally{}
	}
	ts.parts += len(t.parts) - len(ts.known[key].parts)
	delete(ts.known, key)
	for other, old := range ts.known {
		if ts.parts <= maxCachedParts {
			break
		}
		ts.parts -= len(old.parts)
		delete(ts.known, other)
	}
	t.parts = slices.Clone(t.parts)
	ts.known[key] = t
}

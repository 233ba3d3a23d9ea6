package cluster

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/morrow/morrow/raftstore"
)

const (
	maxClockOffset = 2 * time.Second
	// A reading is carried forward by the monotonic clock, so even a dead node's
	// is a witness for a while.
	readingLife = time.Minute
	// clockGrace is how long a leader waits for a majority to agree on the time before it goes on alone.
	clockGrace = 3 * time.Second
	// handOverDelay lets clocks that step together be read again before the leader gives up.
	handOverDelay = 500 * time.Millisecond
)

// reading is a wall clock as it stood at a moment of the monotonic clock.
type reading struct {
	wall int64
	at   time.Time
}

// offset is how far the clock is ahead of wall, at the monotonic time now.
func (r reading) offset(wall, now time.Time) time.Duration {
	return time.Unix(0, r.wall).Add(now.Sub(r.at)).Sub(wall.Round(0))
}

// clocks holds the latest reading of each other node's clock.
type clocks struct {
	mu       sync.Mutex
	readings map[string]reading
}

// note takes a clock that was read between two moments.
func (c *clocks) note(id string, wall int64, after, before time.Time) {
	span := before.Sub(after)
	if span > maxClockOffset/2 {
		return // a pause would pass for an offset
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readings == nil {
		c.readings = map[string]reading{}
	}
	maps.DeleteFunc(c.readings, func(_ string, r reading) bool { return before.Sub(r.at) > readingLife })
	c.readings[id] = reading{wall, after.Add(span / 2)}
}

// offset is 0 for a node with no reading.
func (c *clocks) offset(id string, wall, now time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r, ok := c.readings[id]; ok {
		return r.offset(wall, now)
	}
	return 0
}

// offsets returns those of the other voters that have a reading.
func (c *clocks) offsets(nodes []node, wall, now time.Time) (offsets []time.Duration, voters int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range nodes {
		if !n.Voter {
			continue
		}
		voters++
		if r, ok := c.readings[n.ID]; ok && now.Sub(r.at) <= readingLife {
			offsets = append(offsets, r.offset(wall, now))
		}
	}
	return offsets, voters
}

// clockVerdict is what the other nodes' clocks say about the leader's.
type clockVerdict int

const (
	clockSound    clockVerdict = iota
	clockDoubted               // no majority agrees, with it or against it
	clockOutvoted              // a majority agrees on another time
)

// clockJudge remembers, for one term, what the leader's clock was last trusted to be.
type clockJudge struct {
	trusted      reading // zero if never
	doubtedSince time.Time
}

// judge is given the offsets of other voters' clocks from wall.
func (j *clockJudge) judge(wall, now time.Time, offsets []time.Duration, voters int) clockVerdict {
	agreeing := func(with time.Duration) (n int) {
		for _, offset := range offsets {
			if (offset - with).Abs() <= maxClockOffset {
				n++
			}
		}
		return n
	}
	if 1+agreeing(0) <= voters/2 {
		unmoved := false
		if !j.trusted.at.IsZero() {
			// If the clock has stepped, what it would have shown takes its seat.
			before := j.trusted.offset(wall, now)
			unmoved, offsets = before.Abs() <= maxClockOffset, append(slices.Clip(offsets), before)
		}
		if slices.ContainsFunc(offsets, func(o time.Duration) bool { return o.Abs() > maxClockOffset && agreeing(o) > voters/2 }) {
			j.doubtedSince = time.Time{}
			return clockOutvoted
		}
		if unmoved {
			return clockSound
		}
		if j.doubtedSince.IsZero() {
			j.doubtedSince = now
		}
		if now.Sub(j.doubtedSince) < clockGrace {
			return clockDoubted
		}
	}
	j.trusted, j.doubtedSince = reading{wall.UnixNano(), now}, time.Time{}
	return clockSound
}

// judgeClock compares afresh, so a step since the last probe is caught at once.
func (l *leader) judgeClock(wall time.Time) clockVerdict {
	now := time.Now()
	offsets, voters := l.clocks.offsets(l.nodes(), wall, now)
	l.judging.Lock()
	defer l.judging.Unlock()
	return l.clock.judge(wall, now, offsets, voters)
}

func (g *Group) clockIsSound(wall time.Time) bool {
	if l := g.leading(); l != nil {
		return l.judgeClock(wall) == clockSound
	}
	return raftstore.Voters(g.store.Servers()) == 1
}

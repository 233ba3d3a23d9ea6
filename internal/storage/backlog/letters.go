package backlog

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

const (
	letterBudget budget = 8 << 20
	// letterPatience is short, since the calls that count letters are those that tell of a damaged ledger.
	letterPatience = 2 * time.Second
	// maxOrigins bounds an index, since a producer can give a message any origin.
	maxOrigins = 1 << 14
)

// LetterCount counts dead letters by where they died, within the budget of one call.
type LetterCount struct {
	reader *Reader
	left   budget
}

// CountLetters starts a count. What it reads serves all later ones.
func (r *Reader) CountLetters() *LetterCount { return &LetterCount{r, letterBudget} }

// letterIndex has the slots of a dead-letter topic's waiting letters, by origin.
type letterIndex struct {
	incarnation uint64
	turn        chan struct{} // a lock that can be given up on

	slots    map[uint64]*roaring64.Bitmap
	overflow bool
	// The slots below read are in the index. Those up to reading are, as far as the position at.
	read, reading uint64
	at            record.Position
	// The topic's figures when the slots were last all there and all waiting.
	nextSlot uint64
	waiting  int64
}

func originOf(topic, subscription string) uint64 {
	return record.HashKey([]byte(topic + " " + subscription))
}

// Of returns how many letters wait in letterTopic that died in a subscription, or nil if that is not yet known.
func (c *LetterCount) Of(ctx context.Context, letterTopic, topic, subscription string) *int64 {
	var t *state.Topic
	_ = c.reader.view(letterTopic, func(shown *state.Topic) { // one that is missing has none
		if shown.Waiting() > 0 {
			t = shown
		}
	})
	if t == nil {
		return new(int64)
	}
	ctx, cancel := context.WithTimeout(ctx, letterPatience)
	defer cancel()
	x := c.reader.letterIndex(t)
	select {
	case x.turn <- struct{}{}:
		defer func() { <-x.turn }()
	case <-ctx.Done():
		return nil
	}
	if !c.update(ctx, t, x) {
		return nil
	}
	if slots := x.slots[originOf(topic, subscription)]; slots != nil {
		return new(int64(slots.GetCardinality()))
	}
	if x.overflow {
		return nil
	}
	return new(int64)
}

// update reports whether the index has caught up with the topic.
func (c *LetterCount) update(ctx context.Context, t *state.Topic, x *letterIndex) bool {
	var waiting *roaring64.Bitmap
	var nextSlot uint64
	c.reader.store.View(func(*state.State) {
		// With no new slot, the set can only have lost some.
		if nextSlot = t.NextSlot(); nextSlot != x.nextSlot || t.Waiting() != x.waiting {
			waiting = t.WaitingSlots()
		}
	})
	if waiting == nil {
		return true
	}
	for x.read < nextSlot {
		if x.reading == x.read {
			x.reading, x.at = nextSlot, record.Position{}
		}
		if c.left <= 0 || !c.readOn(ctx, t.Name, x) {
			return false
		}
		x.read = x.reading
	}
	// Slots that came during the scan go too, and are read again next time.
	maps.DeleteFunc(x.slots, func(_ uint64, slots *roaring64.Bitmap) bool {
		slots.And(waiting)
		return slots.IsEmpty()
	})
	x.nextSlot, x.waiting = nextSlot, int64(waiting.GetCardinality())
	return true
}

// readOn reports whether it has come to the end.
func (c *LetterCount) readOn(ctx context.Context, topic string, x *letterIndex) bool {
	for r, err := range c.reader.Scan(ctx, Set{Topic: topic, Kind: Waiting, FromSlot: x.read}, x.at, record.End.Due) {
		if err != nil {
			c.left = 0
			return false
		}
		if x.at = r.Position; c.left <= 0 {
			return false
		}
		c.left -= budget(len(r.Body) + slotCost)
		content := r.Body.Unpack()
		if letter, ok := state.ReadLetter(&content); ok {
			x.add(originOf(letter.Topic, letter.Subscription), r.Slot)
		}
	}
	return true
}

func (x *letterIndex) add(origin, slot uint64) {
	if x.slots[origin] == nil {
		if x.overflow = x.overflow || len(x.slots) == maxOrigins; x.overflow {
			return
		}
		x.slots[origin] = roaring64.New()
	}
	x.slots[origin].Add(slot)
}

// letterIndexes has an index for each dead-letter topic that has been counted.
type letterIndexes struct {
	mu      sync.Mutex
	byTopic map[string]*letterIndex
	sweepAt int // how many there may be before those of deleted and empty topics go
}

func (r *Reader) letterIndex(t *state.Topic) *letterIndex {
	all := &r.letters
	all.mu.Lock()
	defer all.mu.Unlock()
	if x := all.byTopic[t.Name]; x != nil && x.incarnation == t.Incarnation {
		return x
	}
	if len(all.byTopic) >= all.sweepAt {
		kept := map[string]*letterIndex{}
		r.store.View(func(s *state.State) {
			for name, x := range all.byTopic {
				if each := s.Topic(name); each != nil && each.Waiting() > 0 {
					kept[name] = x
				}
			}
		})
		all.byTopic, all.sweepAt = kept, 2*len(kept)+1
	}
	x := &letterIndex{incarnation: t.Incarnation, turn: make(chan struct{}, 1), slots: map[uint64]*roaring64.Bitmap{}}
	all.byTopic[t.Name] = x
	return x
}

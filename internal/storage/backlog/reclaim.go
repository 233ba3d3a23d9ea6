package backlog

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	// reclaimEvery is the shortest pause between two rounds.
	reclaimEvery = 2 * time.Second
	// A bucket is left alone if at its pace it drains within so many rounds.
	drainsSoon = 15
	// A ledger is rewritten once more than this share of its bytes is dead.
	deadShare, deadShareWhenFull = 0.5, 0.05
	// maxRewrites bounds those that wait to be built.
	maxRewrites = 256
)

// What a rewrite copies. A bucket that is archived as it is gains records, and so needs a new tally.
var (
	keptHeld     = &counted{has: holds, size: func(b *state.Bucket) int64 { return b.Held }, weighed: true}
	keptArchived = &counted{has: archives, size: keptHeld.size, weighed: true}
)

func holds(t *state.Topic, _ *state.Bucket, slot uint64) bool    { return t.Holds(slot) }
func archives(_ *state.Topic, b *state.Bucket, slot uint64) bool { return b.Archives(slot) }

func kept(b *state.Bucket) *counted {
	if b.Archived() {
		return keptArchived
	}
	return keptHeld
}

// Disks is the members' disks, as the leader knows them.
type Disks interface {
	// FullDisk names a member that has less free than its reserve.
	FullDisk() (node string, full bool)
	// LeastFree is the free space of the member that has the least.
	LeastFree() int64
}

// Reclaim has buckets rewritten without their dead records, until ctx ends. One
// serves all topics, since they share the room that the copies need.
func (r *Reader) Reclaim(ctx context.Context, term Proposer, disks Disks) {
	rc := reclaimer{Reader: r, disks: disks, budget: fullBudget}
	for pause := reclaimEvery; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		began := time.Now()
		rewrites := rc.plan(ctx)
		pause = max(reclaimEvery, 10*time.Since(began))
		for _, w := range rewrites {
			// One that fails is planned again.
			if _, err := term.Propose(ctx, w.command()); err != nil {
				break
			}
		}
	}
}

type reclaimer struct {
	*Reader
	disks  Disks
	budget budget // of one round

	before  map[uint64]int64      // what each bucket with dead records kept in the last round
	unbuilt map[bucketStart]int64 // the bytes of the rewrites that may not be built yet
}

// bucketStart names a bucket across a rewrite, which gives it a new id.
type bucketStart struct {
	topic string
	slot  uint64
}

type rewrite struct {
	bucketStart
	bucket        uint64
	before, after int64 // the ledger's bytes; after may be too high
}

func (w rewrite) command() *logv1.Command {
	return &logv1.Command{Topic: w.topic, Op: &logv1.Command_Merge{Merge: &logv1.Merge{Runs: []*logv1.Merge_Run{{Buckets: []uint64{w.bucket}}}}}}
}

// plan returns one round's rewrites, those that free the most for their cost first.
// A copy comes before the space that it frees, so together they take at most half of what is free.
func (rc *reclaimer) plan(ctx context.Context) []rewrite {
	var buckets pins
	defer buckets.release()
	steady := rc.survey(&buckets)
	share := deadShare
	if _, full := rc.disks.FullDisk(); full {
		share = deadShareWhenFull
	}
	// A context that has ended waits for no repair, so a damaged ledger holds up no other.
	ctx, cancel := context.WithCancel(ctx)
	cancel()

	var worthwhile []rewrite
	work := rc.budget
	for _, i := range rand.Perm(len(steady)) { // each gets its turn at the budget
		if w, ok := rc.census(steady[i], &buckets[i], kept(&buckets[i].Bucket)).weigh(ctx, share, &work); ok {
			worthwhile = append(worthwhile, w)
		}
	}
	slices.SortFunc(worthwhile, func(a, b rewrite) int {
		return cmp.Compare(float64(a.after)/float64(a.before), float64(b.after)/float64(b.before))
	})

	room := rc.disks.LeastFree() / 2
	for _, bytes := range rc.unbuilt {
		room -= bytes
	}
	var planned []rewrite
	for _, w := range worthwhile {
		if w.after <= room && len(rc.unbuilt) < maxRewrites {
			planned, room, rc.unbuilt[w.bucketStart] = append(planned, w), room-w.after, w.after
		}
	}
	return planned
}

// survey pins the buckets that have dead records and are not draining fast, and
// returns the topic of each. It also forgets the rewrites that are built.
func (rc *reclaimer) survey(steady *pins) (topics []*state.Topic) {
	var names []string
	rc.store.View(func(s *state.State) {
		for t := range s.Topics() {
			for range t.AllBuckets {
				names = append(names, t.Name)
				break
			}
		}
	})
	sizes, unbuilt := map[uint64]int64{}, map[bucketStart]int64{}
	for _, name := range names {
		var rewritten pins
		_ = rc.view(name, func(t *state.Topic) {
			for b := range t.AllBuckets {
				if _, ok := rc.unbuilt[bucketStart{name, b.FirstSlot}]; ok {
					rc.pin(&rewritten, b)
				}
				if size := b.Held; size < b.Stored {
					sizes[b.ID] = size
					if before, seen := rc.before[b.ID]; seen && (before-size)*drainsSoon < size {
						rc.pin(steady, b)
						topics = append(topics, t)
					}
				}
			}
		})
		for _, b := range rewritten {
			if _, _, built := b.ledger.Stat(); !built {
				unbuilt[bucketStart{name, b.FirstSlot}] = rc.unbuilt[bucketStart{name, b.FirstSlot}]
			}
		}
		rewritten.release()
	}
	rc.before, rc.unbuilt = sizes, unbuilt
	return topics
}

// weigh reports whether more than a share of the ledger's bytes is dead. Losses
// that the budget leaves unfound are taken to be of the average size.
func (c *census) weigh(ctx context.Context, share float64, work *budget) (w rewrite, worthwhile bool) {
	segments, fileBytes, _ := c.ledger.Stat()
	if segments == 0 || c.open(ctx) != nil {
		return w, false
	}
	limit := (1 - share) * float64(fileBytes)
	if least, _ := c.liveBytes(fileBytes); least >= limit || c.recount(ctx, math.MaxInt64, work) != nil {
		return w, false
	}
	_, most := c.liveBytes(fileBytes)
	likely := most * float64(c.size) / float64(c.size+max(c.excess, 0))
	c.reader.store.View(func(*state.State) {
		if !c.Archived() && c.topic.History.RetainsIn(&c.Bucket) {
			most = float64(fileBytes) // what is retained is copied too, to the archive
		}
	})
	return rewrite{bucketStart{c.topic.Name, c.FirstSlot}, c.ID, fileBytes, int64(most)}, likely < limit
}

// liveBytes bounds what the set takes of the file. Each record has an equal share of the tables and metadata.
func (c *census) liveBytes(fileBytes int64) (least, most float64) {
	overhead, largest := float64(fileBytes-c.storedBytes)/float64(c.Stored), int64(0)
	for _, p := range c.parts {
		most += float64(p.bytes) + overhead*float64(p.records)
		largest = max(largest, p.largest)
	}
	return most - float64(max(c.excess, 0))*(float64(largest)+overhead), most
}

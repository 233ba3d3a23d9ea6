package cold

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	// A ledger is uploaded if this share of its bytes can then leave the disks.
	farShare = 1.0 / 8
	// A bucket is recalled, to be offloaded afresh, once less than this share of its objects' records count.
	liveShare = 1.0 / 4
)

// Proposer is a leader's way into the log.
type Proposer interface {
	Propose(ctx context.Context, command *logv1.Command) (state.Result, error)
}

// Members is the group's replicas, as the leader knows them.
type Members interface {
	// FullDisk names a member that has less free than its reserve.
	FullDisk() (node string, full bool)
	// LeastFree is the free space of the member that has the least.
	LeastFree() int64
	// Settled reports whether a majority has applied an entry, and no member that answers UsesObjects.
	Settled(applied uint64) bool
	// Passive is not nil while the cluster refuses changes.
	Passive() error
}

// Lead is the leader's part, until ctx ends: it has buckets offloaded and recalled, and objects deleted.
func (t *Tier) Lead(ctx context.Context, term Proposer, members Members) {
	if !t.HasStore() {
		return
	}
	l := &leader{Tier: t, term: term, members: members}
	var tasks sync.WaitGroup
	for _, round := range []func(context.Context){l.offload, l.recall} {
		tasks.Go(func() {
			repeat(ctx, func() time.Duration {
				if members.Passive() == nil { // each try reads a whole ledger before it is refused
					round(ctx)
				}
				return tick
			})
		})
	}
	tasks.Go(func() { repeat(ctx, func() time.Duration { return l.ownBorrowed(ctx) }) })
	repeat(ctx, func() time.Duration {
		t.warn(ctx, "delete unused objects", l.sweep(ctx))
		return t.listEvery()
	})
	tasks.Wait()
	t.note(func(s *Stats) { s.OffloadBytes, s.Borrowed = 0, 0 })
}

type leader struct {
	*Tier
	term    Proposer
	members Members
	weighed map[weighing]int64 // the size of a ledger that is worth its upload, or 0. Only offload uses it.
}

type weighing struct {
	bucket uint64
	beyond int64
}

// horizon is the due time from which a bucket's records should be cold. History goes as a whole, once all of it is old.
func (b *bucket) horizon(now int64) int64 {
	switch {
	case b.beyond == 0 || b.Archived() && b.ArchivedAt > now-b.beyond:
		return record.End.Due
	case b.Archived():
		return 1
	}
	return now + b.beyond
}

// buckets returns those of messages, held or retained, that pass a test inside the View.
func (l *leader) buckets(test func(*state.State, *bucket) bool) (found []bucket) {
	l.config.Replica.View(func(s *state.State) {
		for t := range s.Topics() {
			if t.Settings.OffloadBeyond == 0 && !s.HasObjects() {
				continue
			}
			for _, each := range slices.Concat(t.Buckets, t.History.Messages.Buckets) {
				if b := bucketOf(t, each); test(s, &b) {
					found = append(found, b)
				}
			}
		}
	})
	return found
}

func (l *leader) offload(ctx context.Context) {
	now := l.config.Now().UnixMilli()
	var worthwhile []bucket
	var bytes int64
	weighed := map[weighing]int64{}
	for _, b := range l.buckets(func(_ *state.State, b *bucket) bool { return b.horizon(now) < b.ColdFrom() }) {
		key := weighing{b.ID, b.beyond}
		size, known := l.weighed[key]
		if !known {
			if size, known = l.weigh(ctx, &b, b.horizon(now)); !known {
				continue
			}
		}
		if weighed[key] = size; size > 0 {
			worthwhile, bytes = append(worthwhile, b), bytes+size
		}
	}
	l.weighed = weighed
	l.note(func(s *Stats) { s.OffloadBytes = bytes })
	for _, b := range worthwhile {
		err := l.offloadBucket(ctx, &b)
		if l.warn(ctx, "offload a bucket", err); errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
			return
		} else if err == nil {
			l.note(func(s *Stats) { s.OffloadBytes -= weighed[weighing{b.ID, b.beyond}] })
		}
	}
}

// weigh reads only metadata. It knows nothing yet of a ledger that is not built, or is damaged.
func (l *leader) weigh(ctx context.Context, b *bucket, horizon int64) (size int64, known bool) {
	ctx, cancel := context.WithTimeout(ctx, repairPatience)
	defer cancel()
	var far, all float64
	err := l.use(b.ID, func(h *ledgerstore.Handle) error {
		if _, size, known = h.Stat(); !known {
			return nil
		}
		return h.Use(ctx, func(v ledger.View) error {
			far, all = 0, 0
			return v.Walk(record.Position{}, record.End, func(s *ledger.Segment) error {
				overlap := min(s.LastDue+1, b.ColdFrom()) - max(s.First.Due, horizon)
				far += float64(s.Bytes) * float64(max(overlap, 0)) / float64(s.LastDue+1-s.First.Due)
				all += float64(s.Bytes)
				return nil
			})
		})
	})
	if far < farShare*all {
		size = 0
	}
	return size, known && err == nil
}

func (l *leader) offloadBucket(ctx context.Context, b *bucket) error {
	return l.use(b.ID, func(*ledgerstore.Handle) error {
		size, err := l.Upload(ctx, b.ID)
		if err != nil {
			return err
		}
		op := &logv1.Offload{Bucket: b.ID, From: b.horizon(l.config.Now().UnixMilli()), Cluster: l.config.Cluster(), Size: size}
		_, err = l.term.Propose(ctx, &logv1.Command{Topic: b.name, Op: &logv1.Command_Offload{Offload: op}})
		return err
	})
}

// recall brings back one bucket at a time, if it fits in half of the least free space.
func (l *leader) recall(ctx context.Context) {
	_, full := l.members.FullDisk()
	now, room, damaged := l.config.Now().UnixMilli(), l.members.LeastFree()/2, l.damage.all()
	for _, b := range l.buckets(func(s *state.State, b *bucket) bool {
		var bytes, records int64
		for _, number := range b.Objects {
			if _, bad := damaged[number]; bad {
				return false
			}
			bytes, records = bytes+s.Object(number).Size, records+s.Object(number).Records
		}
		if !b.IsCold() || full {
			return false
		}
		live := min(float64(b.Held)/float64(records), 1)
		wasteful := live < liveShare && b.horizon(now) <= b.LastDue
		return (b.beyond == 0 || wasteful) && float64(bytes)*live <= float64(room)
	}) {
		if !l.settle(ctx) {
			return
		}
		// Once it is in the log, every replica must carry it out. So it is tried first.
		err := l.verify(ctx, &b, record.Position{}, record.End.Due)
		if err == nil {
			_, err = l.term.Propose(ctx, &logv1.Command{Topic: b.name, Op: &logv1.Command_Recall{Recall: &logv1.Recall{Bucket: b.ID}}})
		}
		if l.warn(ctx, "bring a bucket back", err); err == nil || errors.Is(err, ErrUnavailable) {
			return
		}
	}
}

// settle gives the members a moment to report that they have applied all that the leader has, and are Settled.
func (l *leader) settle(ctx context.Context) (settled bool) {
	applied := l.config.Replica.Applied()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	repeat(ctx, func() time.Duration {
		if settled = !l.UsesObjects() && l.members.Settled(applied); settled {
			cancel()
		}
		return 20 * time.Millisecond
	})
	return settled
}

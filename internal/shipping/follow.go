package shipping

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host"
	"github.com/morrow/morrow/internal/storage/objectstore"
	"github.com/morrow/morrow/internal/storage/shipment"
	"github.com/morrow/morrow/raftstore"
)

// parallelGroups is how many a follower works on at once.
const parallelGroups = 16

// replicas is those of a standby, or of a restore.
type replicas interface {
	// Replica is nil if there is none of that group.
	Replica(group uint32) *raftstore.Store
	// Replace closes a group's replica, and opens the one that create makes.
	Replace(group uint32, create func() error) error
}

// follower brings a folder's replicas up to what its source has shipped.
type follower struct {
	host     *host.Host
	replicas replicas
}

// progress is how far replicas have come.
type progress struct {
	// at is a time before which they have every write.
	at int64
	// final says that their source is fenced, and that they have its last write.
	final bool
}

// groups lists those that the replicas say their source has: group 0 tells of the catalogue, and that of the rest.
func (f *follower) groups() []uint32 {
	groups := []uint32{0}
	look := func(group uint32, look func(*state.State)) {
		if store := f.replicas.Replica(group); store != nil {
			store.View(look)
		}
	}
	look(0, func(st *state.State) {
		if st.Share() != nil {
			groups = append(groups, names.Catalogue)
		}
	})
	if len(groups) > 1 {
		look(names.Catalogue, func(st *state.State) {
			for group := 1; group < len(st.Catalogue().GetGroups()); group++ {
				groups = append(groups, uint32(group))
			}
		})
	}
	return groups
}

// each takes one step for every group, those that the steps reveal too, and returns the least progress.
func (f *follower) each(ctx context.Context, step func(context.Context, shipment.Group) (progress, error)) (progress, error) {
	var mu sync.Mutex
	least, failures := progress{at: math.MaxInt64, final: true}, map[uint32]error{}
	for done := map[uint32]bool{}; ; {
		pending := slices.DeleteFunc(f.groups(), func(group uint32) bool { return done[group] })
		if len(pending) == 0 {
			break
		}
		var steps errgroup.Group
		steps.SetLimit(parallelGroups)
		for _, group := range pending {
			done[group] = true
			steps.Go(func() error {
				p, err := step(ctx, shipment.Group{Objects: f.host.Objects(), Cluster: f.host.Folder().Identity().Source, Number: group})
				mu.Lock()
				defer mu.Unlock()
				if least = (progress{min(least.at, p.at), least.final && p.final}); err != nil {
					failures[group] = err
				}
				return nil
			})
		}
		_ = steps.Wait() // one group's failure stops no other
	}
	if len(failures) > 0 {
		group := slices.Min(slices.Collect(maps.Keys(failures)))
		return progress{}, fmt.Errorf("%s: %w", names.Group(group), failures[group])
	}
	return least, nil
}

var errNotShipped = errors.New("it has shipped nothing yet")

// catchUp brings a replica to its group's head, by the log if it can, and otherwise from a base.
func (f *follower) catchUp(ctx context.Context, from shipment.Group) (progress, error) {
	head, err := from.Head(ctx)
	if errors.Is(err, objectstore.ErrNotFound) {
		return progress{}, errNotShipped
	} else if err != nil {
		return progress{}, err
	}
	reached := progress{head.At, head.Final}
	generation, index := f.followed(from)
	if chain, last := shipment.Chain(head.Recent, generation, index); generation == head.Generation && last >= head.Index {
		if _, err := f.apply(ctx, from, chain, math.MaxInt64); !errors.Is(err, shipment.ErrDamaged) {
			return reached, err
		}
	}
	listing, err := from.List(ctx)
	if err != nil {
		return progress{}, err
	}
	// A segment past the head may be all that is left of a log that a recovery has cut.
	segments := slices.DeleteFunc(listing.Segments, func(s shipment.Segment) bool { return s.Last > head.Index })
	bases := listing.BasesOf(head.Generation)
	if generation == head.Generation {
		if err = f.applyThrough(ctx, from, segments, head); !errors.Is(err, shipment.ErrDamaged) {
			return reached, err
		}
		_, index = f.followed(from)
		if bases = slices.DeleteFunc(bases, func(b shipment.Base) bool { return b.Index <= index }); len(bases) == 0 {
			return progress{}, err
		}
	}
	if _, err := f.seed(ctx, from, bases); err != nil {
		return progress{}, err
	}
	return reached, f.applyThrough(ctx, from, segments, head)
}

func (f *follower) followed(from shipment.Group) (generation int64, index uint64) {
	if store := f.replicas.Replica(from.Number); store != nil {
		return store.Followed()
	}
	return 0, 0
}

// seed makes a replica from the first of some bases that is sound.
func (f *follower) seed(ctx context.Context, from shipment.Group, bases []shipment.Base) (base shipment.Base, err error) {
	err = fmt.Errorf("%w: it has no base", shipment.ErrDamaged)
	for i := 0; i < len(bases) && errors.Is(err, shipment.ErrDamaged); i++ {
		base = bases[i]
		err = f.replicas.Replace(from.Number, func() error { return raftstore.Seed(ctx, f.host.Folder(), from, base) })
	}
	return base, err
}

func (f *follower) applyThrough(ctx context.Context, from shipment.Group, segments []shipment.Segment, head shipment.Head) error {
	_, index := f.followed(from)
	chain, last := shipment.Chain(segments, head.Generation, index)
	_, err := f.apply(ctx, from, chain, math.MaxInt64)
	if err == nil && last < head.Index {
		return errGap(last)
	}
	return err
}

func errGap(last uint64) error {
	return fmt.Errorf("%w: the segment after entry %d is missing", shipment.ErrDamaged, last)
}

// apply feeds a chain to a replica, and stops before the first entry that was stamped after
// until. Even with an error, it returns a time before which the replica has every write, or 0.
func (f *follower) apply(ctx context.Context, from shipment.Group, chain []shipment.Segment, until int64) (at int64, err error) {
	type download struct {
		entries []shipment.Entry
		err     error
	}
	var downloading sync.WaitGroup
	defer downloading.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	store := f.replicas.Replica(from.Number)
	var ahead []chan download
	for i, segment := range chain {
		for _, next := range chain[i+len(ahead) : min(i+parallelSegments, len(chain))] {
			done := make(chan download, 1)
			ahead = append(ahead, done)
			downloading.Go(func() {
				entries, err := from.Entries(ctx, next)
				done <- download{entries, err}
			})
		}
		d := <-ahead[0]
		if ahead = ahead[1:]; d.err != nil {
			return at, d.err
		}
		entries := d.entries
		if until < math.MaxInt64 {
			entries = raftstore.Through(entries, until)
		}
		if err := store.Follow(ctx, entries); err != nil {
			return at, err
		}
		if len(entries) < len(d.entries) {
			return until, nil
		}
		at = max(at, min(segment.At, until))
	}
	return at, store.AwaitApplied(ctx)
}

package shipping

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/base/human"
	"github.com/morrow/morrow/internal/host"
	"github.com/morrow/morrow/internal/storage/objectstore"
	"github.com/morrow/morrow/internal/storage/shipment"
	"github.com/morrow/morrow/raftstore"
)

// RestoreConfig says what to restore. Only Objects and DataDir are required.
type RestoreConfig struct {
	Objects         *objectstore.Store
	DataDir, NodeID string
	// Source defaults to the only cluster that has shipped to the store.
	Source string
	// To leaves out what was written later.
	To time.Time
	// Paused pauses every subscription.
	Paused bool
}

// Restore makes the data folder of a new one-node cluster, and writes nothing to the store. It returns
// the source, and a time before which the folder has every write. If it fails, it leaves no data.
func Restore(ctx context.Context, config RestoreConfig) (source string, complete time.Time, err error) {
	if source = config.Source; source == "" {
		if source, err = shipment.Find(ctx, config.Objects, true); err != nil {
			return "", complete, err
		}
	}
	// Replicas need a port, which no one is told of.
	h, err := host.Open(host.Config{DataDir: config.DataDir, NodeID: config.NodeID, Listen: "127.0.0.1:0", Objects: config.Objects})
	if err != nil {
		return "", complete, err
	}
	defer h.Close()
	if err := h.Folder().StandBy(); err != nil {
		return "", complete, err
	}
	r := &restorer{until: math.MaxInt64, stores: map[uint32]*raftstore.Store{}}
	if r.follower = (follower{h, r}); !config.To.IsZero() && config.To.Before(time.Unix(0, math.MaxInt64)) {
		r.until = config.To.UnixNano()
	}
	reached, err := r.restore(ctx, source, config.Paused)
	for _, store := range r.stores {
		store.Close()
	}
	if err != nil {
		return "", complete, errors.Join(err, h.Folder().Discard())
	}
	return source, time.Unix(0, reached.at), nil
}

type restorer struct {
	follower
	until int64

	mu     sync.Mutex
	stores map[uint32]*raftstore.Store
}

func (r *restorer) restore(ctx context.Context, source string, paused bool) (progress, error) {
	if err := r.host.Folder().Follow(source); err != nil {
		return progress{}, err
	}
	reached, err := r.each(ctx, r.restoreGroup)
	if err != nil {
		return reached, err
	}
	var stores []*raftstore.Store
	for _, group := range r.groups() {
		stores = append(stores, r.Replica(group))
	}
	return reached, raftstore.Secede(ctx, r.host.Folder(), stores, paused)
}

func (r *restorer) restoreGroup(ctx context.Context, from shipment.Group) (progress, error) {
	// Without its head, a group is restored as far as its segments go.
	head, err := from.Head(ctx)
	if errors.Is(err, objectstore.ErrUnavailable) {
		return progress{}, err
	}
	listing, err := from.List(ctx)
	if err != nil {
		return progress{}, err
	}
	bases, err := r.choose(listing, head.Generation)
	if err != nil {
		return progress{}, err
	}
	base, err := r.seed(ctx, from, bases)
	if err != nil {
		return progress{}, err
	}
	contents, err := from.Contents(ctx, base)
	if err != nil {
		return progress{}, err
	}
	chain, last := shipment.Chain(listing.Segments, base.Generation, base.Index)
	at, err := r.apply(ctx, from, chain, r.until)
	// The base alone serves for its own time, though it is sure to be complete only up to a moment before.
	served := max(at, base.At)
	switch at = max(at, contents.Since); {
	case served >= r.until && (err == nil || errors.Is(err, shipment.ErrDamaged)):
		return progress{at: at}, nil
	case err != nil || base.Generation != head.Generation:
	case last < head.Index:
		err = errGap(last)
	default:
		at = max(at, min(head.At, r.until))
	}
	if errors.Is(err, shipment.ErrDamaged) {
		err = fmt.Errorf("%w; --to %s restores what comes before", err, human.Time(time.Unix(0, served)))
	}
	return progress{at: at}, err
}

// choose returns the bases to try, in order: those that are early enough, of the current generation if it has one.
func (r *restorer) choose(listing shipment.Listing, current int64) ([]shipment.Base, error) {
	if len(listing.Bases) == 0 {
		return nil, fmt.Errorf("%w; if it was made a moment before the cluster was lost, give --to a time before that", errNotShipped)
	}
	earliest := listing.Bases[len(listing.Bases)-1]
	if earliest.At > r.until {
		return nil, fmt.Errorf("the store has nothing from that time: the earliest is %s", human.Time(time.Unix(0, earliest.At)))
	}
	listing.Bases = slices.DeleteFunc(listing.Bases, func(b shipment.Base) bool { return b.At > r.until })
	if bases := listing.BasesOf(current); len(bases) > 0 {
		return bases, nil
	}
	return listing.BasesOf(listing.Bases[0].Generation), nil
}

// Replica implements replicas.
func (r *restorer) Replica(group uint32) *raftstore.Store {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stores[group]
}

// Replace implements replicas. A restore opens each group once.
func (r *restorer) Replace(group uint32, create func() error) error {
	if err := create(); err != nil {
		return err
	}
	store, err := raftstore.Open(raftstore.Config{Host: r.host, Group: group})
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.stores[group] = store
	}
	return err
}

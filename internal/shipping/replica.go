package shipping

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/objectstore"
	"github.com/morrow/morrow/internal/storage/shipment"
	"github.com/morrow/morrow/raftstore"
)

// replica is a Shipper's work for one group.
type replica struct {
	*Shipper
	store    *raftstore.Store
	log      *slog.Logger
	warn     func(context.Context, error)
	retained atomic.Pointer[retained] // nil while it is not known
}

func (r *replica) group() shipment.Group {
	return shipment.Group{Objects: r.config.Host.Objects(), Cluster: r.store.Folder().Identity().Cluster, Number: r.store.Group()}
}

func (r *replica) run(ctx context.Context) {
	for ctx.Err() == nil {
		stopWatching := run(r.watch)
		term, err := r.store.Lead(ctx)
		if stopWatching(); err != nil {
			return
		}
		leading, cancel := context.WithCancel(ctx)
		unhook := context.AfterFunc(term.Context(), cancel)
		for wait := time.Duration(0); pause.For(leading, wait, nil); wait = min(r.config.Every, time.Second) {
			if r.isFounded() {
				r.warn(leading, r.lead(leading, term))
			}
		}
		unhook()
		cancel()
	}
}

// watch has a follower keep the log that is not yet shipped, so that it can go on from there if it is elected.
func (r *replica) watch(ctx context.Context) {
	for pause.For(ctx, max(r.config.Every, time.Second), nil) {
		if group := r.group(); group.Cluster != "" {
			if head, err := group.Head(ctx); !errors.Is(err, objectstore.ErrUnavailable) {
				r.store.HoldLog(head.Index)
				r.store.NoteShipped(head.At)
			}
		}
	}
}

// isFounded tells whether the state is this cluster's, and can be made into another.
func (r *replica) isFounded() (founded bool) {
	cluster := r.group().Cluster
	r.store.View(func(st *state.State) {
		founded = st.ClusterID() == cluster && (r.store.Group() != names.Catalogue || st.Catalogue() != nil)
	})
	return founded
}

// generation is a leader's work on one.
type generation struct {
	*replica
	shipment.Group
	term   *raftstore.Term
	number int64

	based    chan struct{} // closed once the generation has a base
	setBased func()
	logBytes atomic.Int64 // shipped since the last listing

	head shipment.Head // belongs to shipLog
}

// lead ships until the term ends, or the log is broken.
func (r *replica) lead(ctx context.Context, term *raftstore.Term) error {
	g := &generation{replica: r, Group: r.group(), term: term, based: make(chan struct{})}
	g.setBased = sync.OnceFunc(func() { close(g.based) })
	if err := g.resume(ctx); err != nil {
		return err
	}
	defer r.retained.Store(nil)
	defer run(g.tendBases)()
	return g.shipLog(ctx)
}

// resume goes on from the store's head if this replica's log does, and otherwise begins a generation.
func (g *generation) resume(ctx context.Context) error {
	head, err := g.Head(ctx)
	if errors.Is(err, objectstore.ErrUnavailable) {
		return err
	}
	g.store.NoteShipped(head.At)
	if err == nil && g.continues(head) {
		g.head, g.number = head, head.Generation
		g.setBased()
		return nil
	}
	if !errors.Is(err, objectstore.ErrNotFound) {
		g.log.Warn("the log does not go on from what was shipped, so shipping begins again with a snapshot", "shipped_index", head.Index, "error", err)
	}
	g.number = max(g.config.Now().UnixNano(), head.Generation+1)
	g.head = shipment.Head{Generation: g.number, Index: g.store.Applied()}
	g.store.HoldLog(g.head.Index)
	g.head.Term, err = g.store.TermAt(g.head.Index)
	return err
}

func (g *generation) continues(head shipment.Head) bool {
	g.store.HoldLog(head.Index)
	if term, err := g.store.TermAt(head.Index); err != nil || term != head.Term {
		return false
	}
	for index, applied := head.Index, g.store.Applied(); index < applied; {
		entries, err := g.store.Entries(index, applied, segmentBytes)
		if err != nil {
			return false
		}
		index += uint64(len(entries))
	}
	return true
}

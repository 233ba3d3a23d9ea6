// Package cold is one replica's side of the object store.
//
// An object is a ledger as it once was. A cold record lies in an ordinary ledger, with a pointer
// into an object in place of its payload. The leader uploads ledgers and proposes what moves and
// what is deleted. Every replica fetches what comes due, ahead of time, and reads through Resolve.
package cold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/internal/storage/objectstore"
)

const (
	// DefaultGrace is used when Config gives none.
	DefaultGrace = 10 * time.Minute
	// tick is how soon a new bucket, a changed setting or a step of the clock is noticed.
	tick = 500 * time.Millisecond
	// parallelReads is how many requests one call has open.
	parallelReads = 16
)

var (
	// ErrDamaged means that an object is missing, or is not what was written.
	ErrDamaged = errors.New("damaged object")
	// ErrUnavailable means that the store has given no answer.
	ErrUnavailable = objectstore.ErrUnavailable

	errNoStore = fmt.Errorf("%w: this node has no --object-store", ErrUnavailable)
)

// Replica is one copy of the state and its ledgers.
type Replica interface {
	// View shows the state. Within it, every bucket of the registry can be acquired from Ledgers.
	View(look func(*state.State))
	Ledgers() *ledgerstore.Store
	// Applied is the index of the last entry that the state reflects.
	Applied() uint64
}

// Config sets up a Tier. Only Objects and Grace may be left out.
type Config struct {
	Replica Replica
	Objects *objectstore.Store
	// Cluster and Group say where the replica's objects lie. A new node learns its cluster later.
	Cluster func() string
	Group   uint32
	// Dir is for what is fetched ahead. It is made when it is first needed.
	Dir string
	// Grace is the time from an object's tombstone to its deletion.
	Grace  time.Duration
	Now    func() time.Time
	Logger *slog.Logger
}

// Tier is safe for concurrent use. It does nothing by itself: see Follow and Lead.
type Tier struct {
	config  Config
	chunks  *chunks
	damage  damage
	backups atomic.Int32
	keep    atomic.Pointer[func(uint64, time.Time) bool]
	warning rate.Sometimes

	mu    sync.Mutex
	stats Stats
}

// Stats describes a Tier at one moment.
type Stats struct {
	// FetchedBytes are on this node's disk ahead of their time, and UnfetchedBytes should be.
	FetchedBytes, UnfetchedBytes int64
	// UnfetchedDue is when the first of the latter is needed, in Unix milliseconds.
	UnfetchedDue int64

	// OffloadBytes of ledgers wait for their upload. This and the rest are 0 unless the node leads.
	OffloadBytes int64
	// Borrowed objects lie under the id of the cluster that this one was restored from.
	Borrowed int
}

// New reads the folder, and sends no request.
func New(config Config) (*Tier, error) {
	config.Grace = cmp.Or(config.Grace, DefaultGrace)
	chunks, err := openChunks(config.Dir)
	if err != nil {
		return nil, fmt.Errorf("open the folder of fetched payloads: %w", err)
	}
	return &Tier{config: config, chunks: chunks, warning: rate.Sometimes{Interval: alarmEvery}}, nil
}

// HasStore reports whether the node has an object store.
func (t *Tier) HasStore() bool { return t.config.Objects != nil }

// Stats takes no lock that applying holds.
func (t *Tier) Stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := t.stats
	stats.FetchedBytes = t.chunks.size()
	return stats
}

func (t *Tier) note(change func(*Stats)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.stats)
}

func (t *Tier) ownKey(number uint64) string {
	return objectstore.Ledger(t.config.Cluster(), t.config.Group, number)
}

func (t *Tier) key(number uint64) string {
	var cluster string
	t.config.Replica.View(func(s *state.State) { cluster = s.Object(number).GetCluster() })
	return objectstore.Ledger(cmp.Or(cluster, t.config.Cluster()), t.config.Group, number)
}

// warn logs now and then, since a store that is down fails everything that is tried. Damage has its own alarm.
func (t *Tier) warn(ctx context.Context, doing string, err error) {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) && !errors.Is(err, ErrDamaged) && !errors.Is(err, state.ErrStale) {
		t.warning.Do(func() { t.config.Logger.Warn("cannot "+doing+"; will try again", "error", err) })
	}
}

// listEvery is the pause between two listings of the store.
func (t *Tier) listEvery() time.Duration { return t.config.Grace / 4 }

// repeat calls round at once, and again after each pause that it returns, until ctx ends.
func repeat(ctx context.Context, round func() time.Duration) {
	for ctx.Err() == nil {
		pause.For(ctx, round(), nil)
	}
}

// Package backlog reads a topic's records from this node's own memory and
// ledgers: by position, by key or id, and in order. It serves everything but the
// first delivery of a record, which comes from the bucket's actor.
//
// What it returns may have stopped counting by the time that it is used. Commands
// built from it are checked again when they are applied.
package backlog

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/cold"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// patience bounds a read that meets a damaged ledger and waits for its repair.
const patience = 20 * time.Second

// Replica is one copy of the state and its ledgers.
type Replica interface {
	// View shows the state. Within it, every bucket of the registry can be acquired from Ledgers.
	View(look func(*state.State))
	Ledgers() *ledgerstore.Store
	Cold() *cold.Tier
}

// Proposer is a leader's way into the log.
type Proposer interface {
	Propose(ctx context.Context, command *logv1.Command) (state.Result, error)
	Barrier(ctx context.Context) error
}

// Reader is safe for concurrent use.
type Reader struct {
	store Replica

	mu     sync.Mutex
	floors map[floorKey]record.Position

	tallies tallies
	letters letterIndexes
}

// NewReader reads the state and ledgers of a store.
func NewReader(store Replica) *Reader {
	return &Reader{store: store, floors: map[floorKey]record.Position{}}
}

// view shows the topic to f, or refuses if it is missing.
func (r *Reader) view(topic string, f func(*state.Topic)) (err error) {
	r.store.View(func(s *state.State) {
		if t := s.Topic(topic); t != nil {
			f(t)
		} else {
			err = state.NoTopic(topic)
		}
	})
	return err
}

// pinned is a bucket as it was, with its ledger kept readable.
type pinned struct {
	state.Bucket
	ledger *ledgerstore.Handle
}

type pins []pinned

// pin is called inside a View, where every bucket of the registry has a ledger.
func (r *Reader) pin(p *pins, b *state.Bucket) {
	handle, ok := r.store.Ledgers().Acquire(b.ID)
	if !ok {
		panic("a bucket of the registry has no ledger")
	}
	*p = append(*p, pinned{*b, handle})
}

func (p *pins) release() {
	for _, b := range *p {
		b.ledger.Release()
	}
}

// get reads a record that the state or a ledger's table has named.
func (b *pinned) get(ctx context.Context, at record.Position) (record.Record, error) {
	found, ok, err := b.ledger.Get(ctx, at)
	if err == nil && !ok {
		err = errMisplaced
	}
	return found, b.explain(err)
}

func (b *pinned) explain(err error) error {
	if errors.Is(err, ledgerstore.ErrDamaged) {
		return refusal.New(morrowv1.Reason_REASON_LEDGER_DAMAGED, "", "the ledger of bucket %d is damaged, and is being fetched again", b.ID)
	}
	return err
}

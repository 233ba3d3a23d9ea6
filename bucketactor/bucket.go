package bucketactor

import (
	"context"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	actorv1 "github.com/morrow/morrow/proto/morrow/actor/v1"
)

const (
	// MaxPieceBytes is the most that a Read may ask for.
	MaxPieceBytes = 256 << 10
	// maxQueued is one read for each subscription of a topic, and some to spare.
	maxQueued = 1100
	// readTimeout bounds the wait for a damaged ledger's repair, during which the bucket moves anyway.
	readTimeout = time.Second
)

type ask struct {
	envelope *actorv1.Envelope
	asker    *actor.PID
}

// answer is the outcome of the oldest ask. It has no piece if the bucket could not be read.
type answer struct{ piece *actorv1.Piece }

// bucketActor serves one bucket's reads, one at a time and in order.
type bucketActor struct {
	host  *Host
	queue []ask // the first is being read
}

func (b *bucketActor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case ask:
		if i := slices.IndexFunc(b.queue, func(a ask) bool { return a.envelope.Request == m.envelope.Request }); i >= 0 {
			return // a repeat, which the first will answer
		}
		if len(b.queue) == maxQueued {
			reply(ctx, m, nil)
			return
		}
		if b.queue = append(b.queue, m); len(b.queue) == 1 {
			b.readFirst(ctx.Self())
		}
	case answer:
		reply(ctx, b.queue[0], m.piece)
		if b.queue = slices.Delete(b.queue, 0, 1); len(b.queue) > 0 {
			b.readFirst(ctx.Self())
		}
	}
}

func reply(ctx actor.Context, to ask, piece *actorv1.Piece) {
	e := &actorv1.Envelope{Version: to.envelope.Version, Request: to.envelope.Request, Bucket: to.envelope.Bucket, Epoch: to.envelope.Epoch}
	if piece != nil {
		e.Body = &actorv1.Envelope_Piece{Piece: piece}
	} else {
		e.Body = &actorv1.Envelope_NotReady{NotReady: &actorv1.NotReady{}}
	}
	ctx.Send(to.asker, e)
}

func (b *bucketActor) readFirst(self *actor.PID) {
	h, first := b.host, b.queue[0]
	go func() { h.system.Root.Send(self, answer{h.read(first.envelope, first.asker.Address == self.Address)}) }()
}

// read returns nil unless this node hosts the bucket at the asker's epoch, or is the asker's own.
func (h *Host) read(e *actorv1.Envelope, local bool) *actorv1.Piece {
	store := h.stores(e.Group)
	if store == nil {
		return nil
	}
	read := e.GetRead()
	var handle *ledgerstore.Handle
	var counts func(slot uint64) bool
	var mayBeCold bool
	store.View(func(s *state.State) {
		t := s.Topic(read.Topic)
		if t == nil {
			return
		}
		if b := t.Bucket(e.Bucket); b != nil && b.Epoch == e.Epoch && (b.Node == store.NodeID() || local) {
			handle, _ = store.Ledgers().Acquire(b.ID)
			counts, mayBeCold = countsFor(t, read.Subscription), b.IsCold() || store.Ledgers().Recalling()
		}
	})
	if handle == nil {
		return nil
	}
	defer handle.Release()
	if h.reads.Acquire(h.ctx, 1) != nil {
		return nil
	}

	ctx, cancel := context.WithTimeout(h.ctx, readTimeout)
	defer cancel()
	query := ledger.Query{
		From:     record.Position{Due: read.From.GetDue(), Slot: read.From.GetSlot()},
		Until:    read.Until,
		MaxBytes: int(min(read.MaxBytes, MaxPieceBytes)),
		Counts: func(slots []uint64) (some bool) {
			store.View(func(*state.State) { some = slices.ContainsFunc(slots, counts) })
			return some
		},
	}
	records, next, err := handle.Read(ctx, query)
	h.reads.Release(1) // a slow object store must not take the turns of other buckets
	if err != nil {
		h.log.Warn("cannot read a bucket", "topic", read.Topic, "bucket", e.Bucket, "err", err)
		return nil
	}
	if mayBeCold {
		if records, next, err = store.Cold().Complete(ctx, query, records, next); err != nil {
			<-ctx.Done() // or a store that fails quickly would be asked again at once
			return nil
		}
	}
	piece := &actorv1.Piece{Records: records}
	if next != record.End {
		piece.Next = &actorv1.Position{Due: next.Due, Slot: next.Slot}
	}
	return piece
}

// countsFor may be behind the asker's state. That is safe: a slot that has left
// a backlog never returns, so older sets only say yes too often.
func countsFor(t *state.Topic, subscription uint64) func(slot uint64) bool {
	sub := t.Incarnate(subscription)
	if sub == nil && subscription != 0 {
		return t.Holds
	}
	return func(slot uint64) bool { return t.Counts(sub, slot) }
}

package actors

import (
	"math/rand/v2"
	"time"

	"github.com/morrow/morrow/bucketactor"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	actorv1 "github.com/morrow/morrow/proto/morrow/actor/v1"
)

const (
	// askAgainAfter covers a Read or a Piece that was lost on the way.
	askAgainAfter = 400 * time.Millisecond
	// A host that is not ready is usually a follower that has yet to apply the seal.
	firstBackoff = time.Millisecond
	mostBackoff  = 100 * time.Millisecond
)

// cursor is a feed's place in one immutable bucket.
type cursor struct {
	feed   *feed
	bucket *state.Bucket
	epoch  uint64 // at which it last asked

	pieces []piece
	head   record.Record   // the first loaded record, if there is a piece
	rest   []byte          // what follows it in the first piece
	next   record.Position // all that counts before it is loaded, or has been passed
	// A piece that did not fit in memory is not asked for again until it is needed:
	// dropping it makes the room that would have it asked for, without end.
	shed bool

	request  uint64 // 0 unless a Read is open
	reserved int    // the bytes that it asked for
	since    time.Time
	askAt    time.Time
	backoff  time.Duration
	misses   int  // how often the open Read has gone unanswered
	detoured bool // it last went to this node in place of the host
}

type piece struct {
	data    []byte
	records int64
}

func (cu *cursor) loaded() bool { return len(cu.pieces) > 0 }

// at is the first record's position or, with none loaded, a bound below it.
func (cu *cursor) at() record.Position {
	if cu.loaded() {
		return cu.head.Position
	}
	return cu.next
}

// advance passes the head.
func (cu *cursor) advance() {
	cu.pieces[0].records--
	cu.feed.passed++
	if len(cu.rest) == 0 {
		cu.feed.c.reign.loadedBytes.Add(-int64(len(cu.pieces[0].data)))
		cu.pieces[0] = piece{}
		if cu.pieces = cu.pieces[1:]; !cu.loaded() {
			cu.head, cu.rest = record.Record{}, nil
			return
		}
		cu.rest = cu.pieces[0].data
	}
	cu.head, cu.rest, _ = record.Decode(cu.rest) // checked when it arrived
}

// unload gives back the cursor's memory and keeps its place.
func (cu *cursor) unload() {
	cu.stopAsking()
	cu.next = cu.at()
	for _, p := range cu.pieces {
		cu.feed.c.reign.loadedBytes.Add(-int64(len(p.data)))
		cu.feed.c.office.loaded.Add(-p.records)
	}
	cu.pieces, cu.head, cu.rest = nil, record.Record{}, nil
}

func (cu *cursor) stopAsking() {
	if cu.request != 0 {
		delete(cu.feed.c.asked, cu.request)
		cu.feed.c.reign.loadedBytes.Add(-int64(cu.reserved))
		cu.feed.asking--
		cu.request, cu.askAt = 0, time.Time{}
	}
}

// ask sends a Read, or repeats the open one when its time has come or the bucket has moved.
func (cu *cursor) ask(v *view, until int64, maxBytes int) {
	c := cu.feed.c
	if cu.request == 0 {
		cu.request, cu.reserved = rand.Uint64()|1, maxBytes
		if c.asked == nil {
			c.asked = map[uint64]*cursor{}
		}
		c.asked[cu.request] = cu
		c.reign.loadedBytes.Add(int64(maxBytes))
		cu.feed.asking++
		cu.since, cu.misses = v.mono, 0
	}
	if cu.epoch != cu.bucket.Epoch || !v.mono.Before(cu.askAt) {
		if cu.epoch != cu.bucket.Epoch {
			cu.misses = 0 // those were the former host's
		}
		if waited := v.mono.Sub(cu.since); waited >= askAgainAfter {
			c.reign.config.Observer.Loaded(c.topic, waited, false)
			cu.since = v.mono
			cu.missed(v)
		}
		cu.epoch, cu.askAt = cu.bucket.Epoch, v.mono.Add(mostBackoff)
		transport := c.reign.config.Cluster
		address, up := transport.System().Address(), true
		if cu.detoured = c.reign.detours.around(cu.bucket.Node, v.mono); cu.bucket.Node != "" && !cu.detoured {
			address, up = transport.ActorAddress(cu.bucket.Node)
		}
		// The queue to a node that is down has no bound. Its buckets are about to move.
		if up {
			cu.askAt = v.mono.Add(askAgainAfter)
			c.office.root.RequestWithCustomSender(bucketactor.HostAt(address), &actorv1.Envelope{
				Version: uint32(c.reign.config.Store.Format()), Request: cu.request, Bucket: cu.bucket.ID, Epoch: cu.epoch,
				Body: &actorv1.Envelope_Read{Read: &actorv1.Read{
					Topic: c.topic, Subscription: cu.feed.subscription, Until: until, MaxBytes: uint32(cu.reserved),
					From: &actorv1.Position{Due: cu.next.Due, Slot: cu.next.Slot},
				}},
			}, c.self)
		}
	}
	v.wakeBy(cu.askAt)
}

// missed turns, every second time, from the host to this node's own copy or back.
func (cu *cursor) missed(v *view) {
	r, host := cu.feed.c.reign, cu.bucket.Node
	switch cu.misses++; {
	case cu.misses%2 != 0 || host == "" || host == r.config.Store.NodeID():
	case cu.detoured:
		r.detours.end(host)
	case r.detours.begin(host, v.mono):
		r.config.Logger.Warn("a node gives no pieces of its buckets, so the leader reads its own copies; can the two reach each other's actor ports?", "host", host)
	}
}

// receivePiece takes the first good answer to an open Read, from whichever host: all copies are alike.
func (c *coordinator) receivePiece(v *view, e *actorv1.Envelope) {
	cu := c.asked[e.Request]
	if cu == nil {
		return
	}
	records, ok := countRecords(e.GetPiece())
	if !ok {
		cu.backoff = min(max(2*cu.backoff, firstBackoff), mostBackoff)
		cu.askAt = v.mono.Add(cu.backoff)
		return
	}
	cu.stopAsking()
	cu.backoff, cu.next = 0, record.End
	if next := e.GetPiece().Next; next != nil {
		cu.next = record.Position{Due: next.Due, Slot: next.Slot}
	}
	if records == 0 {
		return
	}
	c.reign.config.Observer.Loaded(c.topic, v.mono.Sub(cu.since), true)
	data := e.GetPiece().Records
	if !cu.loaded() {
		cu.head, cu.rest, _ = record.Decode(data)
	}
	cu.pieces = append(cu.pieces, piece{data, records})
	c.reign.loadedBytes.Add(int64(len(data)))
	c.office.loaded.Add(records)
	if cu.shed = c.reign.short() && cu.feed.first() != cu; cu.shed {
		cu.unload()
	}
}

func countRecords(p *actorv1.Piece) (n int64, ok bool) {
	for rest := p.GetRecords(); len(rest) > 0; n++ {
		var err error
		if _, rest, err = record.Decode(rest); err != nil {
			return 0, false
		}
	}
	return n, p != nil
}

// short reports whether loaded records have used up their share of memory.
func (r *reign) short() bool { return r.loadedBytes.Load() > r.config.MemoryBytes/3 }

package coordinator

import (
	"time"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	actorv1 "github.com/morrow/morrow/proto/morrow/actor/v1"
)

const (
	// readAgainAfter covers a Read or a Piece that was lost on the way.
	readAgainAfter = 400 * time.Millisecond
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
	counted  bool   // the open Read counts in the topic's reads
	reserved int    // the bytes that it asked for
	since    time.Time
	readAt   time.Time
	backoff  time.Duration
	misses   int  // how often the open Read has gone unanswered
	fellBack bool // it last went to this node in place of the host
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
	cu.feed.c.loaded.Records--
	if len(cu.rest) == 0 {
		cu.feed.c.loaded.Bytes -= int64(len(cu.pieces[0].data))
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
	cu.stopReading()
	cu.next = cu.at()
	for _, p := range cu.pieces {
		cu.feed.c.loaded.Bytes -= int64(len(p.data))
		cu.feed.c.loaded.Records -= p.records
	}
	cu.pieces, cu.head, cu.rest = nil, record.Record{}, nil
}

func (cu *cursor) stopReading() {
	if cu.request != 0 {
		delete(cu.feed.c.reading, cu.request)
		cu.feed.c.loaded.Bytes -= int64(cu.reserved)
		cu.feed.reading--
		cu.uncount()
		cu.request, cu.readAt = 0, time.Time{}
	}
}

func (cu *cursor) uncount() {
	if cu.counted {
		cu.counted = false
		cu.feed.c.reads.open--
	}
}

// read sends a Read, or repeats the open one when its time has come or the bucket has moved.
func (cu *cursor) read(s *step, sub *state.Subscription, until int64, maxBytes int) {
	due := cu.request == 0 || cu.epoch != cu.bucket.Epoch || !s.mono.Before(cu.readAt)
	if !due {
		s.wakeBy(cu.readAt)
		return
	}
	if !s.topic.CountsIn(sub, cu.bucket) {
		// Nothing in it will ever count again, so it does not matter whether it can be read.
		cu.unload()
		cu.next = record.End
		s.wakeBy(s.mono)
		return
	}
	if cu.request != 0 {
		cu.uncount()
	} else if !cu.begin(s, maxBytes) {
		return
	}
	if cu.epoch != cu.bucket.Epoch {
		cu.epoch, cu.misses = cu.bucket.Epoch, 0 // those were the former host's
	}
	host := cu.route(s)
	// The queue to a node that is down has no bound. Its buckets are about to move.
	if host != "" && !s.hosts.Up(host) {
		cu.readAt = s.mono.Add(mostBackoff)
	} else {
		cu.readAt = s.mono.Add(readAgainAfter)
		read := &actorv1.Read{
			Topic: cu.feed.c.name, Until: until, MaxBytes: uint32(cu.reserved),
			From: &actorv1.Position{Due: cu.next.Due, Slot: cu.next.Slot},
		}
		if sub != nil {
			read.Subscription = sub.Incarnation
		}
		s.emit(Read{Host: host, Envelope: &actorv1.Envelope{
			Request: cu.request, Bucket: cu.bucket.ID, Epoch: cu.epoch, Body: &actorv1.Envelope_Read{Read: read},
		}})
	}
	s.wakeBy(cu.readAt)
}

func (cu *cursor) begin(s *step, maxBytes int) bool {
	c := cu.feed.c
	if d := cu.feed.owner; d != nil {
		if cu.counted = c.reads.begin(d); !cu.counted {
			return false
		}
	}
	c.lastRequest = max(c.lastRequest+1, 1)
	cu.request, cu.reserved, cu.since, cu.misses = c.lastRequest, maxBytes, s.mono, 0
	if c.reading == nil {
		c.reading = map[uint64]*cursor{}
	}
	c.reading[cu.request] = cu
	c.loaded.Bytes += int64(maxBytes)
	cu.feed.reading++
	return true
}

// route returns the host to ask, or none for the leader's own copy. Every second
// time that the Read goes unanswered, it turns from the one to the other.
func (cu *cursor) route(s *step) string {
	host := cu.bucket.Node
	fallBack := s.hosts.FallenBack(host)
	if waited := s.mono.Sub(cu.since); waited >= readAgainAfter {
		s.emit(ReadTimed{Took: waited})
		cu.since = s.mono
		if cu.misses++; cu.misses%2 == 0 && host != "" && host != s.hosts.Self() {
			fallBack = !cu.fellBack
			s.emit(Fallback{Host: host, On: fallBack})
		}
	}
	if cu.fellBack = fallBack; fallBack {
		return ""
	}
	return host
}

// receive takes the first good answer to the open Read, from whichever host: all copies are alike.
func (cu *cursor) receive(s *step, p *actorv1.Piece) {
	records, ok := countRecords(p)
	if !ok {
		cu.backoff = min(max(2*cu.backoff, firstBackoff), mostBackoff)
		cu.readAt = s.mono.Add(cu.backoff)
		return
	}
	cu.stopReading()
	cu.backoff, cu.next = 0, record.End
	if p.Next != nil {
		cu.next = record.Position{Due: p.Next.Due, Slot: p.Next.Slot}
	}
	if records == 0 {
		return
	}
	s.emit(ReadTimed{Took: s.mono.Sub(cu.since), Answered: true})
	if !cu.loaded() {
		cu.head, cu.rest, _ = record.Decode(p.Records)
	}
	cu.pieces = append(cu.pieces, piece{p.Records, records})
	c := cu.feed.c
	c.loaded.Bytes += int64(len(p.Records))
	c.loaded.Records += records
	if cu.shed = c.short(s) && cu.feed.first() != cu; cu.shed {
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

package coordinator

import (
	"time"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// roomPatience is how long past its wait a poll stays in line for room.
const roomPatience = 10 * time.Second

// room is a poll's part of the node's memory for replies. It is asked for with a
// Lease, when the size is known, so a poll that waits for records has none. A poll
// that waits for room has no records, so others of its subscription may take them.
type room struct {
	bytes   int // what it has, or waits for
	waiting bool
}

// admits reports whether a batch of this size would keep to the room that the poll has
// waited for, if any. To ask for more would send it to the end of the line.
func (r room) admits(size int) bool { return r.bytes == 0 || size <= r.bytes }

// NoRoom takes the place of LeaseDone when the poll's reply has no room, so that nothing
// was proposed. The poll is in line for room, and RoomGranted comes later.
type NoRoom struct{ Lease Lease }

func (e NoRoom) apply(c *Coordinator, s *step) {
	p := e.Lease.Poll
	d := p.owner
	if !c.owns(d) {
		return
	}
	if p.batch.tokens != nil {
		p.batch.tokens.CancelAt(p.batch.leasedAt)
	}
	d.leased(s, LeaseDone{Lease: e.Lease})
	p.room = room{bytes: e.Lease.ReplyBytes, waiting: true}
	c.resume(d)
}

// RoomGranted says that a poll has the room that it was in line for.
type RoomGranted struct{ Poll *Poll }

func (e RoomGranted) apply(c *Coordinator, _ *step) {
	e.Poll.room.waiting = false
	c.resume(e.Poll.owner)
}

// ReleaseRoom gives back the room of a poll that waits on, or its place in line.
// That of a poll which is answered is its caller's to give back.
type ReleaseRoom struct{ Poll *Poll }

func (ReleaseRoom) effect() {}

func (p *Poll) releaseRoom(s *step) {
	if p.room != (room{}) {
		p.room = room{}
		s.emit(ReleaseRoom{p})
	}
}

// awaitRoom ends a poll that is in line for room, if its time is up. Something was
// due for it, so it must not come back empty.
func awaitRoom(s *step, p *Poll) (done bool) {
	if deadline := p.Began.Add(p.Wait + roomPatience); s.mono.Before(deadline) {
		s.wakeBy(deadline)
		return false
	}
	p.answer(s, Leased{}, refusal.New(morrowv1.Reason_REASON_OVERLOADED, "",
		"the node has no room for the reply while so many others are being sent; nothing was leased, so poll again"))
	return true
}

// onlyAwaitsRoom reports whether there are polls, and none of them could use a record.
func (d *dispatcher) onlyAwaitsRoom() bool {
	for _, p := range d.polls {
		if !p.room.waiting {
			return false
		}
	}
	return len(d.polls) > 0
}

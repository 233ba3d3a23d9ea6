package coordinator

import (
	"time"

	"github.com/morrow/morrow/actors/series"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	actorv1 "github.com/morrow/morrow/proto/morrow/actor/v1"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Effect is something that a step asks for. It holds nothing of the state that may
// change, so it can be carried out after the View.
//
// A Lease, Fetch, DeadLetter, Drop or Merge must be followed by its Done event, whatever
// comes of it. All but a Lease are asked for again at once if they failed, so their
// Done should then come after a pause.
type Effect interface{ effect() }

// Answer ends a poll.
type Answer struct {
	Poll   *Poll
	Leased Leased
	Err    error
}

// Lease asks for room for a poll's reply and, only if there is some, asks the log for leases on its records.
type Lease struct {
	Poll         *Poll
	Subscription uint64 // its incarnation
	Records      []record.Record
	Length       int64
	ReplyBytes   int
	callerIDs    bool
	retains      bool
	occurrences  []*record.Record // those of Records that may be a series' waiting one
	now          int64
}

// Command is the one place where a Lease command is built.
func (e Lease) Command() (_ *logv1.Command, err error) {
	lease := state.PackLease(e.Records, e.callerIDs)
	lease.Subscription, lease.Length, lease.Consumer = e.Subscription, e.Length, e.Poll.Consumer
	if e.retains {
		lease.SinceOrigins = state.SinceOrigins(e.Records)
	}
	lease.Successors, err = series.Successors(e.occurrences, e.now)
	return &logv1.Command{Op: &logv1.Command_Lease{Lease: lease}}, err
}

// Drop asks the log to drop records whose ttl has passed.
type Drop struct {
	Records     []record.Record
	incarnation uint64
	owner       *expiry
	occurrences []*record.Record // as in Lease
	now         int64
}

// Command is the one place where a Drop command for the ttl is built.
func (e Drop) Command() (_ *logv1.Command, err error) {
	drop := &logv1.Drop{Incarnation: e.incarnation, OnlyExpired: true, Found: make([]*logv1.Found, len(e.Records))}
	for i := range e.Records {
		drop.Found[i] = state.FoundAt(0, &e.Records[i])
	}
	drop.Successors, err = series.Successors(e.occurrences, e.now)
	return &logv1.Command{Op: &logv1.Command_Drop{Drop: drop}}, err
}

// mayRecur is cheap enough for a step. Whether they do recur is worked out after it.
func mayRecur(t *state.Topic, records []record.Record) (occurrences []*record.Record) {
	for i := range records {
		if r := &records[i]; r.Body.HasExtras() && t.IsWaiting(r.Slot) {
			occurrences = append(occurrences, r)
		}
	}
	return occurrences
}

// Merge asks the log to merge buckets.
type Merge struct {
	Command *logv1.Command
	owner   *upkeep
}

// DeadLetter asks for a Nack of last attempts whose leases have run out.
type DeadLetter struct {
	Subscription uint64 // its incarnation
	Receipts     []state.Receipt
	owner        *dispatcher
}

// Read asks a bucket's actor for a piece.
type Read struct {
	Host     string // empty for the leader's own copy
	Envelope *actorv1.Envelope
}

// ReadTimed tells how long a Read took to bring records, or has gone unanswered.
type ReadTimed struct {
	Took     time.Duration
	Answered bool
}

// Fallback has all coordinators read the leader's own copies of a host's buckets for a while, or ends that.
type Fallback struct {
	Host string
	On   bool
}

// Fetch asks for records from the leader's own ledgers, until they come to MaxBytes.
type Fetch struct {
	Incarnation uint64 // the topic's
	At          []record.Position
	MaxBytes    int
	into        *requeue
}

func (Answer) effect()     {}
func (Lease) effect()      {}
func (Drop) effect()       {}
func (Merge) effect()      {}
func (DeadLetter) effect() {}
func (Read) effect()       {}
func (ReadTimed) effect()  {}
func (Fallback) effect()   {}
func (Fetch) effect()      {}

package coordinator

import (
	"time"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// Request asks for due records. Its fields have been checked.
type Request struct {
	Topic        string
	Subscription string
	Max          int
	// Fits is asked about each record in turn, with the size of those taken so far,
	// and returns the size with it. The first is taken whatever it says.
	Fits     func(size int, r *record.Record) (int, bool)
	Wait     time.Duration
	Lease    int64 // milliseconds; 0 for the subscription's
	Consumer string
	// Watch ends the poll as soon as it could lease, and leases nothing.
	Watch bool
	// Push marks the polls of the cluster itself, which alone serve a push subscription.
	Push bool
}

// Leased is what a poll got.
type Leased struct {
	Subscription uint64 // its incarnation
	End          int64
	Records      []record.Record
	Grants       []state.Grant // each for the record at its Index
	Due          bool          // for a Watch: it could have leased
}

// Poll is a Request from its Polled to its Answer.
type Poll struct {
	Request
	Began time.Time // on the monotonic clock
	// Acking is set if an Ack of the caller's is queued for the log, ahead of any Lease. Acked then follows.
	Acking bool

	owner     *dispatcher // nil once it is answered
	cancelled bool
	batch     batch
	room      room
}

func (p *Poll) answer(s *step, leased Leased, err error) {
	p.owner = nil
	s.emit(Answer{Poll: p, Leased: leased, Err: err})
}

// awaitsAck reports whether the poll's own Ack could change which records it gets: by
// freeing their keys, or room in the lease table. Otherwise its Lease shares that Ack's sync.
func (p *Poll) awaitsAck(sub *state.Subscription, promised int) bool {
	return p.Acking && len(p.batch.records) == 0 && (sub.KeyShared() || sub.Room()-promised < p.Max)
}

package coordinator

import (
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// idleAfter is how long after its last poll a subscription keeps records in memory.
	idleAfter = 5 * time.Second
	// fillPatience is how long a poll that has records waits for more to be loaded.
	fillPatience = 200 * time.Millisecond
	// loadPatience is how long past its wait a poll stays while records that may be due cannot be loaded.
	loadPatience = 10 * time.Second
)

// dispatcher is a coordinator's work for one subscription.
type dispatcher struct {
	c           *Coordinator
	name        string
	incarnation uint64
	revision    uint64
	closed      bool
	entry       entry
	reader      reader

	polls     []*Poll // oldest first
	leasing   []*Poll // their Lease commands are under way
	idleAt    time.Time
	lastBatch int // a guess at the size of the next

	backlog       *backlog
	watch         leaseWatch
	deadLettering bool
	consumer      soleConsumer
	limiter       *rate.Limiter // nil without a maxRate
}

// sync starts afresh when the settings have changed.
func (d *dispatcher) sync(sub *state.Subscription) {
	if d.revision == sub.Revision {
		return
	}
	d.backlog.unload()
	for _, p := range d.polls {
		p.batch = batch{}
	}
	d.revision, d.backlog, d.watch = sub.Revision, newBacklog(d), leaseWatch{}
	if perSecond := sub.Settings.MaxRate; perSecond == 0 {
		d.limiter = nil
	} else if d.limiter == nil || d.limiter.Limit() != rate.Limit(perSecond) {
		d.limiter = rate.NewLimiter(rate.Limit(perSecond), int(math.Ceil(perSecond)))
	}
}

func (d *dispatcher) close(s *step, cause error) {
	for _, p := range slices.Concat(d.polls, d.leasing) {
		p.answer(s, Leased{}, cause)
	}
	d.backlog.unload()
	d.polls, d.leasing, d.closed = nil, nil, true
}

// step is a subscription's turn.
func (d *dispatcher) step(s *step, sub *state.Subscription) {
	d.sync(sub)
	if len(d.polls) > 0 {
		d.idleAt = s.mono.Add(idleAfter)
	}
	switch {
	case s.mono.Before(d.idleAt):
		d.backlog.feed.catchUp(s)
	case !d.idleAt.IsZero():
		d.backlog.unload()
		d.idleAt = time.Time{}
	}
	front := notDue
	if s.allow(); d.watchLeases(s, sub) {
		if s.allow(); len(d.polls) > 0 {
			front = d.serve(s, sub)
		}
		s.allow()
		d.deadLetter(s, sub)
	}
	d.watch.wake(s, sub)
	if !d.idleAt.IsZero() {
		d.load(s, sub, front)
		s.wakeBy(d.idleAt)
	}
}

// serve gives records to the waiting polls, oldest first, and ends those whose time is up.
// It returns what stood at the front for the last.
func (d *dispatcher) serve(s *step, sub *state.Subscription) readiness {
	d.consumer.elect(s, sub, d.polls, d.leasing)
	front := ready
	d.polls = slices.DeleteFunc(d.polls, func(p *Poll) (done bool) {
		if p.cancelled {
			d.backlog.putBack(&p.batch, nil)
			p.answer(s, Leased{}, nil)
			return true
		}
		allowed, err := d.consumer.allows(sub, p)
		if err != nil {
			d.backlog.putBack(&p.batch, nil)
			p.answer(s, Leased{}, err)
			return true
		}
		if !allowed || sub.Settings.Paused {
			d.backlog.putBack(&p.batch, nil)
			return d.expire(s, p, notDue)
		}
		if p.room.waiting {
			return awaitRoom(s, p)
		}
		if p.awaitsAck(sub, d.backlog.promised) {
			return false
		}
		if front == ready {
			front = d.backlog.fill(s, sub, p, d.allowance(s, p))
		}
		if p.Watch && len(p.batch.records) > 0 {
			d.backlog.putBack(&p.batch, nil)
			p.answer(s, Leased{Due: true}, nil)
			return true
		}
		if b := &p.batch; len(b.records) > 0 {
			// Batches do not count as loaded, so none is kept while subscriptions queue to read.
			if patience := b.started.Add(fillPatience); front == loading && len(d.c.reads.waiting) == 0 && s.mono.Before(patience) {
				s.wakeBy(patience)
				return false
			}
			d.lease(s, sub, p)
			return true
		}
		if front == notDue && len(d.leasing) > 0 {
			// Until the log has decided on those leases, their records are due and free.
			p.releaseRoom(s)
			return false
		}
		return d.expire(s, p, front)
	})
	d.consumer.note(s, d.polls, d.leasing)
	return front
}

// expire ends a poll that has got nothing, if its time is up. It must not come
// back empty only because what is due has yet to be loaded.
func (d *dispatcher) expire(s *step, p *Poll, front readiness) bool {
	deadline := p.Began.Add(p.Wait)
	if front == loading {
		deadline = deadline.Add(loadPatience)
	} else {
		p.releaseRoom(s)
	}
	switch {
	case p.Acking:
		return false
	case s.mono.Before(deadline):
		s.wakeBy(deadline)
		return false
	case front == loading && (d.reader.waiting || d.reader.promised):
		p.answer(s, Leased{}, refusal.New(morrowv1.Reason_REASON_OVERLOADED, "",
			"so many subscriptions of %q are reading that this one has had no turn; nothing was leased, so poll again", p.Topic))
	case front == loading:
		p.answer(s, Leased{}, refusal.New(morrowv1.Reason_REASON_LEDGER_DAMAGED, "",
			"a bucket of %q that may hold the next message cannot be read; see the nodes' logs", p.Topic))
	default:
		p.answer(s, Leased{}, nil)
	}
	return true
}

// allowance is how many records a poll may have in all.
func (d *dispatcher) allowance(s *step, p *Poll) int {
	if d.limiter == nil {
		return p.Max
	}
	tokens := d.limiter.TokensAt(s.mono)
	if tokens < 1 {
		s.wakeBy(s.mono.Add(time.Duration((1-tokens)/float64(d.limiter.Limit())*float64(time.Second)) + time.Millisecond))
	}
	return min(p.Max, int(tokens))
}

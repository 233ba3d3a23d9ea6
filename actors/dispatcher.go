package actors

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
	// restAfter is how long after its last poll a subscription keeps records in memory.
	restAfter = 5 * time.Second
	// fillPatience is how long a poll that has records waits for more to be loaded.
	fillPatience = 200 * time.Millisecond
	// loadPatience is how long past its wait a poll stays while records that may be due cannot be loaded.
	loadPatience = 10 * time.Second
)

// dispatcher is a coordinator's work for one subscription.
type dispatcher struct {
	c           *coordinator
	incarnation uint64
	revision    uint64
	closed      bool

	polls     []*poll // oldest first
	leasing   []*poll // their Lease commands are under way
	restAt    time.Time
	lastBatch int // a guess at the size of the next

	line     *line
	watch    leaseWatch
	consumer soleConsumer
	limiter  *rate.Limiter // nil without a maxRate
}

// sync starts afresh when the settings have changed.
func (d *dispatcher) sync(v *view, sub *state.Subscription) {
	if d.revision == sub.Revision {
		return
	}
	if d.line != nil {
		d.line.rest()
	}
	for _, p := range d.polls {
		p.batch = batch{}
	}
	d.revision, d.line, d.watch = sub.Revision, newLine(d), leaseWatch{burying: d.watch.burying}
	if perSecond := sub.Settings.MaxRate; perSecond == 0 {
		d.limiter = nil
	} else if d.limiter == nil || d.limiter.Limit() != rate.Limit(perSecond) {
		d.limiter = rate.NewLimiter(rate.Limit(perSecond), int(math.Ceil(perSecond)))
	}
	d.watchLeases(v, sub)
}

func (d *dispatcher) close(cause error) {
	for _, p := range slices.Concat(d.polls, d.leasing) {
		p.answer(Leased{}, cause)
	}
	if d.line != nil {
		d.line.rest()
	}
	d.polls, d.leasing, d.closed = nil, nil, true
}

func (d *dispatcher) step(v *view, sub *state.Subscription) {
	d.sync(v, sub)
	d.watchLeases(v, sub)
	if len(d.polls) > 0 {
		d.restAt = v.mono.Add(restAfter)
		d.line.feed.catchUp(v.topic)
		d.serve(v, sub)
	}
	d.bury(sub)
	switch {
	case d.restAt.IsZero():
	case v.mono.Before(d.restAt):
		d.line.feed.catchUp(v.topic)
		v.wakeAt(d.line.feed.load(v, v.now+lead) - lead)
		v.wakeBy(d.restAt)
	default:
		d.line.rest()
		d.restAt = time.Time{}
	}
}

// serve gives records to the waiting polls, oldest first, and ends those whose time is up.
func (d *dispatcher) serve(v *view, sub *state.Subscription) {
	d.consumer.elect(v, sub, d.polls, d.leasing)
	front := ready
	d.polls = slices.DeleteFunc(d.polls, func(p *poll) (done bool) {
		if p.ctx.Err() != nil {
			d.line.putBack(&p.batch, nil)
			p.answer(Leased{}, nil)
			return true
		}
		allowed, err := d.consumer.allows(sub, p)
		if err != nil {
			d.line.putBack(&p.batch, nil)
			p.answer(Leased{}, err)
			return true
		}
		if !allowed || sub.Settings.Paused {
			d.line.putBack(&p.batch, nil)
			return expire(v, p, notDue)
		}
		if front == ready {
			front = d.line.fill(v, sub, p, d.allowance(v, p))
		}
		if b := &p.batch; len(b.records) > 0 {
			if patience := b.started.Add(fillPatience); front == loading && v.mono.Before(patience) {
				v.wakeBy(patience)
				return false
			}
			d.lease(v, sub, p)
			return true
		}
		return expire(v, p, front)
	})
	d.consumer.note(v, d.polls, d.leasing)
}

// expire ends a poll that has got nothing, if its time is up. It must not come
// back empty only because what is due has yet to be loaded.
func expire(v *view, p *poll, front supply) bool {
	deadline := p.deadline
	if front == loading {
		deadline = deadline.Add(loadPatience)
	}
	switch {
	case v.mono.Before(deadline):
		v.wakeBy(deadline)
		return false
	case front == loading:
		p.answer(Leased{}, refusal.New(morrowv1.Reason_REASON_LEDGER_DAMAGED, "",
			"a bucket of %q that may hold the next message cannot be read; see the nodes' logs", p.Topic))
	default:
		p.answer(Leased{}, nil)
	}
	return true
}

// allowance is how many records a poll may have in all.
func (d *dispatcher) allowance(v *view, p *poll) int {
	if d.limiter == nil {
		return p.Max
	}
	tokens := d.limiter.TokensAt(v.mono)
	if tokens < 1 {
		v.wakeBy(v.mono.Add(time.Duration((1-tokens)/float64(d.limiter.Limit())*float64(time.Second)) + time.Millisecond))
	}
	return min(p.Max, int(tokens))
}

package coordinator

import "github.com/morrow/morrow/internal/core/state"

const (
	// maxTopicReads bounds the Reads of all of a topic's subscriptions. A piece may be
	// far larger than was asked for, and only counts as loaded once it has come.
	maxTopicReads = 32
	// ownLoadBytes is what a topic may load ahead of its polls even when the node is short of memory.
	ownLoadBytes = 16 << 20
)

// reads has a topic's subscriptions take turns at reading. A Read that is not answered
// at the first try counts no longer, so a bucket that cannot be read holds up no other.
type reads struct {
	open    int // with those that are promised
	waiting []*dispatcher
}

// reader is a subscription's place in reads.
type reader struct{ waiting, promised bool }

// begin reports whether a subscription may send a Read. If not, it gets a turn when it may.
func (r *reads) begin(d *dispatcher) bool {
	switch {
	case d.reader.promised:
		d.reader.promised = false
	case r.open < maxTopicReads && len(r.waiting) == 0:
		r.open++
	default:
		if !d.reader.waiting {
			d.reader.waiting, r.waiting = true, append(r.waiting, d)
		}
		return false
	}
	return true
}

// promise puts on the agenda those that have waited longest, as far as Reads are free.
func (r *reads) promise(a *agenda) {
	for r.open < maxTopicReads && len(r.waiting) > 0 {
		d := r.waiting[0]
		r.waiting[0], r.waiting = nil, r.waiting[1:]
		if d.reader.waiting = false; !d.closed && !d.reader.promised {
			d.reader.promised = true
			r.open++
			a.add(d)
		}
	}
}

// withdraw takes back a promise that was not used.
func (r *reads) withdraw(d *dispatcher) {
	if d.reader.promised {
		d.reader.promised = false
		r.open--
	}
}

// load reads ahead for a subscription or, short of memory, only what a poll is waiting for.
func (d *dispatcher) load(s *step, sub *state.Subscription, front readiness) {
	feed := &d.backlog.feed
	switch {
	case d.c.short(s) && d.onlyAwaitsRoom():
		d.backlog.unload()
	case !d.c.short(s) || d.c.loaded.Bytes <= ownLoadBytes:
		s.wakeAt(feed.load(s, sub, s.now+lead) - lead)
	case front == loading:
		feed.load(s, sub, s.now)
	default:
		feed.load(s, sub, -1) // only repeats the Reads that are open
	}
}

package state

import (
	"strings"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Grant is one lease that a Lease command got.
type Grant struct {
	Index   int // of the record in the command
	Number  uint32
	Attempt uint32
}

// lease grants those of the records that may go out now, and passes over the others.
func (s *State) lease(t *Topic, c *logv1.Lease) Result {
	sub, now := t.Incarnate(c.Subscription), s.now.Floor()
	if sub == nil || sub.Settings.Paused {
		return Result{}
	}
	n := len(c.Slots)
	if len(c.Dues) != n || !absentOr(n, len(c.Attempts)) || !absentOr(n, len(c.Lanes)) ||
		!absentOr(n, len(c.SinceOrigins)) || t.Settings.CallerIds && len(c.Ids) != n {
		return Result{Err: errMalformed}
	}
	if holder, until := sub.Consumer(); holder != c.Consumer && now < until {
		return Result{}
	}

	occurrences, err := t.waitingOccurrences(c.Successors)
	if err != nil {
		return Result{Err: err}
	}
	consumer := ""
	if s.format >= format.V2 {
		consumer = strings.Clone(c.Consumer)
	}

	result := Result{End: now + c.Length, Grants: make([]Grant, 0, n)}
	admission := sub.Admission(now)
	var at record.Position
	for i := range n {
		at.Slot += uint64(c.Slots[i])
		at.Due += c.Dues[i]
		next := Lease{Due: at.Due, End: result.End, Number: 1, Attempt: 1, Consumer: consumer}
		if len(c.SinceOrigins) > 0 {
			next.SinceOrigin = c.SinceOrigins[i]
		}
		if len(c.Attempts) > 0 {
			next.Attempt += c.Attempts[i]
		}
		if len(c.Lanes) > 0 {
			next.Lane = c.Lanes[i]
		}
		if t.Settings.CallerIds {
			next.ID = IDOf(c.Ids[i])
		}
		if s.grant(t, sub, &admission, at.Slot, &next) {
			result.Grants = append(result.Grants, Grant{i, next.Number, next.Attempt})
		}
	}
	s.succeed(t, occurrences)
	if len(result.Grants) > 0 && sub.OneAtATime() {
		if sub.consumer != c.Consumer {
			sub.overtakeAll(now)
		}
		sub.consumer, sub.consumerSeen = strings.Clone(c.Consumer), max(sub.consumerSeen, result.End)
	}
	return result
}

// overtakeAll ends for good the leases that have run out, when a new consumer takes over.
func (sub *Subscription) overtakeAll(now int64) {
	for slot, l := range sub.leases.all {
		if !l.Lasts(now) && !l.Released() {
			l.End = overtaken
			sub.leases.put(slot, l)
		}
	}
}

func absentOr(want, length int) bool { return length == 0 || length == want }

// grant leases one record if it may, and completes next from its last lease.
func (s *State) grant(t *Topic, sub *Subscription, admission *Admission, slot uint64, next *Lease) bool {
	now := s.now.Floor()
	last, again := sub.leases.get(slot)
	waiting := !again && t.waiting.has(slot)
	var allowed bool
	switch {
	case again:
		allowed = !last.Lasts(now) && !t.IsLast(sub, last)
		next.Number, next.Attempt = last.Number+1, last.NextAttempt()
	case waiting && t.PastTTL(next.Due, now):
		s.withdraw(t, logv1.Outcome_OUTCOME_EXPIRED, record.Record{Position: record.Position{Slot: slot}, Origin: slot, ID: next.ID})
		t.Expired++
		return false
	case waiting || sub.owed.has(slot):
		allowed = sub.Room() > 0 || sub.InLane(slot)
	default:
		return false
	}
	if !allowed || next.Due > now {
		admission.Block(next.Lane)
		return false
	}
	if !admission.Admits(slot, next.Lane) {
		return false
	}

	admission.Take(next.Lane)
	if waiting {
		t.waiting.remove(slot)
		t.waitingIDs.remove(next.ID)
		for _, each := range t.Subscriptions {
			each.owed.add(slot)
			if t.Settings.CallerIds {
				each.owedIDs.add(next.ID)
			}
		}
	}
	sub.leases.put(slot, *next)
	if sub.KeyShared() {
		sub.overtake(next.Lane, slot)
		sub.lanes.join(next.Lane, record.Position{Due: next.Due, Slot: slot})
	}
	return true
}

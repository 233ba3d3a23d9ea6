package state_test

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	shared    = logv1.SubscriptionType_SUBSCRIPTION_TYPE_SHARED
	exclusive = logv1.SubscriptionType_SUBSCRIPTION_TYPE_EXCLUSIVE
	failover  = logv1.SubscriptionType_SUBSCRIPTION_TYPE_FAILOVER
	keyShared = logv1.SubscriptionType_SUBSCRIPTION_TYPE_KEY_SHARED
)

type modelSub struct {
	name                  string
	incarnation, revision uint64
	source                uint64
	settings              *logv1.SubscriptionSettings
	leases                map[*item]*modelLease
	acked                 map[state.Receipt]int64
	open                  []*item // KEY_SHARED: what blocks an ordering key, as it first went out
	consumer              string
	floor                 state.Floor
	busyUntil             int64 // until when the consumer has had a lease
}

type modelLease struct {
	end                 int64
	number, attempt     uint32
	released, overtaken bool
	consumer            string
}

func (l *modelLease) lasts(now int64) bool {
	return l != nil && !l.released && !l.overtaken && now < l.end
}

func (t *modelTopic) sub(match func(*modelSub) bool) *modelSub {
	if i := slices.IndexFunc(t.subs, match); i >= 0 {
		return t.subs[i]
	}
	return nil
}

func (t *modelTopic) named(name string) *modelSub {
	return t.sub(func(sub *modelSub) bool { return sub.name == name })
}

func (t *modelTopic) incarnate(n uint64) *modelSub {
	return t.sub(func(sub *modelSub) bool { return sub.incarnation == n })
}

func (t *modelTopic) lastAttempt(sub *modelSub, l *modelLease) bool {
	most := cmp.Or(sub.settings.MaxAttempts, t.settings.MaxAttempts)
	return most > 0 && int32(l.attempt) >= most && !l.released
}

func (t *modelTopic) pastTTL(it *item, now int64) bool {
	return it.waiting && t.settings.Ttl > 0 && now-it.Due >= t.settings.Ttl
}

func (sub *modelSub) single() bool {
	return sub.settings.Type == exclusive || sub.settings.Type == failover
}

func (m *model) putSubscription(topic string, c *logv1.PutSubscription) state.Result {
	if m.topics[topic] == nil && c.Create == nil {
		return refused(morrowv1.Reason_REASON_TOPIC_NOT_FOUND)
	}
	sub := cmp.Or(m.topics[topic], &modelTopic{}).named(c.Name)
	if c.Revision != cmp.Or(sub, &modelSub{}).revision {
		return state.Result{Err: state.ErrStale}
	}
	t := m.ensure(topic, c.Create)
	if sub == nil {
		if c.OnlyFirst && len(t.subs) > 0 {
			return refused(morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND)
		}
		sub = &modelSub{name: c.Name, incarnation: m.revision + 1, leases: map[*item]*modelLease{}, acked: map[state.Receipt]int64{}}
		t.subs = append(t.subs, sub)
	}
	if c.Settings.Type != sub.settings.GetType() {
		sub.open = nil
		if c.Settings.Type == keyShared {
			sub.open = t.leased(sub)
		}
	}
	if sub.settings, sub.revision = c.Settings, m.next(); !sub.single() {
		sub.consumer, sub.busyUntil = "", 0
	}
	return state.Result{}
}

func (t *modelTopic) leased(sub *modelSub) []*item {
	return slices.DeleteFunc(slices.Clone(t.held), func(it *item) bool { return sub.leases[it] == nil })
}

func (m *model) settle(t *modelTopic, sub *modelSub, it *item) {
	if it.owed[sub] {
		delete(it.owed, sub)
		delete(sub.leases, it)
		sub.open = slices.DeleteFunc(sub.open, func(other *item) bool { return other == it })
		m.leaseCutShort(sub)
		m.sweep(t)
	}
}

func (m *model) leaseCutShort(sub *modelSub) {
	until := m.now
	for _, l := range sub.leases {
		if l.lasts(m.now) && l.end <= sub.busyUntil {
			until = max(until, l.end)
		}
	}
	sub.busyUntil = min(sub.busyUntil, until)
}

func (m *model) lease(t *modelTopic, c *logv1.Lease) (result state.Result) {
	sub := t.incarnate(c.Subscription)
	if sub == nil || sub.settings.Paused || sub.consumer != "" && sub.consumer != c.Consumer && m.now < sub.busyUntil+sub.settings.Lease {
		return result
	}
	result.End = m.now + c.Length
	defer m.goOn(t, c.Successors)()
	taken, passed := map[*item]bool{}, map[string]bool{}
	var slot int64
	for i, step := range c.Slots {
		slot += step
		it := t.ever[slot-1]
		if t.pastTTL(it, m.now) {
			m.withdraw(t, logv1.Outcome_OUTCOME_EXPIRED, it)
			t.expired++
		}
		if !it.waiting && !it.owed[sub] {
			continue
		}
		key := it.content.OrderingKey
		if it.Due > m.now || !m.free(t, sub, it) {
			passed[key] = true
			continue
		}
		if sub.settings.Type == keyShared && key != "" && (passed[key] || !m.takeTurn(sub, it, taken)) {
			continue
		}
		l := &modelLease{end: result.End, number: 1, attempt: it.Attempts + 1}
		if m.format >= format.V2 {
			l.consumer = c.Consumer
		}
		if last := sub.leases[it]; last != nil {
			if l.number, l.attempt = last.number+1, last.attempt+1; last.released {
				l.attempt--
			}
		}
		if it.waiting {
			it.waiting = false
			for _, each := range t.subs {
				it.owed[each] = true
			}
		}
		sub.leases[it], taken[it] = l, true
		result.Grants = append(result.Grants, state.Grant{Index: i, Number: l.number, Attempt: l.attempt})
		if sub.single() {
			for _, other := range sub.leases {
				other.overtaken = other.overtaken || sub.consumer != c.Consumer && !other.lasts(m.now)
			}
			sub.consumer, sub.busyUntil = c.Consumer, max(sub.busyUntil, l.end)
		}
	}
	return result
}

// free leaves ordering keys aside. A retry that blocks a key needs no room, or
// the ended leases behind it could fill the table for ever.
func (m *model) free(t *modelTopic, sub *modelSub, it *item) bool {
	if l := sub.leases[it]; l != nil {
		return !l.lasts(m.now) && !t.lastAttempt(sub, l)
	}
	return len(sub.leases) < int(sub.settings.MaxLeased) || it.content.OrderingKey != "" && slices.Contains(sub.open, it)
}

// takeTurn lets a message out if no one else holds its ordering key, and all before it go out with it.
func (m *model) takeTurn(sub *modelSub, it *item, taken map[*item]bool) bool {
	var left []*item
	for _, other := range sub.open {
		if other.content.OrderingKey == it.content.OrderingKey && !taken[other] {
			if left = append(left, other); sub.leases[other].lasts(m.now) {
				return false
			}
		}
	}
	if len(left) == 0 {
		sub.open = append(sub.open, it)
		return true
	}
	if left[0] != it {
		return false
	}
	for _, behind := range left {
		if l := sub.leases[behind]; l != nil {
			l.overtaken = true
		}
	}
	return true
}

// receipts calls visit with each receipt of a living subscription, and its lease unless the delivery is over.
func (t *modelTopic) receipts(set *logv1.Deliveries, visit func(int, *modelSub, state.Receipt, *item, *modelLease) bool) (lost []int) {
	sub, receipt := t.incarnate(set.Subscription), state.Receipt{Number: 1}
	for i, step := range set.Slots {
		if receipt.Slot += uint64(step); set.Numbers != nil {
			receipt.Number = set.Numbers[i]
		}
		if sub == nil {
			lost = append(lost, i)
			continue
		}
		it := t.ever[receipt.Slot-1]
		l := sub.leases[it]
		if l != nil && (l.released || l.number != receipt.Number) {
			l = nil
		}
		if !visit(i, sub, receipt, it, l) {
			lost = append(lost, i)
		}
	}
	return lost
}

func (m *model) ack(t *modelTopic, c *logv1.Ack) (result state.Result) {
	result.Lost = t.receipts(c.Deliveries, func(i int, sub *modelSub, receipt state.Receipt, it *item, l *modelLease) bool {
		if l != nil {
			m.note(t, it, modelOutcome{kind: logv1.Outcome_OUTCOME_ACKED, sub: sub.name, consumer: l.consumer, attempt: l.attempt})
			m.settle(t, sub, it)
			sub.acked[receipt] = m.now
			result.Removed++
			return true
		}
		at, acked := sub.acked[receipt]
		return acked && (m.latest-at <= m.memory || !slices.Contains(m.got.Lost, i))
	})
	return result
}

func (m *model) release(t *modelTopic, c *logv1.Release) state.Result {
	return state.Result{Lost: t.receipts(c.Deliveries, func(_ int, sub *modelSub, _ state.Receipt, _ *item, l *modelLease) bool {
		if l != nil {
			l.released = true
			m.leaseCutShort(sub)
		}
		return l != nil
	})}
}

func (m *model) extend(t *modelTopic, c *logv1.Extend) (result state.Result) {
	result.End = m.now + cmp.Or(c.Length, cmp.Or(t.incarnate(c.Deliveries.Subscription), &modelSub{}).settings.GetLease())
	result.Lost = t.receipts(c.Deliveries, func(_ int, sub *modelSub, _ state.Receipt, _ *item, l *modelLease) bool {
		if l == nil || l.overtaken {
			return false
		}
		if l.end = result.End; sub.consumer != "" {
			sub.busyUntil = max(sub.busyUntil, l.end)
			m.leaseCutShort(sub)
		}
		return true
	})
	return result
}

func (m *model) nack(t *modelTopic, c *logv1.Nack) (result state.Result) {
	result.Lost = t.receipts(c.Deliveries, func(_ int, sub *modelSub, _ state.Receipt, it *item, l *modelLease) bool {
		if l == nil || c.OnlyExhausted && (l.lasts(m.now) || !t.lastAttempt(sub, l)) {
			return false
		}
		if c.DeadLetter || t.lastAttempt(sub, l) && !c.Snooze {
			m.note(t, it, modelOutcome{kind: logv1.Outcome_OUTCOME_DEAD_LETTERED, sub: sub.name, consumer: l.consumer, attempt: l.attempt})
			letter := m.copyOf(it)
			if t.settings.Retention > 0 {
				letter.Extras = cmp.Or(letter.Extras, &logv1.Extras{})
				letter.Extras.HomeTopic, letter.Extras.HomeSlot = t.incarnation, it.home().Slot
			}
			letter.Properties = map[string]string{}
			maps.Copy(letter.Properties, it.content.Properties)
			maps.Copy(letter.Properties, map[string]string{
				"morrow.origin.topic": t.name, "morrow.origin.subscription": sub.name, "morrow.origin.id": it.ID.String(),
				"morrow.attempts": strconv.Itoa(int(l.attempt)), "morrow.reason": c.Reason,
			})
			deadLetters := m.ensure(sub.settings.DeadLetterTopic, c.Create)
			m.write(deadLetters, nil, record.Record{Position: record.Position{Due: m.now}, ID: m.newID(deadLetters), Body: letter.Append(nil)})
			result.Removed++
		} else {
			ladder, retry := sub.settings.RetryDelays, it.Record
			retry.Body = new(m.copyOf(it)).Append(nil)
			retry.Attempts, retry.Due = l.attempt, m.in(*cmp.Or(c.Delay, &ladder[min(int(l.attempt), len(ladder))-1]))
			if c.Snooze {
				retry.Attempts--
			}
			if next, i := m.writeCopy(t, sub, retry, it.home()), slices.Index(sub.open, it); i >= 0 {
				sub.open[i] = next
			}
		}
		m.settle(t, sub, it)
		return true
	})
	return result
}

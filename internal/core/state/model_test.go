package state_test

import (
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// model is the API's contract, kept in one sorted list a topic. It knows no
// bucket or bitmap, and ignores the lookups and copies that commands carry.
type model struct {
	topics   map[string]*modelTopic
	quotas   map[string]int64
	requests modelRequests
	members  map[string]*logv1.Member
	format   format.Version
	cluster  string
	grouped  bool
	mirrored uint64 // the catalogue's revision

	ledger, revision uint64
	nanos, now       int64
	latest, memory   int64           // latest is the furthest that the clock has been
	written          map[string]bool // topics whose list the entry has changed

	untrimmed  map[uint64]bool // the records of outcomes that the topic of a Trim had before it
	recurred   bool            // whether a series has gone on
	superseded []*item         // they go once their batch is sure to be stored

	// got is the real outcome. It settles only what the contract leaves open.
	got state.Result
}

type modelTopic struct {
	name                  string
	incarnation, revision uint64
	source                uint64
	settings              *logv1.TopicSettings
	subs                  []*modelSub
	held                  []*item // in the order of delivery
	ever                  []*item // by slot, from 1
	nextID                record.ID
	expired               int64
	outcomes              []*modelOutcome
}

type item struct {
	record.Record
	content      record.Content
	waiting      bool
	owed         map[*modelSub]bool
	wasWithdrawn bool
	copyOf       *item // the record under which history knows it, if that is another
}

func refused(reason morrowv1.Reason) state.Result {
	return state.Result{Err: refusal.New(reason, "", "")}
}

func (m *model) begin(nanos int64) {
	m.nanos, m.now, m.written = nanos, nanos/milli, map[string]bool{}
	m.latest = max(m.latest, m.now)
	m.expireRequests()
}

func (m *model) perform(c *logv1.Command, sofar *logv1.Answer) (result state.Result) {
	if sofar == nil {
		sofar = &logv1.Answer{}
		_ = sofar.UnmarshalVT(c.SoFar)
	}
	t := m.topics[c.Topic]
	switch op := c.Op.(type) {
	case *logv1.Command_Schedule:
		if m.isFenced(t, c.Request) {
			return refused(morrowv1.Reason_REASON_INCOMPLETE)
		}
		return m.schedule(c.Topic, op.Schedule)
	case *logv1.Command_Grouping:
		m.grouped = true
	case *logv1.Command_Mirror:
		return m.mirror(op.Mirror)
	case *logv1.Command_PutTopic:
		return m.putTopic(c.Topic, op.PutTopic)
	case *logv1.Command_PutSubscription:
		return m.putSubscription(c.Topic, op.PutSubscription)
	case *logv1.Command_PutQuota:
		m.quotas[op.PutQuota.Scope] = op.PutQuota.MaxPending
	case *logv1.Command_PutMember:
		m.members[op.PutMember.Id] = op.PutMember
	case *logv1.Command_UpgradeFormat:
		to := format.Version(op.UpgradeFormat.Format)
		for _, member := range m.members {
			if to > m.format && format.Version(member.Format) < to {
				return refused(morrowv1.Reason_REASON_NODE_TOO_OLD)
			}
		}
		m.format = max(m.format, to)
	case *logv1.Command_RemoveMember:
		delete(m.members, op.RemoveMember.Id)
	case *logv1.Command_NameCluster:
		if m.cluster == "" {
			m.cluster = op.NameCluster.Id
		}
	}
	if c.Topic == "" {
		return result
	}
	if t == nil {
		return refused(morrowv1.Reason_REASON_TOPIC_NOT_FOUND)
	}
	switch op := c.Op.(type) {
	case *logv1.Command_Lease:
		return m.lease(t, op.Lease)
	case *logv1.Command_Ack:
		return m.ack(t, op.Ack)
	case *logv1.Command_Nack:
		return m.nack(t, op.Nack)
	case *logv1.Command_Release:
		return m.release(t, op.Release)
	case *logv1.Command_Extend:
		return m.extend(t, op.Extend)
	case *logv1.Command_Redrive:
		return m.redrive(t, op.Redrive, sofar.Moved)
	case *logv1.Command_Replay:
		return m.replay(t, op.Replay, sofar)
	case *logv1.Command_Fence:
		return m.fence(t, op.Fence)
	case *logv1.Command_RaiseFloor:
		c := op.RaiseFloor
		for _, sub := range t.subs {
			if sub.incarnation == c.Subscription && m.format >= format.V2 && (sub.floor.Below == 0 || c.Due >= sub.floor.Due && c.Below >= sub.floor.Below) {
				sub.floor = state.Floor{Due: c.Due, Below: c.Below}
			}
		}
	case *logv1.Command_Trim:
		m.trim(t, op.Trim)
	case *logv1.Command_Cancel:
		return m.cancel(t, op.Cancel, sofar)
	case *logv1.Command_Reschedule:
		return m.reschedule(t, op.Reschedule)
	case *logv1.Command_Drop:
		return m.drop(t, op.Drop)
	case *logv1.Command_Purge:
		result.Removed = int64(len(t.held))
		m.remove(t, slices.Clone(t.held)...)
		t.forgetHistory()
		for _, sub := range t.subs {
			m.leaseCutShort(sub)
		}
	case *logv1.Command_DeleteTopic:
		delete(m.topics, t.name)
	case *logv1.Command_DeleteSubscription:
		sub := t.named(op.DeleteSubscription.Name)
		if sub == nil {
			return refused(morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND)
		}
		for _, it := range slices.Clone(t.held) {
			m.settle(t, sub, it)
		}
		t.subs = slices.DeleteFunc(t.subs, func(other *modelSub) bool { return other == sub })
	}
	return result
}

func (m *model) next() uint64 {
	m.revision++
	return m.revision
}

func (m *model) ensure(name string, settings *logv1.TopicSettings) *modelTopic {
	if m.topics[name] == nil {
		n := m.next()
		m.topics[name] = &modelTopic{name: name, incarnation: n, revision: n, settings: settings}
	}
	return m.topics[name]
}

func (m *model) putTopic(name string, c *logv1.PutTopic) state.Result {
	switch t := m.topics[name]; {
	case t == nil && c.Revision == 0:
		m.ensure(name, c.Settings)
	case t == nil || t.revision != c.Revision:
		return state.Result{Err: state.ErrStale}
	case len(t.ever) > 0 && t.settings.CallerIds != c.Settings.CallerIds:
		return refused(morrowv1.Reason_REASON_WRONG_TOPIC_KIND)
	default:
		if t.settings, t.revision = c.Settings, m.next(); c.Settings.Retention == 0 {
			t.forgetHistory()
		}
	}
	return state.Result{}
}

// write adds a record, which is waiting if it is for no one subscription.
func (m *model) write(t *modelTopic, sub *modelSub, r record.Record) *item {
	if r.Slot = uint64(len(t.ever)) + 1; r.Origin == 0 {
		r.Origin = r.Slot
	}
	it := &item{Record: r, content: r.Body.Unpack(), waiting: sub == nil, owed: map[*modelSub]bool{}}
	if sub != nil {
		it.owed[sub] = true
	}
	t.ever, t.held, m.written[t.name] = append(t.ever, it), append(t.held, it), true
	slices.SortStableFunc(t.held, func(a, b *item) int { return int(a.Due - b.Due) })
	return it
}

func (it *item) isHeld() bool { return it.waiting || len(it.owed) > 0 }

func (m *model) remove(t *modelTopic, items ...*item) {
	for _, it := range items {
		it.waiting = false
		for _, sub := range t.subs {
			m.settle(t, sub, it)
		}
	}
	m.sweep(t)
}

func (m *model) sweep(t *modelTopic) {
	before := len(t.held)
	if t.held = slices.DeleteFunc(t.held, func(it *item) bool { return !it.isHeld() }); len(t.held) < before {
		m.written[t.name] = true
	}
}

// find returns held items in the order in which they were written.
func (t *modelTopic) find(match func(*item) bool) (found []*item) {
	for _, it := range t.ever {
		if it.isHeld() && match(it) {
			found = append(found, it)
		}
	}
	return found
}

func (t *modelTopic) withID(id record.ID) []*item {
	return t.find(func(it *item) bool { return it.ID == id })
}

func (t *modelTopic) withKey(key string) []*item {
	return t.find(func(it *item) bool { return key != "" && it.content.Key == key })
}

func onlyWaiting(items []*item) []*item {
	return slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !it.waiting })
}

func (m *model) newID(t *modelTopic) record.ID {
	if t.nextID.Ledger == 0 || int32(t.nextID.Entry) >= t.settings.MaxEntriesPerLedger {
		m.ledger++
		t.nextID = record.ID{Ledger: m.ledger}
	}
	id := t.nextID
	if t.nextID.Entry++; t.settings.CallerIds && len(t.withID(id)) > 0 {
		return m.newID(t)
	}
	return id
}

// due also reports whether the time is within maxDelay.
func (m *model) due(settings *logv1.TopicSettings, kind logv1.WhenKind, when int64) (int64, bool) {
	if kind == logv1.WhenKind_WHEN_KIND_LEVEL && when > 0 {
		when = settings.DelayLevels[min(int(when), len(settings.DelayLevels))-1]
	}
	if kind != logv1.WhenKind_WHEN_KIND_AT {
		when = m.in(when)
	}
	return when, settings.MaxDelay == 0 || when <= m.in(settings.MaxDelay)
}

func (m *model) in(delay int64) int64 {
	if delay > 0 && m.nanos%milli != 0 {
		delay++
	}
	return m.now + delay
}

func (m *model) heldIn(scope string) (n int64) {
	for name, t := range m.topics {
		if strings.HasPrefix(name, scope+"/") {
			n += int64(len(t.held))
		}
	}
	return n
}

func (m *model) overQuota(t *modelTopic) bool {
	for scope, most := range m.quotas {
		if most > 0 && strings.HasPrefix(t.name, scope+"/") && m.heldIn(scope) > most {
			return true
		}
	}
	return t.settings.MaxPending > 0 && int64(len(t.held)) > t.settings.MaxPending
}

package state_test

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// misrouted refuses what a group under a catalogue may not do by itself.
func (m *model) misrouted(c *logv1.Command) state.Result {
	t := m.topics[c.Topic]
	switch {
	case !m.grouped:
	case c.GetPutTopic() != nil || c.GetDeleteTopic() != nil || c.GetPutSubscription() != nil || c.GetDeleteSubscription() != nil ||
		c.GetPutQuota() != nil || c.GetSchedule().GetCreate() != nil && t == nil:
		return refused(morrowv1.Reason_REASON_NO_LEADER)
	case c.Source != 0 && (t == nil || t.source != c.Source):
		return refused(morrowv1.Reason_REASON_TOPIC_NOT_FOUND)
	}
	return state.Result{}
}

// mirror does what the commands that it stands for would.
func (m *model) mirror(c *logv1.Mirror) state.Result {
	if c.Revision < m.mirrored {
		return state.Result{Err: state.ErrStale}
	}
	m.grouped, m.mirrored = true, c.Revision
	for _, name := range c.Deleted {
		delete(m.topics, name)
	}
	for _, d := range c.Topics {
		t, settings := m.ensure(d.Name, d.Settings), proto.CloneOf(d.Settings)
		if len(t.ever) > 0 && settings.CallerIds != t.settings.CallerIds {
			settings.CallerIds, settings.MaxAttempts = t.settings.CallerIds, t.settings.MaxAttempts
		}
		if !proto.Equal(settings, t.settings) {
			m.putTopic(t.name, &logv1.PutTopic{Settings: settings, Revision: t.revision})
		}
		for _, sub := range slices.SortedFunc(slices.Values(t.subs), func(a, b *modelSub) int { return cmp.Compare(a.name, b.name) }) {
			if !slices.ContainsFunc(d.Subscriptions, func(o *logv1.Definition_Subscription) bool {
				return o.Name == sub.name && (o.Source == sub.source || d.Source != t.source)
			}) {
				m.perform(command(t.name, &logv1.DeleteSubscription{Name: sub.name}), nil)
			}
		}
		for _, o := range d.Subscriptions {
			if sub := cmp.Or(t.named(o.Name), &modelSub{}); !proto.Equal(sub.settings, o.Settings) {
				m.putSubscription(t.name, &logv1.PutSubscription{Name: o.Name, Settings: o.Settings, Revision: sub.revision})
			}
			t.named(o.Name).source = o.Source
		}
		t.source = d.Source
	}
	for _, q := range c.Quotas {
		m.quotas[q.Scope] = q.MaxPending
	}
	return state.Result{}
}

func (m *model) remembers(t *modelTopic, id string) bool {
	return slices.ContainsFunc(m.requests.list, func(r *modelRequest) bool { return r.topic == t && r.request.GetId() == id })
}

func (m *model) fence(t *modelTopic, c *logv1.Fence) state.Result {
	if m.remembers(t, c.RequestId) {
		return state.Result{Repeat: true}
	}
	if fence := "fence of " + c.RequestId; !m.remembers(t, fence) {
		m.requests.list = append(m.requests.list, &modelRequest{t, &logv1.Request{Id: fence}, m.now, &logv1.Answer{}})
	}
	return state.Result{}
}

func (m *model) isFenced(t *modelTopic, request *logv1.Request) bool {
	return t != nil && t.settings.Partitions > 1 && m.remembers(t, "fence of "+request.GetId())
}

// underCatalogue mostly turns a command into the one that a group under a catalogue would get.
func (p *proposer) underCatalogue(c *logv1.Command) *logv1.Command {
	t := p.model.topics[c.Topic]
	switch {
	case !p.model.grouped || p.oneIn(8):
		return c
	case p.model.misrouted(c).Err == nil && t != nil && p.oneIn(10):
		return command(c.Topic, &logv1.Fence{RequestId: p.requestID()})
	case p.model.misrouted(c).Err == nil && t != nil:
		c.Source = t.source
		return c
	case p.model.misrouted(c).Err == nil:
		return c
	}
	p.serial++
	op, source := &logv1.Mirror{Revision: uint64(p.serial)}, uint64(p.serial)
	if q := c.GetPutQuota(); q != nil {
		op.Quotas = []*logv1.Mirror_Limit{{Scope: q.Scope, MaxPending: q.MaxPending}}
		return command("", op)
	}
	if c.GetDeleteTopic() != nil {
		op.Deleted = []string{c.Topic}
		return command("", op)
	}
	t = cmp.Or(t, &modelTopic{settings: p.topicSettings(c.Topic)})
	d := &logv1.Definition{Name: c.Topic, Source: cmp.Or(t.source, source), Settings: proto.CloneOf(cmp.Or(c.GetPutTopic().GetSettings(), t.settings))}
	d.Settings.Partitions = oneOf[int32](p.Rand, 0, 3, 3)
	subs := map[string]*logv1.Definition_Subscription{}
	for _, sub := range t.subs {
		subs[sub.name] = &logv1.Definition_Subscription{Name: sub.name, Source: cmp.Or(sub.source, source), Settings: sub.settings}
	}
	delete(subs, c.GetDeleteSubscription().GetName())
	if put := c.GetPutSubscription(); put != nil {
		// Now and then the catalogue has deleted it, and made it again.
		kept := cmp.Or(subs[put.Name].GetSource(), source)
		subs[put.Name] = &logv1.Definition_Subscription{Name: put.Name, Source: oneOf(p.Rand, kept, kept, source), Settings: put.Settings}
	}
	for _, name := range slices.Sorted(maps.Keys(subs)) {
		d.Subscriptions = append(d.Subscriptions, subs[name])
	}
	op.Topics = []*logv1.Definition{d}
	return command("", op)
}

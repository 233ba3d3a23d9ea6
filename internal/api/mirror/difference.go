package mirror

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// everything is no topic's name.
const everything = "*"

// side is what one state has of the things that are mirrored.
type side struct {
	cluster  string
	revision uint64
	topics   map[string]*logv1.Definition
	quotas   map[string]int64
	// The catalogue never saw the sources between these.
	lostAfter, lostUntil uint64
}

func read(st *state.State, topic string, take func(*state.Topic) *logv1.Definition) side {
	s := side{cluster: st.ClusterID(), topics: map[string]*logv1.Definition{}, quotas: map[string]int64{}}
	add := func(t *state.Topic) {
		if d := take(t); d != nil {
			s.topics[t.Name] = d
		}
	}
	if topic == everything {
		for t := range st.Topics() {
			add(t)
		}
	} else if t := st.Topic(topic); t != nil {
		add(t)
	}
	if topic == everything || topic == "" {
		for _, q := range st.Quotas() {
			s.quotas[q.Scope] = q.MaxPending
		}
	}
	return s
}

// readCatalogue returns what a group is to have.
func readCatalogue(st *state.State, group uint32, topic string) side {
	s := read(st, topic, func(t *state.Topic) *logv1.Definition {
		if !slices.Contains(t.Groups, group) {
			return nil
		}
		d := t.Definition()
		d.Source = t.Incarnation
		for i, sub := range d.Subscriptions {
			sub.Source, sub.Settings = t.Subscriptions[i].Incarnation, shareOf(sub.Settings, state.Partitions(t.Settings))
		}
		return d
	})
	s.revision, s.lostAfter, s.lostUntil = st.Revision(), st.Catalogue().LostAfter, st.Catalogue().LostUntil
	return s
}

// shareOf gives each partition an equal part of a subscription's limits.
func shareOf(settings *logv1.SubscriptionSettings, partitions int) *logv1.SubscriptionSettings {
	if partitions == 1 {
		return settings
	}
	share := proto.CloneOf(settings)
	share.MaxRate, share.MaxLeased = share.MaxRate/float64(partitions), max(share.MaxLeased/int32(partitions), 1)
	if share.Push != nil {
		share.Push.MaxConcurrency = max(share.Push.MaxConcurrency/int32(partitions), 1)
	}
	return share
}

// readGroup also takes back what wanted asks of a topic in vain.
func readGroup(st *state.State, topic string, wanted side) side {
	s := read(st, topic, func(t *state.Topic) *logv1.Definition {
		if d := wanted.topics[t.Name]; d != nil && d.Source == t.Source {
			d.Settings = t.Feasible(d.Settings)
		}
		return t.Definition()
	})
	s.revision = st.Share().GetRevision()
	return s
}

// difference returns the changes to a group, and its topics that the catalogue has never listed.
// Only a topic that the catalogue has listed, and lists no longer, is deleted.
func difference(wanted, actual side) (op *logv1.Mirror, unlisted []*logv1.Definition) {
	op = &logv1.Mirror{}
	for _, name := range slices.Sorted(maps.Keys(actual.topics)) {
		has, want := actual.topics[name], wanted.topics[name]
		switch listed := has.Source != 0 && (has.Source <= wanted.lostAfter || has.Source > wanted.lostUntil); {
		case listed && want.GetSource() != has.Source:
			op.Deleted = append(op.Deleted, name)
		case want == nil:
			unlisted = append(unlisted, has)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted.topics)) {
		if want := wanted.topics[name]; !proto.Equal(want, actual.topics[name]) {
			op.Topics = append(op.Topics, want)
		}
	}
	scopes := maps.Clone(actual.quotas)
	maps.Copy(scopes, wanted.quotas)
	for _, scope := range slices.Sorted(maps.Keys(scopes)) {
		if wanted.quotas[scope] != actual.quotas[scope] {
			op.Quotas = append(op.Quotas, &logv1.Mirror_Limit{Scope: scope, MaxPending: wanted.quotas[scope]})
		}
	}
	return op, unlisted
}

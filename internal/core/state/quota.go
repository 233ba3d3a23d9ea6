package state

import (
	"maps"
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Quota is the limit of a tenant or namespace, and what it holds.
type Quota struct {
	Scope      string
	MaxPending int64 // 0 for none
	Held       int64
}

// scope exists while it has a topic or a limit.
type scope struct {
	Quota
	topics int
}

// Quota returns a scope's figures, whether or not it has a limit.
func (s *State) Quota(name string) Quota {
	if sc := s.scopes[name]; sc != nil {
		return sc.Quota
	}
	return Quota{Scope: name}
}

// Quotas returns the scopes that have a limit, by name.
func (s *State) Quotas() []Quota {
	var quotas []Quota
	for _, name := range slices.Sorted(maps.Keys(s.scopes)) {
		if sc := s.scopes[name]; sc.MaxPending > 0 {
			quotas = append(quotas, sc.Quota)
		}
	}
	return quotas
}

func (s *State) scope(name string) *scope {
	sc := s.scopes[name]
	if sc == nil {
		sc = &scope{Quota: Quota{Scope: strings.Clone(name)}}
		s.scopes[sc.Scope] = sc
	}
	return sc
}

func (s *State) pruneScope(sc *scope) {
	if sc.topics == 0 && sc.MaxPending == 0 {
		delete(s.scopes, sc.Scope)
	}
}

func (s *State) putQuota(c *logv1.PutQuota) {
	sc := s.scope(c.Scope)
	sc.MaxPending = c.MaxPending
	s.pruneScope(sc)
}

func (s *State) enterScopes(t *Topic) {
	tenant, namespace := names.Scopes(t.Name)
	t.scopes = [2]*scope{s.scope(tenant), s.scope(namespace)}
	for _, sc := range t.scopes {
		sc.topics++
		sc.Held += t.Held
	}
}

// leaveScopes takes a topic that holds nothing.
func (s *State) leaveScopes(t *Topic) {
	for _, sc := range t.scopes {
		sc.topics--
		s.pruneScope(sc)
	}
}

func (t *Topic) count(records int64) {
	t.Held += records
	t.scopes[0].Held += records
	t.scopes[1].Held += records
}

// checkQuotas refuses to let a topic, or a scope above it, grow past its limit.
func (s *State) checkQuotas(t *Topic, growth int64, room *logv1.Room) error {
	if growth <= 0 {
		return nil
	}
	tenant, namespace := names.Scopes(t.Name)
	for _, q := range [...]Quota{{t.Name, t.Settings.MaxPending, t.Held}, s.Quota(namespace), s.Quota(tenant)} {
		if q.MaxPending > 0 && q.Held+growth > q.MaxPending {
			return q.Refuse(growth)
		}
	}
	if room != nil && growth > room.Messages {
		return Quota{room.Scope, room.MaxPending, room.Held}.Refuse(growth)
	}
	return nil
}

// Refuse is the answer to a batch that does not fit.
func (q Quota) Refuse(growth int64) error {
	return refusal.New(morrowv1.Reason_REASON_QUOTA_EXCEEDED, "messages",
		"%d more would pass the maxPending of %q, which is %d, with %d held", growth, q.Scope, q.MaxPending, q.Held)
}

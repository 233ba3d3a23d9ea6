package router

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Each group holds to a quota by itself. Where one spans groups, a Schedule first counts
// them all. A count is kept for as long as the groups could not have filled the rest, so
// far from the limit it costs nothing. Calls that are under way together may pass it.
const (
	// fastestFill is more messages a second than a group can take.
	fastestFill = 2e6
	longestKept = 10 * time.Second
)

// usage is what this node has counted, by scope.
type usage struct {
	mu     sync.Mutex
	scopes map[string]count
}

type count struct {
	revision uint64 // of the catalogue, when the groups were listed
	groups   []uint32
	held     map[uint32]int64 // by group; replaced, never changed
	at       time.Time
}

func (c count) total() (held int64) {
	for _, group := range c.groups {
		held += c.held[group]
	}
	return held
}

// roomFor is nil if a batch fits every quota.
func (r *Router) roomFor(ctx context.Context, t *topic, messages int) (least *logv1.Room) {
	for _, q := range t.quotas {
		c := r.known(q.Scope, t.revision)
		if len(c.groups) < 2 {
			continue
		}
		age, spare := time.Since(c.at), float64(q.MaxPending-c.total()-int64(messages))
		if age > longestKept || spare < age.Seconds()*fastestFill*float64(len(c.groups)) {
			c = r.recount(ctx, q.Scope, c)
		}
		if free := max(q.MaxPending-c.total(), 0); free < int64(messages) && (least == nil || free < least.Messages) {
			least = &logv1.Room{Messages: free, Scope: q.Scope, MaxPending: q.MaxPending, Held: c.total()}
		}
	}
	return least
}

// roomForParts is for a split batch that does not fit as a whole. It is nil if what earlier tries have left of it does.
// Otherwise no part may change anything, and only a batch of duplicates can succeed.
func roomForParts(ctx context.Context, s split, req *morrowv1.ScheduleRequest, room *logv1.Room) (*logv1.Room, error) {
	left := int64(len(req.Messages))
	for _, p := range s.parts {
		if p.patience = skipAfter; req.RequestId != "" && hasStored(ctx, p, req) {
			left -= int64(len(s.items[p.index]))
		}
	}
	switch {
	case left <= room.Messages:
		return nil, nil
	case req.OnConflict == morrowv1.OnConflict_ON_CONFLICT_REPLACE || req.OnConflict == morrowv1.OnConflict_ON_CONFLICT_SUPERSEDE:
		return nil, state.Quota{Scope: room.Scope, MaxPending: room.MaxPending, Held: room.Held}.Refuse(left)
	}
	room.Messages = 0
	return room, nil
}

func isOverQuota(err error) bool { return refusal.Reason(err) == morrowv1.Reason_REASON_QUOTA_EXCEEDED }

// checkFirstBatch keeps a Schedule that a quota refuses from making its topic.
func (r *Router) checkFirstBatch(ctx context.Context, name string, messages []*morrowv1.NewMessage) error {
	var quotas []state.Quota
	var revision uint64
	r.config.Cluster.ViewCatalogue(func(st *state.State) { quotas, revision = quotasOver(st, name, 0), st.Revision() })
	growth, keys := int64(0), map[string]bool{}
	for _, m := range messages {
		if key := cmp.Or(m.Key, m.DeduplicationId); key == "" || !keys[key] {
			growth, keys[key] = growth+1, true
		}
	}
	for _, q := range quotas {
		if q.Held = r.recount(ctx, q.Scope, r.known(q.Scope, revision)).total(); q.Held+growth > q.MaxPending {
			return q.Refuse(growth)
		}
	}
	return nil
}

// quotasOver lists those that bind a topic, its own limit first.
func quotasOver(st *state.State, topic string, own int64) []state.Quota {
	tenant, namespace := names.Scopes(topic)
	all := []state.Quota{{Scope: topic, MaxPending: own}, st.Quota(namespace), st.Quota(tenant)}
	return slices.DeleteFunc(all, func(q state.Quota) bool { return q.MaxPending <= 0 })
}

// known returns the last count of a scope, with the groups that now have topics in it.
func (r *Router) known(scope string, revision uint64) count {
	r.usage.mu.Lock()
	defer r.usage.mu.Unlock()
	c, found := r.usage.scopes[scope]
	if found && c.revision >= revision {
		return c
	}
	groups := map[uint32]bool{}
	r.config.Cluster.ViewCatalogue(func(st *state.State) {
		c.revision = st.Revision()
		maps.DeleteFunc(r.usage.scopes, func(other string, _ count) bool { return st.Quota(other).MaxPending == 0 && st.Topic(other) == nil })
		for t := range st.Topics() {
			if tenant, namespace := names.Scopes(t.Name); scope == t.Name || scope == namespace || scope == tenant {
				for _, group := range t.Groups {
					groups[group] = true
				}
			}
		}
	})
	if listed := slices.Sorted(maps.Keys(groups)); !slices.Equal(listed, c.groups) {
		c.groups, c.at = listed, time.Time{}
	}
	if r.usage.scopes == nil {
		r.usage.scopes = map[string]count{}
	}
	r.usage.scopes[scope] = c
	return c
}

// recount takes a group that does not answer to hold what it last did.
func (r *Router) recount(ctx context.Context, scope string, before count) count {
	c := count{revision: before.revision, groups: before.groups, held: map[uint32]int64{}, at: time.Now()}
	parts := make([]part, len(c.groups))
	for i, group := range c.groups {
		parts[i] = r.group(group)
		parts[i].patience = skipAfter
	}
	responses, errs := each(parts, func(p part) (*peerv1.CountResponse, error) {
		return call(ctx, p, relay.Group.Count, &peerv1.CountRequest{Scopes: []string{scope}})
	})
	for i, group := range c.groups {
		if c.held[group] = before.held[group]; errs[i] == nil {
			c.held[group] = responses[i].Held[0]
		}
	}
	r.usage.mu.Lock()
	defer r.usage.mu.Unlock()
	if r.usage.scopes[scope].revision == c.revision {
		r.usage.scopes[scope] = c
	}
	return c
}

// PutQuota implements AdminService.
func (r *Router) PutQuota(ctx context.Context, req *morrowv1.PutQuotaRequest) (*morrowv1.Quota, error) {
	return route(ctx, r, req, relay.Group.PutQuota, func(ctx context.Context, req *morrowv1.PutQuotaRequest) (*morrowv1.Quota, error) {
		quota, err := call(ctx, r.catalogue(), relay.Group.PutQuota, req)
		if err != nil {
			return nil, err
		}
		if err := r.refresh(ctx); err != nil {
			return nil, incomplete(err)
		}
		parts, revision := r.groups()
		// A group that is away learns of the quota as it returns.
		each(parts, func(p part) (*peerv1.SyncResponse, error) { return p.sync(ctx, revision) })
		r.countQuotas(ctx, []*morrowv1.Quota{quota})
		return quota, nil
	})
}

// ListQuotas implements AdminService.
func (r *Router) ListQuotas(ctx context.Context, req *morrowv1.ListQuotasRequest) (*morrowv1.ListQuotasResponse, error) {
	return route(ctx, r, req, relay.Group.ListQuotas, func(ctx context.Context, req *morrowv1.ListQuotasRequest) (*morrowv1.ListQuotasResponse, error) {
		response, err := call(ctx, r.catalogue(), relay.Group.ListQuotas, req)
		if err == nil {
			r.countQuotas(ctx, response.Quotas)
		}
		return response, err
	})
}

// countQuotas leaves out the groups that do not answer.
func (r *Router) countQuotas(ctx context.Context, quotas []*morrowv1.Quota) {
	req := &peerv1.CountRequest{}
	for _, q := range quotas {
		req.Scopes = append(req.Scopes, q.Scope)
	}
	parts, _ := r.groups()
	responses, errs := each(parts, func(p part) (*peerv1.CountResponse, error) { return call(ctx, p, relay.Group.Count, req) })
	for i, response := range responses {
		for j := 0; errs[i] == nil && j < len(quotas); j++ {
			quotas[j].Held += response.Held[j]
		}
	}
}

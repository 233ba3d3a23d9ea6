package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/host/peer"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Leader is where a group's calls go. It is zero while there is none.
type Leader struct {
	peer.Node
	APIAddress string
	Self       bool
}

func (c *Cluster) leaderOf(m *logv1.Member) Leader {
	return Leader{nodeOfMember(m), m.GetApiAddress(), m.GetId() == c.card.Id}
}

func nodeOfMember(m *logv1.Member) peer.Node {
	return peer.Node{ID: m.GetId(), Disk: m.GetDiskId(), Address: m.GetRaftAddress()}
}

// Route knows who leads one group: from this node's replica or, where that cannot tell, from another node's.
type Route struct {
	cluster *Cluster
	group   uint32

	mu sync.Mutex
	knowledge
	changed  chan struct{} // closed when the leader or the local one changes
	lostAt   time.Time     // since when it has looked for a leader in vain
	usedAt   time.Time
	watching bool
}

type knowledge struct {
	local, heard Leader
	term         context.Context // this node's, if it leads
}

func (k knowledge) current() Leader {
	switch {
	case k.term != nil && k.term.Err() != nil:
		return Leader{} // its end is about to be announced
	case k.local.ID != "":
		return k.local
	}
	return k.heard
}

// routes has a Route for each group that the node has had to do with.
type routes struct {
	mu      sync.RWMutex
	byGroup map[uint32]*Route
}

// close runs cancel at a moment when no watch is being started.
func (r *routes) close(cancel func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	cancel()
}

// Route returns that of a group.
func (c *Cluster) Route(group uint32) *Route {
	c.routes.mu.RLock()
	r := c.routes.byGroup[group]
	c.routes.mu.RUnlock()
	if r != nil {
		return r
	}
	c.routes.mu.Lock()
	defer c.routes.mu.Unlock()
	if c.routes.byGroup == nil {
		c.routes.byGroup = map[uint32]*Route{}
	}
	if c.routes.byGroup[group] == nil {
		c.routes.byGroup[group] = &Route{cluster: c, group: group, changed: make(chan struct{}), lostAt: time.Now()}
	}
	return c.routes.byGroup[group]
}

func (r *Route) update(edit func(*knowledge)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.knowledge
	if edit(&r.knowledge); r.local.ID != "" {
		r.heard = Leader{}
	}
	if r.local == before.local && r.heard == before.heard {
		return
	}
	if r.local.ID == "" && r.heard.ID == "" {
		r.lostAt = time.Now()
	}
	close(r.changed)
	r.changed = make(chan struct{})
}

// ownLeader is the one that this node's replica knows.
func (r *Route) ownLeader() (Leader, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return knowledge{local: r.local, term: r.term}.current(), r.changed
}

// Current does not wait. The channel is closed when the answer may have changed.
func (r *Route) Current() (Leader, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.local.ID == "" && r.cluster.catalogue() != nil && r.cluster.started.Load() != nil {
		if r.usedAt = time.Now(); !r.watching {
			r.watching, r.lostAt = true, r.usedAt
			r.cluster.startWatch(r)
		}
	}
	return r.current(), r.changed
}

// Leaderless is how long the route has known no leader, or 0.
func (r *Route) Leaderless() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.local.ID != "" || r.heard.ID != "" {
		return 0
	}
	return time.Since(r.lostAt)
}

// Await waits for a leader, or returns a NO_LEADER refusal when the context ends.
// This node is the leader only once it is ready to serve.
func (r *Route) Await(ctx context.Context) (Leader, <-chan struct{}, error) {
	for {
		leader, changed := r.Current()
		if leader.ID != "" {
			return leader, changed, nil
		}
		select {
		case <-changed:
			continue
		case <-ctx.Done():
		case <-r.cluster.ctx.Done():
		}
		return Leader{}, changed, refusal.New(morrowv1.Reason_REASON_NO_LEADER, "",
			"node %q knows no leader of %s: an election is under way, or it cannot reach a majority; nothing was changed", r.cluster.card.Id, names.Group(r.group))
	}
}

// LeaderAddress is Await for the API port.
func (r *Route) LeaderAddress(ctx context.Context) (apiAddress string, self bool, changed <-chan struct{}, err error) {
	leader, changed, err := r.Await(ctx)
	return leader.APIAddress, leader.Self, changed, err
}

// LeaderID is "" while the route knows no leader.
func (r *Route) LeaderID() string {
	leader, _ := r.Current()
	return leader.ID
}

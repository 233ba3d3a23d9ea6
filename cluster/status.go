package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

// leading returns nil unless this node leads.
func (c *Cluster) leading() *leader {
	if l := c.leader.Load(); l != nil && l.term.Context().Err() == nil {
		return l
	}
	return nil
}

// route is where calls go. It is zero while there is no leader.
type route struct {
	address string
	self    bool
}

// announce must follow every change that may bear on the route.
func (c *Cluster) announce() {
	c.mu.Lock()
	defer c.mu.Unlock()
	var r route
	id, _ := c.store.Leader()
	if l := c.leading(); l != nil && l.serving.Load() {
		r = route{c.card.ApiAddress, true}
	} else if last := c.contact.Load(); last != nil && last.leader.Id == id {
		r = route{last.leader.ApiAddress, false}
	}
	if r != c.route {
		close(c.changed)
		c.route, c.changed = r, make(chan struct{})
	}
}

func (c *Cluster) currentRoute() (route, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.route.self && c.leading() == nil {
		return route{}, c.changed // its end is about to be announced
	}
	return c.route, c.changed
}

// LeaderAddress waits for a leader, and returns its API address, or a NO_LEADER
// refusal when the context ends. This node is the leader only once it is ready
// to serve. The channel is closed when the answer changes.
func (c *Cluster) LeaderAddress(ctx context.Context) (apiAddress string, self bool, changed <-chan struct{}, err error) {
	for {
		r, changed := c.currentRoute()
		if r != (route{}) {
			return r.address, r.self, changed, nil
		}
		select {
		case <-changed:
			continue
		case <-ctx.Done():
		case <-c.ctx.Done():
		}
		return "", false, changed, refusal.New(morrowv1.Reason_REASON_NO_LEADER, "",
			"node %q knows no leader: an election is under way, or it cannot reach a majority; nothing was changed", c.card.Id)
	}
}

// LeaderID is "" while this node knows no leader.
func (c *Cluster) LeaderID() string {
	id, _ := c.store.Leader()
	return id
}

// Ready tells whether this node has a leader, has caught up, and votes.
func (c *Cluster) Ready() bool {
	if r, _ := c.currentRoute(); r.self || r.address == "" {
		return r.self
	}
	return c.store.Folder().Identity().Admitted && c.store.Applied() >= c.contact.Load().caughtUpIndex &&
		slices.ContainsFunc(c.store.Servers(), func(s raftstore.Server) bool { return s.Voter && s.Is(c.port.Self()) })
}

// ActorAddress returns where a member's actors are, and whether they are worth
// sending to: the queue to a silent node has no bound. Only the leader knows.
func (c *Cluster) ActorAddress(node string) (address string, up bool) {
	if node == c.card.Id {
		return c.card.ActorAddress, true
	}
	if l := c.leading(); l != nil {
		for _, n := range l.nodes() {
			if n.ID == node {
				return n.report.GetMember().GetActorAddress(), n.healthy
			}
		}
	}
	return "", false
}

// FullDisk names a node whose disk is nearly full. The leader knows of every member that answers.
func (c *Cluster) FullDisk() (node string, full bool) {
	if c.disk.Load().full {
		return c.card.Id, true
	}
	if l := c.leading(); l != nil {
		for _, n := range l.nodes() {
			if n.healthy && n.report.DiskFull {
				return n.ID, true
			}
		}
	}
	return "", false
}

// Describe lists the members as the leader of that term sees them.
func (c *Cluster) Describe(term *raftstore.Term) *morrowv1.GetClusterResponse {
	response := &morrowv1.GetClusterResponse{Leader: c.card.Id, ClusterId: c.clusterID(), Term: int64(term.Number())}
	var seen []node
	if l := c.leading(); l != nil {
		seen = l.nodes()
	}
	applied, now := c.store.Applied(), c.store.Now()
	c.store.View(func(st *state.State) {
		response.AppliedIndex = int64(applied)
		response.Format = int32(st.Format())
		for _, server := range c.store.Servers() {
			var n node
			if i := slices.IndexFunc(seen, func(n node) bool { return n.Is(server.Node) }); i >= 0 {
				n = seen[i]
			}
			record := st.Member(server.ID)
			response.Nodes = append(response.Nodes, &morrowv1.Node{
				Id: server.ID, Address: record.GetApiAddress(), Version: record.GetVersion(), Draining: record.GetDraining(),
				Voter: server.Voter, Healthy: n.healthy, CaughtUp: n.caughtUp,
				Buckets:        int32(st.BucketsOn(server.ID)),
				Lag:            c.lag(n, applied),
				DiskFreeBytes:  n.report.GetDiskFreeBytes(),
				DiskTotalBytes: n.report.GetDiskTotalBytes(),
				ClockOffset:    durationpb.New(c.clocks.offset(server.ID, now, time.Now())),
				DamagedLedgers: n.report.GetDamagedLedgers(),
				AgreedIndex:    int64(n.agreedIndex),
				Diverged:       n.diverged,
				HasQuarantine:  n.report.GetHasQuarantine(),
				MaxFormat:      int32(cmp.Or(n.report.GetMember(), record).GetFormat()),
			})
		}
	})
	return response
}

func (c *Cluster) lag(n node, applied uint64) int64 {
	if n.ID == c.card.Id {
		return 0
	}
	return int64(applied - min(applied, n.report.GetAppliedIndex()))
}

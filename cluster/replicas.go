package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/peer"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/raftstore"
)

// replicas is those that are open on this node. After the start, only tendReplicas changes them, or a standby.
type replicas struct {
	open     atomic.Pointer[map[uint32]*Group] // replaced, never changed
	adding   sync.Mutex                        // a standby opens several at once
	lost     atomic.Pointer[[]*peerv1.LostReplica]
	summons  chan uint64
	followed []*logv1.Group // as the catalogue last had them
}

// Group returns nil unless the node has a replica of that group.
func (c *Cluster) Group(number uint32) *Group { return (*c.replicas.open.Load())[number] }

// Groups lists the node's replicas by group, and so the catalogue's last.
func (c *Cluster) Groups() []*Group {
	return slices.SortedFunc(maps.Values(*c.replicas.open.Load()), func(a, b *Group) int { return cmp.Compare(a.Number(), b.Number()) })
}

func (c *Cluster) catalogue() *Group { return c.Group(names.Catalogue) }

// Root is the group whose configuration says who is a member.
func (c *Cluster) Root() *Group {
	open := *c.replicas.open.Load()
	return cmp.Or(open[names.Catalogue], open[0])
}

// ViewCatalogue shows this node's copy of the catalogue, if it has one that is filled.
func (c *Cluster) ViewCatalogue(look func(*state.State)) (shown bool) {
	if g := c.catalogue(); g != nil {
		g.store.View(func(st *state.State) {
			if shown = st.Catalogue() != nil; shown {
				look(st)
			}
		})
	}
	return shown
}

// AwaitCatalogue waits until this node's copy has reached a revision.
func (c *Cluster) AwaitCatalogue(ctx context.Context, revision uint64) error {
	for reached := false; ; {
		changed := c.CatalogueChanged()
		if c.ViewCatalogue(func(st *state.State) { reached = st.Revision() >= revision }); reached {
			return nil
		}
		if !pause.For(ctx, probeInterval, changed) {
			return ctx.Err()
		}
	}
}

// CatalogueChanged is closed when this node's copy next changes. It is nil while there is
// none, and may stay open when the copy is replaced.
func (c *Cluster) CatalogueChanged() <-chan struct{} {
	if g := c.catalogue(); g != nil {
		return g.store.Changed()
	}
	return nil
}

func (c *Cluster) openReplicas() error {
	c.replicas.lost.Store(new([]*peerv1.LostReplica))
	c.replicas.summons = make(chan uint64, 1)
	c.port.OnSummons(func(number uint64) {
		select {
		case c.replicas.summons <- number:
		default: // the leader probes again
		}
	})
	if c.Standby() {
		return c.openStandby()
	}
	made, grouped := c.folder.Identity().Made(names.Catalogue)
	if !grouped {
		return c.openReplica(0)
	}
	if !c.folder.Replica(names.Catalogue).Exists() {
		// The leader takes it for a new one by its number.
		if err := raftstore.Create(c.folder, names.Catalogue, max(uint64(time.Now().UnixMilli()), made+1), nil); err != nil {
			return err
		}
	}
	for _, dir := range slices.Backward(c.folder.Replicas()) {
		if err := c.openReplica(dir.Group); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) openReplica(group uint32) error {
	g, err := c.openGroup(group)
	if err == nil {
		c.replicas.adding.Lock()
		defer c.replicas.adding.Unlock()
		open := maps.Clone(*c.replicas.open.Load())
		open[group] = g
		c.replicas.open.Store(&open)
	}
	return err
}

// createReplica replaces any that the node has of the group.
func (c *Cluster) createReplica(group uint32, number uint64, founders []*logv1.Replica) error {
	if old := c.Group(group); old != nil {
		old.close()
	}
	var voters []peer.Node
	for _, r := range founders {
		voters = append(voters, nodeOfReplica(r))
	}
	if err := raftstore.Create(c.folder, group, number, voters); err != nil {
		return fmt.Errorf("cannot take a replica of %s: %w", names.Group(group), err)
	}
	c.log.Info("took a replica", "group", names.GroupLabel(group))
	return c.openReplica(group)
}

func (c *Cluster) deleteReplica(g *Group) error {
	open := maps.Clone(*c.replicas.open.Load())
	delete(open, g.Number())
	c.replicas.open.Store(&open)
	g.close()
	if err := c.folder.DeleteReplica(g.Number()); err != nil {
		return fmt.Errorf("cannot delete the replica of %s: %w", names.Group(g.Number()), err)
	}
	c.log.Info("gave up a replica", "group", names.GroupLabel(g.Number()))
	return nil
}

// tendReplicas makes and deletes replicas as the catalogue says.
func (c *Cluster) tendReplicas() {
	for err := error(nil); ; {
		var changed <-chan struct{}
		var again <-chan time.Time
		if catalogue := c.catalogue(); catalogue != nil {
			changed = catalogue.store.Changed()
			err = cmp.Or(err, c.followCatalogue())
		} else {
			again = time.After(seekInterval)
			err = cmp.Or(err, c.foundCatalogue())
		}
		if err != nil {
			c.fail(err)
			return
		}
		select {
		case <-changed:
		case <-again:
		case number := <-c.replicas.summons:
			if made, ever := c.folder.Identity().Made(names.Catalogue); !ever || number > made {
				err = c.createReplica(names.Catalogue, number, nil)
			}
		case <-c.ctx.Done():
			return
		}
	}
}

// foundCatalogue does this node's part once group 0 has named it as a founder.
func (c *Cluster) foundCatalogue() error {
	var founders []*logv1.Replica
	c.Group(0).store.View(func(st *state.State) {
		if st.ClusterID() == c.clusterID() {
			founders = st.Share().GetGrouping().GetFounders()
		}
	})
	if !slices.ContainsFunc(founders, c.isHere) {
		return nil
	}
	return c.createReplica(names.Catalogue, 0, founders)
}

func (c *Cluster) isHere(r *logv1.Replica) bool { return nodeOfReplica(r).Is(c.port.Self()) }

func (c *Cluster) followCatalogue() error {
	var groups []*logv1.Group
	c.ViewCatalogue(func(st *state.State) {
		if st.ClusterID() == c.clusterID() { // or it is from before a recovery
			groups = st.Catalogue().Groups
		}
	})
	var lost []*peerv1.LostReplica
	for _, group := range groups {
		if c.ctx.Err() != nil {
			break
		}
		switch g, before := c.Group(group.Id), c.replicas.followed; {
		case g == nil:
		case isDropped(g.port.Self(), group):
			if err := c.deleteReplica(g); err != nil {
				return err
			}
		case int(group.Id) >= len(before) || !proto.Equal(group, before[group.Id]):
			g.store.Wake()
		}
		for _, r := range group.Replicas {
			switch made, _ := c.folder.Identity().Made(group.Id); {
			case !c.isHere(r) || r.Lost || c.Group(group.Id) != nil:
			case r.Number <= made:
				lost = append(lost, &peerv1.LostReplica{Group: group.Id, Number: r.Number})
			case !r.Leaving:
				if err := c.createReplica(group.Id, r.Number, foundersWith(r, group)); err != nil {
					return err
				}
			}
		}
	}
	c.replicas.lost.Store(&lost)
	c.replicas.followed = groups
	return nil
}

// isDropped tells that the catalogue has known of a replica, and lists it no longer. It
// does that only after the group has committed the replica's removal.
func isDropped(replica peer.Node, group *logv1.Group) bool {
	return len(group.Replicas) > 0 && replica.Replica <= group.LastReplica && listed(replica, group) == nil
}

// listed returns a replica's entry, or nil.
func listed(replica peer.Node, group *logv1.Group) *logv1.Replica {
	for _, r := range group.GetReplicas() {
		if r.Number == replica.Replica && nodeOfReplica(r).Is(replica) {
			return r
		}
	}
	return nil
}

func foundersWith(r *logv1.Replica, group *logv1.Group) []*logv1.Replica {
	return slices.DeleteFunc(slices.Clone(group.Replicas), func(o *logv1.Replica) bool { return !o.Founder || !r.Founder })
}

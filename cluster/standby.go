package cluster

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

// A standby has no peers until it is promoted. It looks for none, and admits none.

// Standby tells whether this node is one.
func (c *Cluster) Standby() bool { return c.folder.Identity().Standby }

// Passive refuses a change on a standby, and on a node that is fenced.
func (c *Cluster) Passive() error {
	switch id := c.folder.Identity(); {
	case id.Standby:
		return refusal.Standby()
	case id.FencedBy != "":
		return refusal.Fenced(id.FencedBy)
	}
	return nil
}

// NoteFollowed takes a time before which a standby has every write of its source. It is ready from the first on.
func (c *Cluster) NoteFollowed(at time.Time) { c.followed.Store(&at) }

// Followed is the time last noted, or nil.
func (c *Cluster) Followed() *time.Time { return c.followed.Load() }

// Replica is nil if the node has none of that group.
func (c *Cluster) Replica(group uint32) *raftstore.Store {
	if g := c.Group(group); g != nil {
		return g.store
	}
	return nil
}

// Replace closes a standby's replica, if it has one, and opens the one that create makes. Calls may overlap for different groups.
func (c *Cluster) Replace(group uint32, create func() error) error {
	if old := c.Group(group); old != nil {
		old.close()
	}
	if err := create(); err != nil {
		return err
	}
	err := c.openReplica(group)
	if err != nil {
		c.fail(err)
	}
	return err
}

// openStandby opens group 0 even if it is empty, since a node always has a root.
func (c *Cluster) openStandby() error {
	if err := c.folder.EnsureReplica(0); err != nil {
		return err
	}
	for _, dir := range c.folder.Replicas() {
		if err := c.openReplica(dir.Group); err != nil {
			return err
		}
	}
	return nil
}

// Promote makes a standby a cluster of one, with these groups. Nothing may feed or replace its replicas any more.
// If it fails, the node must stop, and is a standby or promoted when it starts again.
func (c *Cluster) Promote(groups []uint32) error {
	err := c.secede(groups)
	if err != nil {
		c.fail(fmt.Errorf("cannot finish the promotion: %w", err))
		return err
	}
	c.takePart()
	return nil
}

func (c *Cluster) secede(groups []uint32) error {
	var stores []*raftstore.Store
	for _, group := range groups {
		c.Group(group).stopServing()
		stores = append(stores, c.Replica(group))
	}
	if err := raftstore.Secede(c.ctx, c.folder, stores, false); err != nil {
		return err
	}
	for _, g := range c.Groups() {
		g.close()
	}
	var err error
	for _, g := range c.Groups() {
		if c.folder.Replica(g.Number()).Exists() {
			err = errors.Join(err, c.openReplica(g.Number()))
		} else {
			err = errors.Join(err, c.deleteReplica(g))
		}
	}
	return err
}

// DescribeStandby is what GetCluster says on one.
func (c *Cluster) DescribeStandby() *morrowv1.GetClusterResponse {
	id, disk, followed := c.folder.Identity(), c.disk.Load(), c.Followed()
	self := &morrowv1.Node{
		Id: c.card.Id, Address: c.card.ApiAddress, Version: c.card.Version, MaxFormat: int32(c.card.Format),
		Healthy: true, CaughtUp: followed != nil, DiskFreeBytes: disk.free, DiskTotalBytes: disk.total,
	}
	response := &morrowv1.GetClusterResponse{
		Standby: true, ClusterId: id.Cluster, SourceClusterId: id.Source, Leader: c.card.Id, Nodes: []*morrowv1.Node{self},
		Format: int32(c.cfg.Replica.Host.Format()), AppliedIndex: int64(c.Replica(0).Applied()),
	}
	if followed != nil {
		response.ShippedAt = timestamppb.New(*followed)
	}
	c.ViewCatalogue(func(st *state.State) { response.Replicas = int32(st.Catalogue().WantedReplicas) })
	for _, g := range c.Groups() {
		if g.Number() != names.Catalogue {
			self.DamagedLedgers += int32(g.store.Damaged())
			response.Groups = append(response.Groups, &morrowv1.Group{
				Id: int32(g.Number()), Leader: c.card.Id, Nodes: []string{c.card.Id}, Settled: true,
				LedgerBytes: g.store.Ledgers().Bytes(), AppliedIndex: int64(g.store.Applied()),
			})
		}
	}
	return response
}

// Package cluster makes nodes into a cluster and keeps it one: it finds the
// others, admits and removes members, watches their health and clocks, chooses
// the hosts of buckets, and runs the transport between actors.
//
// The configuration of one Raft group, the root, says who is a member. That is group 0
// until the cluster has groups, and the catalogue from then on. Every group's leader keeps
// the records in its state in step with its own configuration.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/base/version"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/internal/host/peer"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/raftstore"
)

// defaultMinFreeBytes is used when Config gives none.
const defaultMinFreeBytes = 512 << 20

// Config sets up a Cluster.
type Config struct {
	// Replica sets up each of the node's replicas. Its Host must stay open until Stop has returned.
	Replica raftstore.Config

	// APIAddress is the advertised host:port of this node's API.
	APIAddress string
	// ActorListen is the host:port of the actors' port.
	ActorListen string
	// ActorAdvertise is where other nodes reach it. It defaults to the address listened on.
	ActorAdvertise string
	// Alone opens no actors' port, for a node that will never have a peer.
	Alone bool

	// Join lists API addresses of any members, this node's own allowed. A member
	// uses it only to find nodes that have moved.
	Join []string
	// BootstrapExpect, unless 0, lets that many empty nodes found a cluster. With
	// neither it nor Join, an empty node founds a cluster alone.
	BootstrapExpect int
	// BootstrapFormat is the newest format at which this node helps to found a cluster. It defaults to the latest.
	BootstrapFormat format.Version

	// Storage names the node's object store and its use, as flags. It is empty if there is none, and should be the same on every node.
	Storage string

	// MinFreeBytes is the free space below which this node's disk counts as full.
	MinFreeBytes int64
	// DiskSpace reads the space of the disk under a folder. It defaults to the function of that name.
	DiskSpace func(dir string) (free, total int64, err error)

	// Logger defaults to none.
	Logger *slog.Logger
}

// Cluster is this node's part in the cluster. It is safe for concurrent use.
type Cluster struct {
	cfg     Config
	log     *slog.Logger
	folder  *datadir.Folder
	port    *peer.Port
	card    *logv1.Member // this node's record, but for draining
	run     string        // tells this process from another with a copy of its folder
	actors  *actorPort
	started atomic.Pointer[time.Time] // once the replicas that it had were open; nil on a standby

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	stop    sync.Once
	failed  chan error

	clocks       clocks
	founders     founders
	claimWarning sync.Once
	strangers    rate.Sometimes            // limits warnings of them
	disk         atomic.Pointer[diskSpace] // the latest reading
	leaving      atomic.Bool
	followed     atomic.Pointer[time.Time]

	serve    func(*Group) (stop func())
	replicas replicas
	routes   routes
}

// New opens the actors' port. Errors, here and in Start, are fit to show as one line.
func New(cfg Config) (*Cluster, error) { return newCluster(cfg, openActorPort) }

// newCluster lets tests run several nodes in one process, where protoactor allows only one remote.
func newCluster(cfg Config, openActors func(Config) (*actorPort, error)) (*Cluster, error) {
	if cfg.BootstrapExpect < 0 {
		return nil, fmt.Errorf("--bootstrap-expect must be 1 or more, not %d", cfg.BootstrapExpect)
	}
	if cfg.BootstrapFormat = cmp.Or(cfg.BootstrapFormat, format.Latest); cfg.BootstrapFormat > format.Latest {
		return nil, fmt.Errorf("--bootstrap-format is %d, and this release writes up to %d", cfg.BootstrapFormat, format.Latest)
	}
	for _, address := range cfg.Join {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return nil, fmt.Errorf("--join takes host:port, not %q", address)
		}
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	cfg.MinFreeBytes = cmp.Or(cfg.MinFreeBytes, defaultMinFreeBytes)
	if cfg.DiskSpace == nil {
		cfg.DiskSpace = DiskSpace
	}
	c := &Cluster{
		cfg: cfg, log: cfg.Logger, folder: cfg.Replica.Host.Folder(), port: cfg.Replica.Host.Port(), run: datadir.NewID(),
		strangers: rate.Sometimes{Interval: 10 * time.Second},
		failed:    make(chan error, 1),
	}
	var err error
	if c.actors, err = openActors(cfg); err != nil {
		return nil, err
	}
	self := c.port.Self()
	c.card = &logv1.Member{
		Id: self.ID, DiskId: self.Disk, Version: version.String(), Format: uint32(format.Latest),
		ApiAddress: cfg.APIAddress, RaftAddress: self.Address, ActorAddress: c.actors.system.Address(),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.readDisk()
	c.replicas.open.Store(&map[uint32]*Group{})
	return c, nil
}

// Start opens the replicas, and looks for the cluster in the background. Serve is
// called for each replica that opens, now or later, and its stop before that closes.
func (c *Cluster) Start(serve func(*Group) (stop func())) error {
	c.serve = serve
	if err := c.openReplicas(); err != nil {
		return err
	}
	if err := c.checkClaim(); err != nil {
		return err
	}
	c.workers.Go(c.watchDisk)
	if !c.Standby() {
		c.takePart()
	}
	return nil
}

func (c *Cluster) takePart() {
	c.started.Store(new(time.Now()))
	c.port.Handle(peerv1.Purpose_PURPOSE_MEET, c.serveMeeting)
	c.workers.Go(c.seek)
	c.workers.Go(c.tendReplicas)
}

// Stop closes the replicas. It may be repeated.
func (c *Cluster) Stop() {
	c.stop.Do(func() {
		c.routes.close(c.cancel)
		c.workers.Wait()
		var closing sync.WaitGroup
		for _, g := range c.Groups() {
			closing.Go(g.close)
		}
		closing.Wait()
		c.actors.close()
	})
}

// System is the actor system, with its remote transport started.
func (c *Cluster) System() *actor.ActorSystem { return c.actors.system }

// Failed gives the reason, as one line, when the node must stop. The replicas' failures come here too.
func (c *Cluster) Failed() <-chan error { return c.failed }

func (c *Cluster) fail(err error) {
	select {
	case c.failed <- err:
	default:
	}
}

// NodeID is this node's.
func (c *Cluster) NodeID() string { return c.card.Id }

// HasQuarantine looks in the data folder.
func (c *Cluster) HasQuarantine() bool { return c.folder.HasQuarantine() }

func (c *Cluster) clusterID() string { return c.folder.Identity().Cluster }

// Package node wires the parts of a node together. It touches nothing that belongs
// to the process, such as signals or the collector, so a program can embed one.
package node

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/morrow/morrow/bucketactor"
	"github.com/morrow/morrow/cluster"
	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/api/metrics"
	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/api/router"
	"github.com/morrow/morrow/internal/base/certs"
	"github.com/morrow/morrow/internal/base/version"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/door/console"
	"github.com/morrow/morrow/internal/door/push"
	"github.com/morrow/morrow/internal/door/push/allow"
	"github.com/morrow/morrow/internal/door/server"
	"github.com/morrow/morrow/internal/door/sqs"
	"github.com/morrow/morrow/internal/host"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/internal/shipping"
	"github.com/morrow/morrow/internal/storage/objectstore"
	"github.com/morrow/morrow/raftstore"
)

const handOverTimeout = 3 * time.Second

// ErrDiverged is a reason from Wait after which the node should be started again at
// once: it then replaces its state with the majority's.
var ErrDiverged = raftstore.ErrDiverged

// Node is a running node.
type Node struct {
	address, listening string
	folder             *datadir.Folder
	log                *slog.Logger
	cluster            *cluster.Cluster
	server             *server.Server
	replicas           *replicas
	// stops undo the steps of Start, and run in reverse.
	stops    []func()
	stopOnce sync.Once
}

// Start returns once the node listens, which is before it has a leader. An error is
// fit to show as one line.
func Start(config Config) (*Node, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	n := &Node{log: config.Logger}
	if err := n.start(config); err != nil {
		n.unwind()
		return nil, err
	}
	return n, nil
}

func (n *Node) start(c Config) error {
	ports, err := endpointsOf(c)
	if err != nil {
		return err
	}
	certificates, badCertificates := certs.Load(c.TLSCert, c.TLSKey, c.TLSCA, n.log)
	tokens, badTokens := auth.Load(c.AuthFile, n.log)
	pushAllow, badPushAllow := allow.Parse(c.PushAllow)
	if err := cmp.Or(badCertificates, badTokens, badPushAllow); err != nil {
		return err
	}

	var objects *objectstore.Store
	if c.ObjectStore != "" {
		if objects, err = objectstore.Open(context.Background(), c.ObjectStore); err != nil {
			return fmt.Errorf("--object-store: %w", err)
		}
		n.stops = append(n.stops, objects.Close)
	}

	listener, err := net.Listen("tcp", ports.api.listen.String())
	if err != nil {
		return fmt.Errorf("cannot open the API port (--listen): %w", err)
	}
	n.stops = append(n.stops, func() { listener.Close() })
	ports.api.advertise.port = cmp.Or(ports.api.advertise.port, listener.Addr().(*net.TCPAddr).Port)
	n.address, n.listening = ports.api.advertised(), listener.Addr().String()

	set := metrics.New()
	cacheBytes := c.MemoryBytes / 4
	self, err := host.Open(host.Config{
		DataDir:    c.DataDir,
		NodeID:     c.ID,
		Listen:     ports.raft.listen.String(),
		Advertise:  ports.raft.advertised(),
		TLS:        certificates,
		Dial:       c.Hooks.Dial,
		CacheBytes: cacheBytes,
		Objects:    objects,
		MoveRate:   c.MoveRate,
		Logger:     n.log,
	})
	if err != nil {
		return err
	}
	n.folder, n.stops = self.Folder(), append(n.stops, self.Close)
	if err := shipping.Prepare(self.Folder(), c.Standby, c.Source); err != nil {
		return err
	}
	var shipper *shipping.Shipper
	if c.ShipEvery != 0 {
		shipper = shipping.Start(shipping.Config{Host: self, Every: c.ShipEvery, Keep: cmp.Or(c.ShipKeep, shipping.DefaultKeep), Now: c.Hooks.Now, Logger: n.log})
		n.stops = append(n.stops, shipper.Stop)
	}
	n.cluster, err = cluster.New(cluster.Config{
		Replica: raftstore.Config{
			Host:            self,
			Now:             c.Hooks.Now,
			ElectionTimeout: c.ElectionTimeout,
			SnapshotBytes:   c.SnapshotBytes,
			ScrubPause:      c.ScrubPause,
			ObjectGrace:     c.ObjectGrace,
			TrailBytes:      c.TrailBytes,
			AlterEntry:      c.Hooks.AlterEntry,
			ObserveLedger:   set.ObserveLedger,
		},
		APIAddress:      n.address,
		ActorListen:     ports.actors.listen.String(),
		ActorAdvertise:  ports.actors.advertised(),
		Alone:           c.Alone,
		Join:            c.Join,
		BootstrapExpect: c.BootstrapExpect,
		BootstrapFormat: c.BootstrapFormat,
		Storage:         storageFlags(objects, c.ShipEvery != 0),
		MinFreeBytes:    c.MinFreeDiskBytes,
		DiskSpace:       c.Hooks.diskSpace,
		Logger:          n.log,
	})
	if err != nil {
		return err
	}
	peers, now := relay.NewClients(self.Port()), c.Hooks.Now
	standby := shipping.NewStandby(shipping.StandbyConfig{Host: self, Cluster: n.cluster, Source: c.Source, Now: now, Logger: n.log})
	n.replicas = &replicas{
		config: c, memoryBytes: c.MemoryBytes - cacheBytes, metrics: set, shipper: shipper,
		router: router.New(router.Config{Cluster: n.cluster, Peers: peers, Now: now, NoAutoCreate: c.NoAutoCreate, Promote: standby.Promote}),
		relay:  relay.Serve(self.Port(), n.log),
		pusher: push.New(push.Config{Allow: pushAllow, Now: now, Observer: set, Logger: n.log}),
		open:   map[uint32]*replica{},
	}
	buckets := bucketactor.Start(n.cluster.System(), n.replicas.store, n.log)
	n.stops = append(n.stops, peers.Close, n.cluster.Stop, buckets.Stop, n.replicas.relay.Stop)
	if err := n.cluster.Start(n.replicas.serve); err != nil {
		return err
	}
	standby.Start()
	n.stops = append(n.stops, standby.Stop)
	set.Watch(metrics.Sources{Cluster: n.cluster, Replicas: n.replicas.sources, Objects: objects, Ships: shipper != nil})

	hostname, _ := os.Hostname() // without one, the node answers to one name less
	n.server = server.Start(listener, server.Config{
		Service: n.replicas.router, Leaders: n.replicas.router.Leaders,
		Cluster: n.cluster,
		Metrics: set.Handler(), Observer: set, Tracer: c.Tracer,
		Status:  n.cluster.StatusHandler(),
		Passive: n.cluster.Passive,
		Console: console.Handler(),
		SQS:     sqs.New(tokens, now),
		Certs:   certificates,
		Tokens:  tokens,
		Hosts:   append([]string{hostname, ports.api.listen.host, ports.api.advertise.host}, c.AllowHosts...),
		Dial:    c.Hooks.Dial,
		Logger:  n.log,
	})
	n.stops = append(n.stops, n.server.Stop)

	n.log.Info("listening", "node", self.NodeID(), "api", n.address, "data", c.DataDir,
		"tls", certificates != nil, "tokens", tokens != nil, "version", version.String())
	return nil
}

// Address is the advertised host:port of the API.
func (n *Node) Address() string { return n.address }

// ClockStepped has every coordinator look at the clock of Hooks now, and not when it would notice by itself.
func (n *Node) ClockStepped() {
	for _, r := range n.replicas.sources() {
		var topics []string
		r.Store().View(func(s *state.State) {
			for t := range s.Topics() {
				topics = append(topics, t.Name)
			}
		})
		for _, topic := range topics {
			r.Actors.Recheck(topic, 0, nil) // no lease is named, which leaves only the step
		}
	}
}

// WaitReady waits until the node has a leader and has caught up.
func (n *Node) WaitReady(ctx context.Context) error {
	for !n.cluster.Ready() {
		pause, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
		err := cmp.Or(n.Wait(pause), ctx.Err())
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// Wait returns nil once ctx ends, or earlier the reason why the node must be stopped.
func (n *Node) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-n.cluster.Failed():
		return err
	case err := <-n.server.Failed():
		return err
	}
}

// Stop gives away buckets and leadership, ends open calls and closes the data
// folder. It takes a few seconds at most, and can be repeated.
func (n *Node) Stop() {
	n.stopOnce.Do(func() {
		n.log.Info("stopping")
		n.replicas.stopPushing() // while the node still leads, and so can settle what it holds
		ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
		defer cancel()
		n.cluster.HandOver(ctx)
		n.unwind()
		n.log.Info("stopped")
	})
}

func (n *Node) unwind() {
	for _, stop := range slices.Backward(n.stops) {
		stop()
	}
}

func storageFlags(objects *objectstore.Store, ships bool) string {
	switch {
	case objects == nil:
		return ""
	case ships:
		return fmt.Sprintf("--object-store %q with --ship-every", objects.Location())
	}
	return fmt.Sprintf("--object-store %q without --ship-every", objects.Location())
}

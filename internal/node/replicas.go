package node

import (
	"maps"
	"slices"
	"sync"

	"github.com/morrow/morrow/actors"
	"github.com/morrow/morrow/cluster"
	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/metrics"
	"github.com/morrow/morrow/internal/api/mirror"
	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/api/router"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/door/push"
	"github.com/morrow/morrow/internal/shipping"
	"github.com/morrow/morrow/raftstore"
)

// replicas runs what each replica needs besides Raft, for as long as the cluster keeps it open.
type replicas struct {
	config      Config
	memoryBytes int64
	metrics     *metrics.Set
	router      *router.Router
	relay       *relay.Server
	pusher      *push.Pusher      // serves nothing itself
	shipper     *shipping.Shipper // nil without --ship-every

	mu   sync.RWMutex
	open map[uint32]*replica // the data groups
}

type replica struct {
	metrics.Replica
	pusher *push.Pusher
}

func (all *replicas) serve(g *cluster.Group) (stop func()) {
	c, store := all.config, g.Store()
	config := api.Config{Store: store, Cluster: g, Metrics: all.metrics, Now: store.Now, NoAutoCreate: c.NoAutoCreate}
	isData := g.Number() != names.Catalogue
	if isData {
		config.Actors = actors.Start(actors.Config{
			Store: store, Cluster: g, Disks: g, Now: store.Now, MemoryBytes: all.memoryBytes, Logger: g.Logger(), Observer: all.metrics,
		})
		config.Mirror = mirror.New(mirror.Config{Store: store, Catalogue: g.Cluster, Adopt: all.router.Adopt, Logger: g.Logger()})
	}
	service := api.New(config)
	pusher := all.pusher.For(service.PushQueue())
	stops := []func(){service.AssignPushes(pusher), all.router.Add(g.Number(), service), all.relay.Add(g.Number(), service)}
	if isData {
		all.set(g.Number(), &replica{metrics.Replica{Group: g, Actors: config.Actors}, pusher})
		stops = append(stops, func() { all.set(g.Number(), nil) }, pusher.Stop, config.Mirror.Start(), config.Actors.Stop)
	}
	if all.shipper != nil {
		stops = append(stops, all.shipper.Serve(store, g.Logger()))
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

func (all *replicas) set(group uint32, r *replica) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.open[group] = r; r == nil {
		delete(all.open, group)
	}
}

func (all *replicas) list() []*replica {
	all.mu.RLock()
	defer all.mu.RUnlock()
	return slices.Collect(maps.Values(all.open))
}

func (all *replicas) store(group uint32) *raftstore.Store {
	all.mu.RLock()
	defer all.mu.RUnlock()
	if r := all.open[group]; r != nil {
		return r.Store()
	}
	return nil
}

func (all *replicas) sources() (sources []metrics.Replica) {
	for _, r := range all.list() {
		sources = append(sources, r.Replica)
	}
	return sources
}

func (all *replicas) stopPushing() {
	var stopping sync.WaitGroup
	for _, r := range all.list() {
		stopping.Go(r.pusher.Stop)
	}
	stopping.Wait()
}

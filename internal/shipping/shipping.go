// Package shipping keeps a cluster in the object store, and makes a cluster from there.
//
// Each group's leader ships its committed log as it grows, and a snapshot with its ledgers now and
// then. A standby feeds those to replicas of its own. A restore is a standby that is promoted at once,
// without a fence. Nothing here is in the replicated state, and no call waits for any of it.
package shipping

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/host"
	"github.com/morrow/morrow/internal/storage/shipment"
	"github.com/morrow/morrow/raftstore"
)

const (
	// DefaultKeep is how far back a restore can go, unless a flag says otherwise.
	DefaultKeep = 24 * time.Hour
	// parallelSegments is how many of a group's are on their way at once, in either direction.
	parallelSegments = 4
	// fenceEvery is the pause between two looks for the fence.
	fenceEvery = 500 * time.Millisecond
	// firstLook is how long a node's start waits for the store to tell of a fence.
	firstLook = 2 * time.Second
)

// Config sets up a Shipper.
type Config struct {
	// Host must have an object store.
	Host *host.Host
	// Every is the pause between two shipments, and Keep how far back a restore can go.
	Every, Keep time.Duration
	Now         func() time.Time
	Logger      *slog.Logger
}

// Shipper ships the groups that a node leads, and has the node obey a fence.
type Shipper struct {
	config Config
	fenced chan struct{} // closed once the data folder has the fence
	stop   func()
}

// Start looks for a fence before it returns, so that a region that comes back does not deliver for a moment.
func Start(config Config) *Shipper {
	s := &Shipper{config: config, fenced: make(chan struct{})}
	ctx, cancel := context.WithTimeout(context.Background(), firstLook)
	defer cancel()
	warn := warner(config.Logger, "cannot look for a fence; will try again")
	found := s.lookForFence(ctx, warn)
	s.stop = run(func(ctx context.Context) {
		for !found && pause.For(ctx, fenceEvery, nil) {
			found = s.lookForFence(ctx, warn)
		}
	})
	return s
}

// Stop must follow that of each Serve. It may be repeated.
func (s *Shipper) Stop() { s.stop() }

func (s *Shipper) lookForFence(ctx context.Context, warn func(context.Context, error)) bool {
	folder := s.config.Host.Folder()
	id := folder.Identity()
	if id.Cluster == "" || id.Standby {
		return false
	}
	if id.FencedBy == "" {
		successor, err := shipment.FencedBy(ctx, s.config.Host.Objects(), id.Cluster)
		if err == nil && successor != "" {
			err = folder.Fence(successor)
		}
		if warn(ctx, err); err != nil || successor == "" {
			return false
		}
	}
	s.config.Logger.Error("a standby was promoted in this cluster's place, so this node takes and delivers nothing", "successor", folder.Identity().FencedBy)
	close(s.fenced)
	return true
}

// Serve ships a group whenever this replica leads it, until stop. It must come before the replica's first term.
func (s *Shipper) Serve(store *raftstore.Store, log *slog.Logger) (stop func()) {
	if store.Folder().Identity().Standby {
		return func() {} // a promotion opens the replica anew
	}
	r := &replica{Shipper: s, store: store, log: log, warn: warner(log, "cannot ship to the object store; will try again")}
	store.HoldLog(1)
	store.Cold().Keep(r.keeps)
	return run(r.run)
}

// run does work in the background. Stop ends it and waits, and may be repeated.
func run(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// warner logs an error now and then, since a store that is down fails all that is tried.
func warner(log *slog.Logger, message string) func(context.Context, error) {
	sometimes := rate.Sometimes{Interval: 10 * time.Second}
	return func(ctx context.Context, err error) {
		if err != nil && ctx.Err() == nil {
			sometimes.Do(func() { log.Warn(message, "error", err) })
		}
	}
}

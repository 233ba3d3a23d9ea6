// Package bucketactor serves immutable buckets to coordinators. Each bucket has
// one actor, on the node that the registry names, which reads that node's copy
// of its ledger.
//
// A bucket actor keeps no position for its readers: every Read says where to
// start. So it can be stopped, restarted or moved at any time.
package bucketactor

import (
	"context"
	"log/slog"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"golang.org/x/sync/semaphore"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/raftstore"

	actorv1 "github.com/morrow/morrow/proto/morrow/actor/v1"
)

const (
	hostName = "buckets"
	// maxReads bounds the memory of the pieces that a node is reading.
	maxReads = 8
	// restAfter is how long an actor that no one asks anything stays in memory.
	restAfter = 30 * time.Second
)

// HostAt names the host of the node with that actor address. Reads go to it, and
// it passes each to its bucket's actor.
func HostAt(address string) *actor.PID { return actor.NewPID(address, hostName) }

// Host runs one node's bucket actors.
type Host struct {
	system *actor.ActorSystem
	stores func(group uint32) *raftstore.Store
	log    *slog.Logger
	reads  *semaphore.Weighted
	ctx    context.Context
	cancel context.CancelFunc
	pid    *actor.PID

	// Only the host's actor touches these.
	actors  map[bucketID]*resident
	resting *time.Timer
}

type bucketID struct {
	group  uint32
	bucket uint64
}

type resident struct {
	pid   *actor.PID
	asked bool // since the last rest
}

type rest struct{}

// Start spawns the host. The system's remote must have started, since a PID captures its address.
// Stores returns nil for a group that the node has no replica of.
func Start(system *actor.ActorSystem, stores func(group uint32) *raftstore.Store, log *slog.Logger) *Host {
	h := &Host{
		system: system, stores: stores, log: log,
		reads: semaphore.NewWeighted(maxReads), actors: map[bucketID]*resident{},
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	pid, err := system.Root.SpawnNamed(actor.PropsFromFunc(h.receive), hostName)
	if err != nil {
		panic("a second bucket host in one actor system: " + err.Error())
	}
	h.pid = pid
	return h
}

// Stop returns once no read is under way.
func (h *Host) Stop() {
	h.cancel()
	h.system.Root.Stop(h.pid)
	if h.reads.Acquire(context.Background(), maxReads) == nil {
		h.reads.Release(maxReads)
	}
}

func (h *Host) receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actorv1.Envelope:
		if format.Version(m.Version) > format.Latest {
			h.log.Error("ignored an actor message of a newer format: upgrade this node", "version", m.Version)
		} else if m.GetRead() != nil && ctx.Sender() != nil {
			ctx.Send(h.actorFor(ctx, bucketID{m.Group, m.Bucket}), ask{m, ctx.Sender()})
		}
	case rest:
		h.resting = nil
		for bucket, r := range h.actors {
			if !r.asked {
				ctx.Stop(r.pid)
				delete(h.actors, bucket)
			}
			r.asked = false
		}
		h.planRest()
	case *actor.Stopping:
		if h.resting != nil {
			h.resting.Stop()
		}
	}
}

func (h *Host) actorFor(ctx actor.Context, bucket bucketID) *actor.PID {
	r := h.actors[bucket]
	if r == nil {
		r = &resident{pid: ctx.Spawn(actor.PropsFromProducer(func() actor.Actor { return &bucketActor{host: h} }))}
		h.actors[bucket] = r
		h.planRest()
	}
	r.asked = true
	return r.pid
}

func (h *Host) planRest() {
	if h.resting == nil && len(h.actors) > 0 {
		h.resting = time.AfterFunc(restAfter, func() { h.system.Root.Send(HostAt(h.system.Address()), rest{}) })
	}
}

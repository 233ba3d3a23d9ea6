package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/host/datadir"
	actorv1 "github.com/morrow/morrow/proto/morrow/actor/v1"
)

const (
	clusterHeader = "morrow-cluster"
	// protoactor queues without bound for a peer that it is connecting to, and drops the queue when that fails.
	connectPatience = 5 * time.Second
)

// actorGuard stands between protoactor's remote and the network.
type actorGuard struct {
	ctx    context.Context
	system *actor.ActorSystem
	folder *datadir.Folder
	log    *slog.Logger
}

func (g *actorGuard) credential() string {
	return g.folder.Identity().Cluster + "/0" // as the first release has it
}

// openStream waits for the peer, names the cluster, and ties the stream to the node's life.
func (g *actorGuard) openStream(_ context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
	open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	ctx, cancel := context.WithTimeout(g.ctx, connectPatience)
	defer cancel()
	for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
		if conn.Connect(); !conn.WaitForStateChange(ctx, state) {
			return nil, fmt.Errorf("cannot reach the actors' port at %s: %w", conn.Target(), ctx.Err())
		}
	}
	return open(metadata.AppendToOutgoingContext(g.ctx, clusterHeader, g.credential()), desc, conn, method, options...)
}

func (g *actorGuard) serveStream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, serve grpc.StreamHandler) (err error) {
	// Another cluster's buckets have the same numbers.
	if !slices.Equal(metadata.ValueFromIncomingContext(stream.Context(), clusterHeader), []string{g.credential()}) {
		return status.Error(codes.PermissionDenied, "the caller is not of this node's cluster")
	}
	defer func() {
		// protoactor trusts the indexes in a batch, and a panic here would end the process.
		if cause := recover(); cause != nil {
			g.log.Warn("dropped a malformed stream on the actors' port", "cause", fmt.Sprint(cause))
			err = status.Error(codes.InvalidArgument, "malformed batch")
		}
	}()
	return serve(server, envelopesOnly{stream, g.system})
}

// refuseUnary keeps callers from ListProcesses and its like, which panic.
func refuseUnary(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
	return nil, status.Error(codes.Unimplemented, "this port carries only messages between actors")
}

// envelopesOnly drops all but Envelopes for this node. protoactor would end the
// process on a type that it does not know, stop an actor on request, and relay to any address.
type envelopesOnly struct {
	grpc.ServerStream
	system *actor.ActorSystem
}

func (s envelopesOnly) RecvMsg(m any) error {
	if err := s.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	if batch := m.(*remote.RemoteMessage).GetMessageBatch(); batch != nil {
		envelope := string(proto.MessageName(&actorv1.Envelope{}))
		batch.Envelopes = slices.DeleteFunc(batch.Envelopes, func(e *remote.MessageEnvelope) bool {
			return batch.TypeNames[e.TypeId] != envelope || e.SerializerId != 0 || batch.Targets[e.Target].Address != s.system.Address()
		})
	}
	return nil
}

// actorLog keeps payloads, and protoactor's chatter, out of the node's log.
type actorLog struct{ slog.Handler }

func (h actorLog) Handle(ctx context.Context, r slog.Record) error {
	level := slog.LevelDebug
	if r.Message == "[ACTOR] Recovering" {
		level = slog.LevelError
	}
	if !h.Enabled(ctx, level) {
		return nil
	}
	clean := slog.NewRecord(r.Time, level, "protoactor: "+r.Message, r.PC)
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "message" || a.Key == "msg" {
			a = slog.String("type", fmt.Sprintf("%T", a.Value.Any()))
		}
		clean.AddAttrs(a)
		return true
	})
	if level == slog.LevelError {
		// protoactor logs this from its deferred recover, so the panic is still on the stack.
		clean.AddAttrs(slog.String("stack", string(debug.Stack())))
	}
	return h.Handler.Handle(ctx, clean)
}

func (h actorLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return actorLog{h.Handler.WithAttrs(attrs)}
}

func (h actorLog) WithGroup(name string) slog.Handler { return actorLog{h.Handler.WithGroup(name)} }

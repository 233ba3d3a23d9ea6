package cluster

import (
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/host"
	actorv1 "github.com/morrow/morrow/proto/morrow/actor/v1"
	"github.com/morrow/morrow/raftstore"
)

// A program that embeds a node, as morrowtest does, may look for leaks as soon as it has stopped.
func TestAMessageToAStoppedActorLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	port, err := openActorPort(Config{Alone: true, ActorListen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	port.system.Root.Send(port.system.NewLocalPID("stopped"), &actorv1.Envelope{})
	port.close()
}

// All of this is one test, because a process can have only one remote.
func TestTheActorPortTakesOnlyEnvelopesOfItsOwnCluster(t *testing.T) {
	self := openHost(t, host.Config{DataDir: t.TempDir(), NodeID: "a"})
	var logs logBuffer
	cfg := Config{Replica: raftstore.Config{Host: self}, ActorListen: self.Port().Addr(), Logger: slog.New(slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), "address already in use") {
		t.Fatalf("a port that is taken gave %v", err)
	}
	cfg.ActorListen = "127.0.0.1:0"
	c, err := New(cfg)
	must(t, err)
	defer c.Stop()
	must(t, c.Start(serveNothing))
	eventually(t, "a cluster", c.Ready)

	received := make(chan *actorv1.Envelope, 1)
	target := c.System().Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if envelope, ok := ctx.Message().(*actorv1.Envelope); ok {
			received <- envelope
		}
	}))
	raw, err := net.Dial("tcp", c.System().Address())
	must(t, err)
	_, err = raw.Write([]byte(strings.Repeat("not gRPC ", 100)))
	must(t, err)
	must(t, raw.Close())

	conn, err := grpc.NewClient("passthrough:///"+c.System().Address(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(t, err)
	defer conn.Close()
	client := remote.NewRemotingClient(conn)
	if _, err := client.ListProcesses(t.Context(), &remote.ListProcessesRequest{}); status.Code(err) != codes.Unimplemented {
		t.Errorf("ListProcesses gave %v", err)
	}
	send := func(cluster, typeName string, data []byte, targets ...*actor.PID) codes.Code {
		stream, err := client.Receive(metadata.AppendToOutgoingContext(t.Context(), clusterHeader, cluster+"/0"))
		must(t, err)
		_ = stream.Send(&remote.RemoteMessage{MessageType: &remote.RemoteMessage_MessageBatch{MessageBatch: &remote.MessageBatch{
			TypeNames: []string{typeName}, Targets: targets, Envelopes: []*remote.MessageEnvelope{{MessageData: data}},
		}}}) // Recv tells why it failed
		must(t, stream.CloseSend())
		_, err = stream.Recv()
		return status.Code(err)
	}
	const envelope, payload = "morrow.actor.v1.Envelope", "secret"
	largest, err := proto.Marshal(&actorv1.Envelope{Body: &actorv1.Envelope_Piece{Piece: &actorv1.Piece{Records: []byte(strings.Repeat(payload, 1<<20))}}})
	must(t, err)
	if code := send("another", envelope, nil, target); code != codes.PermissionDenied {
		t.Errorf("another cluster got %v", code)
	}
	if code := send(c.clusterID(), envelope, nil); code != codes.InvalidArgument {
		t.Errorf("a batch without targets got %v", code)
	}
	send(c.clusterID(), "no.such.Type", nil, target)
	send(c.clusterID(), "actor.Stop", nil, target)
	send(c.clusterID(), envelope, largest, actor.NewPID(target.Address, "nobody"))
	send(c.clusterID(), envelope, largest, target)
	eventually(t, "the envelope", func() bool { return len(received) > 0 })
	if size := len((<-received).GetPiece().GetRecords()); size != 6<<20 {
		t.Errorf("got an envelope with %d bytes", size)
	}
	if text := logs.String(); !strings.Contains(text, "DeadLetter") || strings.Contains(text, payload) {
		t.Errorf("want a dead letter without its payload in the log:\n%.2000s", text)
	}
}

package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/morrow/morrow/internal/base/certs"
)

const (
	// gRPC's limit applies to a whole batch, and an oversized one vanishes.
	actorBatch       = 4
	maxEnvelopeBytes = 8 << 20
	actorQueue       = 64
)

// actorPort is protoactor's remote transport. No kinds are registered, so no peer can spawn an actor.
type actorPort struct {
	system *actor.ActorSystem
	close  func()
}

func openActorPort(cfg Config) (p *actorPort, err error) {
	host, portText, err := net.SplitHostPort(cfg.ActorListen)
	port, badPort := strconv.ParseUint(portText, 10, 16)
	if err != nil || badPort != nil {
		return nil, fmt.Errorf("the actors' port takes host:port, not %q", cfg.ActorListen)
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	system := actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(actorLog{cfg.Logger.Handler()}) }),
		// A message to a stopped actor starts a goroutine that waits this long, and Shutdown does not end it.
		actor.WithDeadLetterThrottleInterval(time.Millisecond),
	)
	// Starting a remote replaces gRPC's logger, in a race with every other user of gRPC in the process.
	if cfg.Alone {
		return &actorPort{system: system, close: system.Shutdown}, nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	guard := &actorGuard{ctx: ctx, system: system, folder: cfg.Replica.Host.Folder(), log: cfg.Logger}

	config := remote.Configure(host, int(port),
		remote.WithAdvertisedHost(cfg.ActorAdvertise),
		remote.WithEndpointWriterBatchSize(actorBatch),
		remote.WithEndpointWriterQueueSize(actorQueue),
		// Each of these replaces earlier values, so each is given once.
		remote.WithDialOptions(dialOptions(cfg, guard)...),
		remote.WithServerOptions(serverOptions(cfg, guard)...),
	)
	// protoactor's own retries sleep two seconds and leak connections, so openStream does the waiting.
	config.MaxRetryCount = 1
	transport := remote.NewRemote(system, config)
	defer func() {
		// Start panics if the port is taken.
		if cause := recover(); cause != nil {
			cancel()
			system.Shutdown()
			p, err = nil, fmt.Errorf("cannot open the actors' port: %s", strings.TrimPrefix(fmt.Sprint(cause), "failed to listen: "))
		}
	}()
	transport.Start()
	return &actorPort{system: system, close: func() {
		cancel()
		// A graceful shutdown races, and takes ten seconds with a dead peer.
		transport.Shutdown(false)
		system.Shutdown()
	}}, nil
}

func dialOptions(cfg Config, guard *actorGuard) []grpc.DialOption {
	port := cfg.Replica.Host.Port()
	security := insecure.NewCredentials()
	if port.TLS() != nil {
		security = freshTLS{credentials.NewTLS(port.TLS().Client()), port.TLS()}
	}
	return []grpc.DialOption{
		grpc.WithTransportCredentials(security),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return port.Dialer()(ctx, "tcp", address) }),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 250 * time.Millisecond},
			MinConnectTimeout: callPatience,
		}),
		// Otherwise a paused peer goes unnoticed. gRPC allows no shorter Time.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: callPatience}),
		grpc.WithStreamInterceptor(guard.openStream),
	}
}

func serverOptions(cfg Config, guard *actorGuard) []grpc.ServerOption {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(actorBatch * maxEnvelopeBytes),
		grpc.MaxConcurrentStreams(4),
		grpc.ConnectionTimeout(5 * time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: 10 * time.Second, Time: 2 * time.Second, Timeout: 3 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second}),
		grpc.StreamInterceptor(guard.serveStream),
		grpc.UnaryInterceptor(refuseUnary),
	}
	if config := cfg.Replica.Host.Port().TLS().PeerServer(); config != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	return options
}

// freshTLS takes the authorities anew for each connection, so that it follows a change of them.
type freshTLS struct {
	credentials.TransportCredentials
	source *certs.Source
}

func (f freshTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return credentials.NewTLS(f.source.Client()).ClientHandshake(ctx, authority, conn)
}

func (f freshTLS) Clone() credentials.TransportCredentials { return f }

package system

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATSFlag, with the path of a configuration, must make this program call ServeNATS.
const NATSFlag = "--serve-nats"

const (
	natsReplicas = 3
	natsStream   = "messages"
	natsConsumer = "workers"
	// Each schedule needs a subject of its own. When it is due, its message is published to natsDue.
	natsSchedules = "schedules."
	natsDue       = "due"

	natsConfig = `server_name: %q
listen: "%[2]s:%[3]s"
jetstream { store_dir: %[4]q, sync_interval: always }
cluster { name: bench, listen: "%[2]s:%[5]s", routes: ["nats://%[2]s:%[6]s", "nats://%[2]s:%[7]s", "nats://%[2]s:%[8]s"] }
`
)

// ServeNATS runs one NATS server until the process is killed.
func ServeNATS(config string) error {
	options, err := server.ProcessConfigFile(config)
	if err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	return nil
}

// FindNATS gives the server that is built into this program.
func FindNATS() (Kind, error) {
	return Kind{Name: NATS, Version: "nats-server " + server.VERSION, Most: 20_000, Eager: true, Start: startNATS}, nil
}

type natsCluster struct {
	servers
	stream jetstream.Stream
	leader string // the stream leader's address
}

func startNATS(ctx context.Context, dir string) (System, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(2 * natsReplicas)
	if err != nil {
		return nil, err
	}
	c := &natsCluster{servers: servers{dir: dir, stop: syscall.SIGKILL}}
	clients, routes := ports[:natsReplicas], ports[natsReplicas:]
	for i, port := range clients {
		store := filepath.Join(dir, port)
		config := fmt.Appendf(nil, natsConfig, port, loopback, port, store, routes[i], routes[0], routes[1], routes[2])
		if err := os.WriteFile(store+".conf", config, 0o600); err != nil {
			return nil, err
		}
	}
	for _, port := range clients {
		if err := c.start(self, NATSFlag, filepath.Join(dir, port+".conf")); err != nil {
			return nil, err
		}
	}
	c.leader = net.JoinHostPort(loopback, clients[0])
	return c, c.await(ctx, c.createStream)
}

func (c *natsCluster) createStream(ctx context.Context) error {
	// A request that arrives before the servers have a leader is never answered.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	js, err := c.dial()
	if err != nil {
		return err
	}
	c.stream, err = js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: natsStream, Subjects: []string{natsSchedules + "*", natsDue}, Replicas: natsReplicas,
		Storage: jetstream.FileStorage, Retention: jetstream.WorkQueuePolicy, AllowMsgSchedules: true,
	})
	if err != nil {
		return err
	}
	// Each server is named for its port.
	c.leader = net.JoinHostPort(loopback, c.stream.CachedInfo().Cluster.Leader)
	_, err = c.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: natsConsumer, FilterSubject: natsDue, AckPolicy: jetstream.AckExplicitPolicy, AckWait: lease, MaxAckPending: 100_000,
	})
	return err
}

func (c *natsCluster) dial() (jetstream.JetStream, error) {
	conn, err := nats.Connect(c.leader)
	if err != nil {
		return nil, err
	}
	c.hangUps = append(c.hangUps, conn.Close)
	return jetstream.New(conn, jetstream.WithPublishAsyncTimeout(lease), jetstream.WithDefaultTimeout(lease))
}

func (c *natsCluster) Settle(context.Context) error { return nil }

func (c *natsCluster) Held(ctx context.Context) (int64, error) {
	info, err := c.stream.Info(ctx)
	if err != nil {
		return 0, err
	}
	return int64(info.State.Msgs), nil
}

package system

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// Topic is the one that Morrow's Connect, Settle and Held use.
const Topic = "bench"

// Node is a build of Morrow, and the way to call it.
type Node struct {
	Binary string
	// GRPC makes plain calls by gRPC over HTTP/2, in place of the Connect protocol over HTTP/1.1.
	GRPC bool
	// Flags and Env are added to each node's.
	Flags, Env []string
}

// BuildNode compiles the node as it is shipped, and returns the binary's path.
func BuildNode(dir string) (string, error) {
	source, err := output("go", "list", "-m", "-f", "{{.Dir}}", "github.com/morrow/morrow")
	if err != nil {
		return "", err
	}
	// In the product's own module, so that the peers' libraries change none of its versions.
	binary := filepath.Join(dir, "morrow-node")
	_, err = output("go", "-C", source, "build", "-race=false", "-tags=", "-o", binary, "./cmd/node")
	return binary, err
}

// Kind is a cluster of some size, with default settings.
func (n Node) Kind(nodes int) (Kind, error) {
	version, err := output(n.Binary, "--version")
	return Kind{Name: fmt.Sprint("morrow", nodes), Version: version, Start: func(ctx context.Context, dir string) (System, error) {
		return n.start(ctx, nodes, dir)
	}}, err
}

// Morrow is a running cluster. Client knows every node. Queue and Admin make plain calls on the one that led at its start.
type Morrow struct {
	*testcluster.Cluster
	Leader *testcluster.Node
	Client *client.Client
	Queue  morrowv1connect.QueueServiceClient
	Admin  morrowv1connect.AdminServiceClient

	http *http.Client
}

func (n Node) start(ctx context.Context, nodes int, dir string) (System, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	cluster, err := testcluster.Start(ctx, testcluster.Options{Nodes: nodes, Dir: dir, Binary: n.Binary, Flags: n.Flags, Env: append([]string{"MORROW_PUSH_ALLOW=127.0.0.1"}, n.Env...)})
	if err != nil {
		return nil, err
	}
	leader, err := cluster.Leader(ctx)
	if err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	var config client.Config
	for _, node := range cluster.Nodes() {
		config.Addresses = append(config.Addresses, node.Address)
	}
	shipped, err := client.New(config)
	if err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	plain, options := newClient(n.GRPC)
	return &Morrow{
		Cluster: cluster, Leader: leader, Client: shipped, http: plain,
		Queue: morrowv1connect.NewQueueServiceClient(plain, leader.URL(), options...),
		Admin: morrowv1connect.NewAdminServiceClient(plain, leader.URL(), options...),
	}, nil
}

// Connect implements System.
func (m *Morrow) Connect(context.Context) (load.Caller, error) { return m.Callers(Topic, 1)[0], nil }

// Describe is GetTopic.
func (m *Morrow) Describe(ctx context.Context) (*morrowv1.GetTopicResponse, error) {
	return m.Admin.GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: Topic})
}

// Settle waits until the buckets are merged down to their limit, and each has its file.
func (m *Morrow) Settle(ctx context.Context) error {
	return testcluster.Until(ctx, func(ctx context.Context) error {
		topic, err := m.Describe(ctx)
		if err != nil {
			return err
		}
		if n := len(topic.Buckets); n > int(topic.Config.GetMaxNumBuckets())*max(len(topic.Partitions), 1) {
			return fmt.Errorf("%d buckets are still to be merged down", n)
		}
		for _, bucket := range topic.Buckets {
			if bucket.SizeBytes == 0 {
				return fmt.Errorf("bucket %s has no file yet", bucket.Id)
			}
		}
		return nil
	})
}

// Held implements System.
func (m *Morrow) Held(ctx context.Context) (int64, error) {
	topic, err := m.Describe(ctx)
	return topic.GetHeld(), err
}

// Term grows with each election.
func (m *Morrow) Term(ctx context.Context) (int64, error) {
	cluster, err := m.Admin.GetCluster(ctx, &morrowv1.GetClusterRequest{})
	return cluster.GetTerm(), err
}

// PIDs implements System.
func (m *Morrow) PIDs() (pids []int) {
	for _, n := range m.Nodes() {
		if pid := n.PID(); pid != 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Restart ends the leader with kill -9 and starts it again. It returns the time from
// that start to the first delivery, which it counts and acks.
func (m *Morrow) Restart(ctx context.Context, tally *load.Tally) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	m.Leader.Kill()
	m.http.CloseIdleConnections()
	// The Go client's pauses between tries would count as the node's time.
	caller, began := m.PlainCallers(Topic, 1)[0], time.Now()
	if err := m.Leader.Start(); err != nil {
		return 0, err
	}
	for {
		payloads, err := caller.Lease(ctx, 1)
		if took := time.Since(began); len(payloads) > 0 {
			return took, errors.Join(tally.Add(payloads, time.Now()), caller.Ack(ctx))
		}
		if ctx.Err() != nil {
			return 0, errors.Join(errors.New("nothing was delivered after a restart"), err)
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// Close implements System.
func (m *Morrow) Close() error {
	m.http.CloseIdleConnections()
	return errors.Join(m.Client.Close(), m.Cluster.Close())
}

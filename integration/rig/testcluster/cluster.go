// Package testcluster runs real node processes on loopback, for tests, chaos runs
// and benchmarks. A test uses New, and any other program Start:
//
//	c := testcluster.New(t, testcluster.Options{Nodes: 3})
//	leader := c.Leader()
//	_, err := c.Follower().GRPC().Schedule(t.Context(), request)
//	leader.Kill()
//	c.Leader()      // waits for the next one
//	c.Start(leader) // waits until it is ready
//
// Everything is safe for concurrent use. The nodes die with this process.
package testcluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Options describe a cluster. The zero value is one node with default flags.
type Options struct {
	Nodes int
	// Groups, unless 0, is how many the cluster is given once it has formed.
	Groups int
	// Flags are added to each node's command line, and Env to its environment.
	Flags, Env []string
	// Dir holds the data folders and logs, and is kept. If empty, a temporary folder is used and removed.
	Dir string
	// Binary is the node to run. If empty, it is the one from Build.
	Binary string
	// TLS and Token are what the clients need if Flags turn those on. The token must be a cluster admin's.
	TLS   *tls.Config
	Token string
}

// Cluster is a set of nodes, running or not.
type Cluster struct {
	options   Options
	temporary bool

	mu    sync.Mutex
	nodes []*Node
}

// Start forms a cluster and waits until it is whole.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c, err := Prepare(options)
	if err != nil {
		return nil, err
	}
	for _, n := range c.Nodes() {
		err = errors.Join(err, n.Start())
	}
	if err == nil {
		err = c.WaitWhole(ctx)
	}
	if err == nil && options.Groups > 0 {
		err = c.SetGroups(ctx, options.Groups, 0)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, c.Logs()), c.Close())
	}
	return c, nil
}

// Prepare gives the nodes n1, n2... their ports, folders and flags, and starts none.
func Prepare(options Options) (c *Cluster, err error) {
	if options.Binary == "" {
		if options.Binary, err = Build(); err != nil {
			return nil, err
		}
	}
	c = &Cluster{options: options, temporary: options.Dir == ""}
	if c.temporary {
		if c.options.Dir, err = os.MkdirTemp("", "morrow-cluster-"); err != nil {
			return nil, err
		}
	}
	for range max(options.Nodes, 1) {
		if _, err := c.newNode(); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	if len(c.nodes) > 1 {
		for _, n := range c.nodes {
			n.flags = []string{"--join", c.addresses(), "--bootstrap-expect", strconv.Itoa(len(c.nodes))}
		}
	}
	return c, nil
}

// Add prepares one more node, which joins through the others once it is started.
func (c *Cluster) Add() (*Node, error) {
	n, err := c.newNode()
	if err == nil {
		n.SetFlags("--join", c.addresses())
	}
	return n, err
}

// Nodes lists the nodes in the order in which they were made.
func (c *Cluster) Nodes() []*Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.nodes)
}

// Node returns the node with an id, or nil.
func (c *Cluster) Node(id string) *Node {
	for _, n := range c.Nodes() {
		if n.ID == id {
			return n
		}
	}
	return nil
}

// Others lists all nodes but one.
func (c *Cluster) Others(but *Node) []*Node {
	return slices.DeleteFunc(c.Nodes(), func(n *Node) bool { return n == but })
}

func (c *Cluster) addresses() string {
	var addresses []string
	for _, n := range c.Nodes() {
		addresses = append(addresses, n.Address)
	}
	return strings.Join(addresses, ",")
}

// Logs returns the end of each node's log.
func (c *Cluster) Logs() string {
	const most = 60
	var text strings.Builder
	for _, n := range c.Nodes() {
		lines := strings.SplitAfter(n.Log(), "\n")
		fmt.Fprintf(&text, "--- %s at %s\n%s", n.ID, n.Address, strings.Join(lines[max(0, len(lines)-most):], ""))
	}
	return text.String()
}

// Close kills the nodes. It reports each that raced, panicked, or ended by itself with no one waiting for that.
func (c *Cluster) Close() (err error) {
	for _, n := range c.Nodes() {
		n.Kill()
	}
	for _, n := range c.Nodes() {
		err = errors.Join(err, n.trouble())
		n.ports.Close()
	}
	if c.temporary {
		err = errors.Join(err, os.RemoveAll(c.options.Dir))
	}
	return err
}

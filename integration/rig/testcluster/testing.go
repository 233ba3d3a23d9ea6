package testcluster

import (
	"context"
	"errors"
	"testing"
	"time"
)

// Patience is how long a Test waits for anything. It is for a saturated machine, and measures nothing.
const Patience = 90 * time.Second

// Test is a Cluster whose methods fail the test in place of returning errors. Call
// them on the test's goroutine.
type Test struct {
	*Cluster
	t testing.TB
}

// New starts a cluster for the length of a test, and waits until it is whole. The
// test fails if a node races, panics or ends by itself, and a failed test shows the logs.
func New(t testing.TB, options Options) *Test {
	t.Helper()
	c := NewStopped(t, options)
	c.Start(c.Nodes()...)
	c.WaitWhole()
	if options.Groups > 0 {
		c.SetGroups(options.Groups, 0)
	}
	return c
}

// NewStopped is New with no node started.
func NewStopped(t testing.TB, options Options) *Test {
	t.Helper()
	// Tests share the machine, and one that stalls must not cause another's election. A flag overrides this.
	options.Env = append([]string{"MORROW_ELECTION_TIMEOUT=1s"}, options.Env...)
	c, err := Prepare(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		logs := c.Logs()
		if err := c.Close(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log("\n" + logs)
		}
	})
	return &Test{c, t}
}

func (c *Test) must(do func(context.Context) error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), Patience)
	defer cancel()
	if err := do(ctx); err != nil {
		c.t.Fatal(err)
	}
}

// Eventually repeats a check until it passes.
func (c *Test) Eventually(check func(context.Context) error) {
	c.t.Helper()
	c.must(func(ctx context.Context) error { return Until(ctx, check) })
}

// Start starts nodes, and then waits until each is ready.
func (c *Test) Start(nodes ...*Node) {
	c.t.Helper()
	c.must(func(ctx context.Context) (err error) {
		for _, n := range nodes {
			err = errors.Join(err, n.Start())
		}
		for _, n := range nodes {
			err = errors.Join(err, n.WaitReady(ctx))
		}
		return err
	})
}

// Stop ends a node with SIGTERM, and expects the exit status 0.
func (c *Test) Stop(n *Node) {
	c.t.Helper()
	c.must(n.Stop)
}

// Wipe kills a node and deletes its data folder.
func (c *Test) Wipe(n *Node) {
	c.t.Helper()
	c.must(func(context.Context) error { return n.Wipe() })
}

// Add starts one more node, and waits until the cluster is whole with it.
func (c *Test) Add() (n *Node) {
	c.t.Helper()
	c.must(func(context.Context) (err error) {
		n, err = c.Cluster.Add()
		return err
	})
	c.Start(n)
	c.WaitWhole()
	return n
}

// WaitWhole waits until each node that is awake is a healthy voter that has caught up.
func (c *Test) WaitWhole() {
	c.t.Helper()
	c.must(c.Cluster.WaitWhole)
}

// Leader waits until a node that is awake leads, and returns it.
func (c *Test) Leader() (leader *Node) {
	c.t.Helper()
	c.must(func(ctx context.Context) (err error) {
		leader, err = c.Cluster.Leader(ctx)
		return err
	})
	return leader
}

// Follower returns the first node that is awake and does not lead.
func (c *Test) Follower() *Node {
	c.t.Helper()
	for _, n := range c.Others(c.Leader()) {
		if n.Awake() {
			return n
		}
	}
	c.t.Fatal("no follower is awake")
	return nil
}

// SetFaults replaces a node's faults.
func (c *Test) SetFaults(n *Node, f Faults) {
	c.t.Helper()
	c.must(func(ctx context.Context) error { return n.SetFaults(ctx, f) })
}

// Partition cuts the links between some nodes and all the rest, both ways.
func (c *Test) Partition(side ...*Node) {
	c.t.Helper()
	c.must(func(ctx context.Context) error { return c.Cluster.Partition(ctx, side...) })
}

// Heal mends every link.
func (c *Test) Heal() {
	c.t.Helper()
	c.must(c.Cluster.Heal)
}

package testcluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// A node that is cut off keeps a question for seconds, while another could answer it.
const askTimeout = 2 * time.Second

// errHopeless ends a wait at once.
var errHopeless = errors.New("waiting cannot help")

// Until repeats a check until it passes. If ctx ends first, it returns the last failure.
func Until(ctx context.Context, check func(context.Context) error) error {
	var last error
	for {
		err := check(ctx)
		if err == nil || errors.Is(err, errHopeless) {
			return err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), last)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// WaitReady waits until the node's /readyz passes.
func (n *Node) WaitReady(ctx context.Context) error {
	return Until(ctx, n.ready)
}

func (n *Node) ready(ctx context.Context) error {
	if !n.Running() {
		return fmt.Errorf("%s is not running, so %w", n.ID, errHopeless)
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL()+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := n.HTTP().Do(request)
	if err != nil {
		return err
	}
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s is not ready", n.ID)
	}
	return nil
}

// Leader waits until a node that is awake leads, and returns it.
func (c *Cluster) Leader(ctx context.Context) (leader *Node, err error) {
	err = Until(ctx, func(ctx context.Context) error {
		leader, _, err = c.describe(ctx)
		return err
	})
	return leader, err
}

// Term waits for a leader, and returns its term, which grows with each election.
func (c *Cluster) Term(ctx context.Context) (term int64, err error) {
	err = Until(ctx, func(ctx context.Context) error {
		_, view, err := c.describe(ctx)
		term = view.GetTerm()
		return err
	})
	return term, err
}

// describe asks all nodes at once, and takes the first answer.
func (c *Cluster) describe(ctx context.Context) (*Node, *morrowv1.GetClusterResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	type answer struct {
		view *morrowv1.GetClusterResponse
		err  error
	}
	nodes := c.Nodes()
	answers, asked := make(chan answer, len(nodes)), 0
	for _, n := range nodes {
		if n.Awake() {
			asked++
			go func() {
				view, err := n.GRPC().GetCluster(ctx, &morrowv1.GetClusterRequest{})
				answers <- answer{view, err}
			}()
		}
	}
	err := errors.New("no node that is awake leads")
	for range asked {
		a := <-answers
		if leader := c.Node(a.view.GetLeader()); leader != nil && leader.Awake() {
			return leader, a.view, nil
		}
		err = errors.Join(err, a.err)
	}
	return nil, nil, err
}

// WaitWhole waits until each node that is awake is ready, and to the leader a
// healthy voter that has caught up.
func (c *Cluster) WaitWhole(ctx context.Context) error {
	var nodes []*Node
	for _, n := range c.Nodes() {
		if p := n.process(); n.Awake() || p != nil && !p.running() && !p.foreseen.Load() {
			nodes = append(nodes, n)
		}
	}
	return Until(ctx, func(ctx context.Context) (err error) {
		for _, n := range nodes {
			err = errors.Join(err, n.ready(ctx))
		}
		if err != nil {
			return err
		}
		_, view, err := c.describe(ctx)
		if err != nil {
			return err
		}
		whole := map[string]bool{}
		for _, member := range view.GetNodes() {
			whole[member.GetId()] = member.GetVoter() && member.GetHealthy() && member.GetCaughtUp()
		}
		for _, n := range nodes {
			if !whole[n.ID] {
				return fmt.Errorf("%s is not a healthy voter that has caught up: %v", n.ID, view)
			}
		}
		return nil
	})
}

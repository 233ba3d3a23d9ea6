package node

import (
	"context"
	"fmt"
	"net"

	"github.com/morrow/morrow/cluster"
	"github.com/morrow/morrow/internal/door/server"
)

// RemovedError is a reason from Wait.
type RemovedError = cluster.RemovedError

// Discard has the next start of a removed node delete its data, and join the same cluster as a new member.
func (n *Node) Discard() error {
	n.log.Warn("this node was removed from its cluster; it deletes its data, and joins again")
	return n.folder.MarkDiscarded()
}

// Idle stops the node, and then answers health checks until ctx ends.
func (n *Node) Idle(ctx context.Context, reason error) error {
	n.Stop()
	listener, err := net.Listen("tcp", n.listening)
	if err != nil {
		return fmt.Errorf("%w; its API port is lost: %w", reason, err)
	}
	n.log.Error("waiting to be stopped", "reason", reason)
	return server.Idle(ctx, listener, n.server.Config, reason)
}

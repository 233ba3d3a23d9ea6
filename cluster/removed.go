package cluster

import "fmt"

// RemovedError comes from Failed once a leader has said that this node is no longer a member.
type RemovedError struct {
	node, cluster string
	// Earlier is set if the node has not been in touch with a leader since it started.
	Earlier bool
}

// Error must not change: it is the leader's answer in every release, and a node knows its removal by it.
func (e *RemovedError) Error() string {
	return fmt.Sprintf("node %q was removed from cluster %s; to join again, it needs an empty data folder", e.node, e.cluster)
}

package testcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/morrow/morrow/integration/rig/faults"
)

// Faults disturb one node, and last through its restarts. The zero value disturbs nothing.
type Faults struct {
	// ClockOffset is added to its wall clock.
	ClockOffset time.Duration
	// FreeDiskBytes, if not 0, is what it takes its free space to be.
	FreeDiskBytes int64
	// Cut silences the connections that it makes to these nodes, open ones too.
	// Those that they make to it still work.
	Cut []*Node
	// Slow holds up each of its writes to these nodes.
	Slow map[*Node]time.Duration
	// Misfile is the full name of a topic whose commands it applies to another. This one ends with its run.
	Misfile string
}

// SetFaults replaces the node's faults. If the node is awake, they are in force when it returns.
func (n *Node) SetFaults(ctx context.Context, f Faults) error {
	return n.ChangeFaults(ctx, func(current *Faults) { *current = f })
}

// ChangeFaults is SetFaults for a part of them.
func (n *Node) ChangeFaults(ctx context.Context, change func(*Faults)) error {
	n.mu.Lock()
	change(&n.faults)
	err := faults.Write(n.faultsPath(), n.faults.byAddress())
	n.mu.Unlock()
	if err != nil {
		return err
	}
	return Until(ctx, func(context.Context) error {
		if n.Awake() && !faults.InForce(n.faultsPath()) {
			return fmt.Errorf("%s has not read its faults; was it built with the tag?", n.ID)
		}
		return nil
	})
}

func (n *Node) faultsPath() string { return n.Dir + ".faults" }

func (f Faults) byAddress() faults.Faults {
	links := map[string]faults.Link{}
	set := func(to *Node, link faults.Link) {
		for _, address := range to.ports.addresses {
			links[address] = link
		}
	}
	for to, delay := range f.Slow {
		set(to, faults.Link{Delay: delay})
	}
	for _, to := range f.Cut {
		set(to, faults.Link{Cut: true})
	}
	return faults.Faults{ClockOffset: f.ClockOffset, FreeDiskBytes: f.FreeDiskBytes, Links: links, Misfile: f.Misfile}
}

// Partition cuts the links between some nodes and all the rest, both ways. Clients still reach every node.
func (c *Cluster) Partition(ctx context.Context, side ...*Node) (err error) {
	rest := slices.DeleteFunc(c.Nodes(), func(n *Node) bool { return slices.Contains(side, n) })
	for _, n := range c.Nodes() {
		far := side
		if slices.Contains(side, n) {
			far = rest
		}
		err = errors.Join(err, n.ChangeFaults(ctx, func(f *Faults) { f.Cut = slices.Concat(f.Cut, far) }))
	}
	return err
}

// Heal mends every link, and leaves clocks and disks as they are.
func (c *Cluster) Heal(ctx context.Context) (err error) {
	for _, n := range c.Nodes() {
		err = errors.Join(err, n.ChangeFaults(ctx, func(f *Faults) { f.Cut, f.Slow = nil, nil }))
	}
	return err
}

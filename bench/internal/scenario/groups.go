package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/bench/internal/usage"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	idleGroups = 64
	// idleRest is how long a cluster is left before its idle cost is taken, and for how long that is.
	idleRest = 10 * time.Second
)

// groups gives the same work to clusters of three sizes, and records what the node that bears most does.
func (r *Run) groups(ctx context.Context) (failures error) {
	for _, nodes := range []int{3, 6, 12} {
		kind, err := r.Node.Kind(nodes)
		if err != nil {
			return err
		}
		failures = errors.Join(failures, r.with(ctx, "groups", kind, func(t *trial) error { return t.bear(ctx, nodes) }))
		for _, figure := range []string{"fullest_disk", "busiest_cpu"} {
			if nodes > 3 {
				r.compare(fmt.Sprintf("%s_%d_nodes_vs_3", figure, nodes), "groups/"+kind.Name+"/"+figure, "groups/"+system.Morrow3+"/"+figure)
			}
		}
	}
	return failures
}

func (t *trial) bear(ctx context.Context, nodes int) error {
	if nodes > 3 {
		if err := t.setGroups(ctx, nodes); err != nil {
			return err
		}
		config := &morrowv1.TopicConfig{Partitions: new(int32(nodes))}
		if _, err := t.morrow.Admin.PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: system.Topic, Config: config}); err != nil {
			return err
		}
	}
	n, callers, work := t.count(t.Sizes.Scheduled), t.morrow.Callers(system.Topic, 2*batchCallers), load.NewWork(t.PayloadSize, load.PastMonth())
	fullest := int64(0)
	busiest, err := t.busiest(func() error {
		if err := t.part("schedule").fill(ctx, callers, work, 0, n, load.Batch, n); err != nil {
			return err
		}
		for _, node := range t.morrow.Nodes() {
			size, err := usage.Disk(node.Dir)
			if fullest = max(fullest, size); err != nil {
				return err
			}
		}
		return t.part("drain").drain(ctx, callers, load.NewTally(work, n))
	})
	if err == nil {
		t.recordMemory("fullest_disk", fullest)
		t.record("busiest_cpu", cpuEach, float64(busiest.Microseconds())/float64(n))
	}
	return err
}

func (t *trial) setGroups(ctx context.Context, groups int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return t.morrow.SetGroups(ctx, groups, 0)
}

// busiest is the most processor time that a node spends during some work.
func (t *trial) busiest(work func() error) (most time.Duration, err error) {
	before := map[int]usage.Spent{}
	for _, pid := range t.system.PIDs() {
		if before[pid], err = usage.Servers([]int{pid}); err != nil {
			return 0, err
		}
	}
	err = work()
	for pid, then := range before {
		now, unread := usage.Servers([]int{pid})
		most, err = max(most, now.CPU-then.CPU), errors.Join(err, unread)
	}
	return most, err
}

// idle measures three nodes without groups, and then with 64 that have a topic each. Every node has every group.
func (r *Run) idle(ctx context.Context) error {
	kind, err := r.Node.Kind(3)
	if err != nil {
		return err
	}
	return r.with(ctx, "idle", kind, func(t *trial) error {
		rest := func() error { return sleepUntil(ctx, time.Now().Add(idleRest)) }
		measure := func(t *trial) error {
			if err := rest(); err != nil {
				return err
			}
			cpu, err := t.busiest(func() error { return t.profiled(ctx, rest) })
			t.record("cpu", "% of a core", 100*cpu.Seconds()/idleRest.Seconds())
			t.recordMemory("rss_anon", usage.RssAnon(t.system.PIDs()))
			return err
		}
		if err := errors.Join(measure(t.part("one_group")), t.setGroups(ctx, idleGroups)); err != nil {
			return err
		}
		work := load.NewWork(r.PayloadSize, load.NextMonth())
		for i := range int64(idleGroups) {
			if _, err := load.Fill(ctx, t.morrow.Callers(fmt.Sprint("idle-", i), 1), work, i, i+1, 1); err != nil {
				return err
			}
		}
		return measure(t.part("64_groups"))
	})
}

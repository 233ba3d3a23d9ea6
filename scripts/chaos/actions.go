package main

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/teststore"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const healPhrase = "heal"

// risk is a kind of harm of which a cluster survives one at a time.
type risk string

const (
	lossOfData risk = "loss of data"
	wrongClock risk = "wrong clock"
)

type node = testcluster.Node

// action is what a step can do.
type action struct {
	phrase string
	// counts is the kind of fault, unless step.kind knows better.
	counts     string
	risk       risk
	growth     int
	manyAtOnce bool
	// do is called for each node that the step names, or once with none.
	do func(s *stage, ctx context.Context, n *node, span time.Duration) error
}

func actions() []action {
	simply := func(do func(*node)) func(*stage, context.Context, *node, time.Duration) error {
		return func(_ *stage, _ context.Context, n *node, _ time.Duration) error {
			do(n)
			return nil
		}
	}
	return []action{
		{phrase: "kill WHO", counts: "kill", manyAtOnce: true, do: simply((*node).Kill)},
		{phrase: "start WHO", manyAtOnce: true, do: func(_ *stage, _ context.Context, n *node, _ time.Duration) error { return n.Start() }},
		{phrase: "restart WHO", counts: "rolling restart", manyAtOnce: true, do: (*stage).restart},
		{phrase: "freeze WHO", counts: "freeze", manyAtOnce: true, do: simply((*node).Pause)},
		{phrase: "thaw WHO", manyAtOnce: true, do: simply((*node).Resume)},
		{phrase: "isolate WHO", counts: "partition", manyAtOnce: true, do: func(s *stage, ctx context.Context, n *node, _ time.Duration) error {
			return s.Partition(ctx, n)
		}},
		{phrase: "split off WHO", counts: "partition", do: (*stage).splitOff},
		{phrase: "cut the links from WHO", counts: "one-way partition", do: func(s *stage, ctx context.Context, n *node, _ time.Duration) error {
			return n.ChangeFaults(ctx, func(f *testcluster.Faults) { f.Cut = s.Others(n) })
		}},
		{phrase: "cut the links to WHO", counts: "one-way partition", do: (*stage).cutLinksTo},
		{phrase: "slow the store by SPAN", counts: "slow store", do: disturbStore(teststore.Fault{})},
		{phrase: "slow WHO by SPAN", counts: "slow links", manyAtOnce: true, do: (*stage).slow},
		{phrase: "wipe WHO", counts: "wiped disk", risk: lossOfData, do: func(_ *stage, _ context.Context, n *node, _ time.Duration) error { return n.Wipe() }},
		{phrase: "damage the ledgers of WHO", counts: "damaged ledgers", risk: lossOfData, do: (*stage).damage},
		{phrase: "fill the disk of WHO", counts: "full disk", manyAtOnce: true, do: func(_ *stage, ctx context.Context, n *node, _ time.Duration) error {
			return n.ChangeFaults(ctx, func(f *testcluster.Faults) { f.FreeDiskBytes = 1 << 20 })
		}},
		{phrase: "set the clock of WHO off by SPAN", counts: "skewed clock", risk: wrongClock, do: (*stage).setClock},
		{phrase: "fail the store", counts: "store down", do: disturbStore(teststore.Fault{Status: http.StatusServiceUnavailable})},
		{phrase: "stall the store", counts: "store down", do: disturbStore(teststore.Fault{Stall: true})},
		{phrase: "drop the store's answers", counts: "store down", do: disturbStore(teststore.Fault{Drop: true})},
		{phrase: "bring the cold messages back", counts: "recall", do: func(s *stage, ctx context.Context, _ *node, _ time.Duration) error {
			return s.offload(ctx, false)
		}},
		{phrase: "add a node", counts: "member added", growth: 1, do: (*stage).add},
		{phrase: "remove WHO", counts: "member removed", risk: lossOfData, growth: -1, do: (*stage).remove},
		{phrase: "drain WHO", counts: "replicas moved", do: (*stage).drain},
		{phrase: healPhrase, do: func(s *stage, ctx context.Context, _ *node, _ time.Duration) error { return s.heal(ctx) }},
	}
}

// kind is what the totals count the step as, or "" if it is no fault.
func (s step) kind() string {
	switch {
	case s.counts == "kill":
		return "kill " + s.who
	case s.risk == wrongClock && s.span.Abs() > history.ToleratedSkew:
		return "stepped clock"
	}
	return s.counts
}

func (s *stage) restart(ctx context.Context, n *node, _ time.Duration) error {
	if err := n.Stop(ctx); err != nil {
		return err
	}
	return errors.Join(n.Start(), n.WaitReady(ctx))
}

// splitOff puts a node in the largest minority.
func (s *stage) splitOff(ctx context.Context, n *node, _ time.Duration) error {
	others := slices.DeleteFunc(s.shuffled(), func(o *node) bool { return o == n })
	return s.Partition(ctx, append(others[:(len(s.members)-1)/2-1], n)...)
}

func (s *stage) cutLinksTo(ctx context.Context, n *node, _ time.Duration) (err error) {
	for _, other := range s.Others(n) {
		err = errors.Join(err, other.ChangeFaults(ctx, func(f *testcluster.Faults) { f.Cut = append(f.Cut, n) }))
	}
	return err
}

// slow holds up the writes of a node, and those to it.
func (s *stage) slow(ctx context.Context, n *node, by time.Duration) (err error) {
	for _, other := range s.Others(n) {
		for _, link := range [][2]*node{{n, other}, {other, n}} {
			err = errors.Join(err, link[0].ChangeFaults(ctx, func(f *testcluster.Faults) {
				if f.Slow == nil {
					f.Slow = map[*node]time.Duration{}
				}
				f.Slow[link[1]] = by
			}))
		}
	}
	return err
}

func (s *stage) damage(_ context.Context, n *node, _ time.Duration) error {
	damaged, err := n.DamageLedgers()
	if err == nil && damaged == 0 {
		return errors.New("the node has no ledger to damage")
	}
	return err
}

func (s *stage) setClock(ctx context.Context, n *node, offset time.Duration) error {
	s.skew = history.Skew{Node: n.ID, From: time.Now().UnixNano(), Offset: offset}
	return n.ChangeFaults(ctx, func(f *testcluster.Faults) { f.ClockOffset = offset })
}

func (s *stage) add(context.Context, *node, time.Duration) error {
	n, err := s.Add()
	if err != nil {
		return err
	}
	s.members, s.last = append(s.members, n), []*node{n}
	return n.Start()
}

func (s *stage) drain(ctx context.Context, n *node, _ time.Duration) error {
	s.drained = append(s.drained, n)
	return s.setDraining(ctx, n, true)
}

func (s *stage) setDraining(ctx context.Context, n *node, draining bool) error {
	return testcluster.Until(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // the node that is asked may be frozen
		defer cancel()
		_, err := s.shuffled()[0].GRPC().DrainNode(ctx, &morrowv1.DrainNodeRequest{Node: n.ID, Undo: !draining})
		return err
	})
}

// remove expects the node to stop by itself once it hears of it.
func (s *stage) remove(ctx context.Context, n *node, _ time.Duration) error {
	s.members = slices.DeleteFunc(s.members, func(m *node) bool { return m == n })
	err := testcluster.Until(ctx, func(ctx context.Context) error {
		_, err := s.shuffled()[0].GRPC().RemoveNode(ctx, &morrowv1.RemoveNodeRequest{Node: n.ID})
		if refusal.Reason(err) == morrowv1.Reason_REASON_NODE_NOT_FOUND {
			return nil // an earlier try took effect
		}
		return err
	})
	if err != nil {
		return err
	}
	n.Resume()
	if err := n.Wait(ctx); n.Running() {
		return err
	}
	return nil
}

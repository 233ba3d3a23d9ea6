package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/teststore"
	"github.com/morrow/morrow/integration/rig/workload"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// The ways to name nodes, besides their ids.
const (
	theLeader = "the leader"
	aFollower = "a follower"
	aHost     = "a bucket's host"
	everyNode = "every node"
	it        = "it"
)

func roles() []string { return []string{theLeader, aFollower, aHost, everyNode, it} }

// stage is a cluster under load, and what has been done to it.
type stage struct {
	*testcluster.Cluster
	load  *workload.Workload
	store *teststore.Server
	rand  *rand.Rand
	log   *slog.Logger

	members  []*node
	last     []*node // what "it" means
	drained  []*node
	leader   *node // when last asked
	skew     history.Skew
	recalled bool // offloadBeyond is reset
}

func (s *stage) perform(ctx context.Context, step step) error {
	if step.who == "" {
		s.log.Info(step.text)
		return step.do(s, ctx, nil, step.span)
	}
	nodes, err := s.find(ctx, step.who)
	if err != nil {
		return err
	}
	s.last = nodes
	for _, n := range nodes {
		s.log.Info(step.text, "node", n.ID)
		if err := step.do(s, ctx, n, step.span); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) shuffled() []*node {
	nodes := slices.Clone(s.members)
	s.rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

func (s *stage) find(ctx context.Context, who string) (_ []*node, err error) {
	switch who {
	case it:
		return s.last, nil
	case everyNode:
		return s.shuffled(), nil
	case theLeader:
		s.leader, err = s.Leader(ctx)
		return []*node{s.leader}, err
	case aFollower:
		// With no leader to be had, as in an election, any other node than the last one will do.
		ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		if leader, err := s.Leader(ctx); err == nil {
			s.leader = leader
		}
		return s.first(who, func(n *node) bool { return n != s.leader && n.Awake() })
	case aHost:
		return s.findHost(ctx)
	}
	return s.first(who, func(n *node) bool { return n.ID == who })
}

func (s *stage) first(who string, fits func(*node) bool) ([]*node, error) {
	nodes := s.shuffled()
	if i := slices.IndexFunc(nodes, fits); i >= 0 {
		return nodes[i : i+1], nil
	}
	return nil, fmt.Errorf("no member is %s", who)
}

// findHost returns the host of the oldest bucket that is being delivered from.
func (s *stage) findHost(ctx context.Context) (host []*node, err error) {
	err = testcluster.Until(ctx, func(ctx context.Context) error {
		leader, err := s.Leader(ctx)
		if err != nil {
			return err
		}
		topic, err := leader.GRPC().GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: workload.Orders})
		if err == nil && len(topic.Buckets) == 0 {
			topic, err = leader.GRPC().GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: stockTopic})
		}
		if err == nil {
			host, err = s.first(aHost, func(n *node) bool { return len(topic.Buckets) > 0 && n.ID == topic.Buckets[0].Node })
		}
		return err
	})
	return host, err
}

// heal undoes every fault, and waits until each member votes, has caught up and has sound ledgers.
func (s *stage) heal(ctx context.Context) (err error) {
	s.store.SetFault(teststore.Fault{})
	for _, n := range s.members {
		n.Resume()
		err = errors.Join(err, n.SetFaults(ctx, testcluster.Faults{}))
		if !n.Running() {
			err = errors.Join(err, n.Start())
		}
	}
	if s.skew.Node != "" {
		s.skew.To = time.Now().UnixNano()
		s.load.NoteSkew(s.skew)
		s.skew = history.Skew{}
	}
	for _, n := range s.drained {
		if err == nil && slices.Contains(s.members, n) {
			err = s.setDraining(ctx, n, false)
		}
	}
	if s.drained = nil; err == nil {
		err = s.WaitWhole(ctx)
	}
	if err == nil {
		err = s.waitEven(ctx)
	}
	if err != nil {
		return err
	}
	if s.recalled {
		if err := s.offload(ctx, true); err != nil {
			return err
		}
	}
	defer s.log.Info("whole")
	return testcluster.Until(ctx, func(context.Context) (err error) {
		for _, n := range s.members {
			err = errors.Join(err, n.VerifyLedgers())
		}
		return err
	})
}

// waitEven waits until no replica is missing or on the move.
func (s *stage) waitEven(ctx context.Context) error {
	return testcluster.Until(ctx, func(ctx context.Context) error {
		view, err := s.WaitSettled(ctx)
		if err != nil {
			return err
		}
		return testcluster.Uneven(view)
	})
}

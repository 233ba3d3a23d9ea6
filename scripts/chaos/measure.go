package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/workload"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// underLoad takes a measure of nodes with default flags, and then checks the history of their load.
func underLoad(ctx context.Context, out io.Writer, nodes int, pause time.Duration, measure func(*testcluster.Cluster) error) (err error) {
	if err := checkSize(nodes); err != nil {
		return err
	}
	if pause < 0 {
		return errors.New("--pause cannot be negative")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cluster, err := startCluster(ctx, testcluster.Options{Nodes: nodes})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	load, err := workload.Start(ctx, cluster, workload.Options{Pause: pause, Movers: 1})
	if err != nil {
		return err
	}
	if err := measure(cluster); err != nil {
		return fmt.Errorf("%w\n%s", err, cluster.Logs())
	}
	return within(ctx, func(ctx context.Context) error {
		h, err := load.Finish(ctx)
		var seen tally
		seen.count(h)
		fmt.Fprintln(out, "The load:", seen.load())
		return errors.Join(err, cluster.WaitAgreed(ctx))
	})
}

type failoverCommand struct {
	Kills int           `default:"20" help:"How often to kill the leader."`
	Nodes int           `default:"3" help:"3 to 5."`
	Pause time.Duration `default:"60ms" help:"Each client's mean rest between calls."`
}

func (c *failoverCommand) Run(ctx context.Context, out io.Writer) error {
	if c.Kills < 1 {
		return errors.New("--kills must be 1 or more")
	}
	return underLoad(ctx, out, c.Nodes, c.Pause, func(cluster *testcluster.Cluster) error {
		gaps := make([]time.Duration, c.Kills)
		for i := range gaps {
			if err := within(ctx, func(ctx context.Context) (err error) {
				gaps[i], err = failOver(ctx, cluster)
				return err
			}); err != nil {
				return err
			}
		}
		slices.Sort(gaps)
		n := len(gaps)
		fmt.Fprintf(out, "From kill -9 of the leader to the next Schedule, over %d kills: median %s, least %s, 90th percentile %s, most %s\n",
			n, (gaps[(n-1)/2]+gaps[n/2])/2, gaps[0], gaps[(9*n+9)/10-1], gaps[n-1])
		return nil
	})
}

// failOver kills the leader at a moment that is in step with no timer, and leaves the cluster whole again.
func failOver(ctx context.Context, cluster *testcluster.Cluster) (time.Duration, error) {
	if err := sleep(ctx, time.Second+rand.N(time.Second)); err != nil {
		return 0, err
	}
	leader, err := cluster.Leader(ctx)
	if err != nil {
		return 0, err
	}
	survivor := cluster.Others(leader)[0].GRPC()
	request := &morrowv1.ScheduleRequest{Topic: "failover", Messages: []*morrowv1.NewMessage{{Delay: durationpb.New(time.Hour)}}}
	killed := time.Now()
	leader.Kill()
	err = testcluster.Until(ctx, func(ctx context.Context) error {
		_, err := survivor.Schedule(ctx, request)
		return err
	})
	gap := time.Since(killed).Round(time.Millisecond)
	return gap, errors.Join(err, leader.Start(), cluster.WaitWhole(ctx))
}

type electionsCommand struct {
	Length time.Duration `default:"10m" help:"For how long to watch."`
	Nodes  int           `default:"3" help:"3 to 5."`
	Pause  time.Duration `default:"5ms" help:"Each client's mean rest between calls."`
}

func (c *electionsCommand) Run(ctx context.Context, out io.Writer) error {
	return underLoad(ctx, out, c.Nodes, c.Pause, func(cluster *testcluster.Cluster) error {
		var terms [2]int64
		for i, wait := range []time.Duration{0, c.Length} {
			err := errors.Join(sleep(ctx, wait), within(ctx, func(ctx context.Context) (err error) {
				terms[i], err = cluster.Term(ctx)
				return err
			}))
			if err != nil {
				return err
			}
		}
		fmt.Fprintf(out, "Elections in %s: %d\n", c.Length, terms[1]-terms[0])
		return nil
	})
}

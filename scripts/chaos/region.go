package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/teststore"
	"github.com/morrow/morrow/integration/rig/workload"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type regionCommand struct {
	Seed    uint64        `default:"1" help:"Of the load and the faults."`
	Length  time.Duration `default:"20s" help:"How long the first region lives, and half of that the second."`
	Groups  int           `help:"Give the first region so many groups."`
	Pause   time.Duration `default:"30ms" help:"Each client's mean rest between calls."`
	Seaweed bool          `help:"Run SeaweedFS, the program weed, in place of a fake S3 server."`
}

func (c *regionCommand) Run(ctx context.Context, out io.Writer) (err error) {
	if c.Length <= 0 || c.Pause < 0 || c.Groups < 0 {
		return errors.New("--length must be above 0, and --pause and --groups cannot be negative")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dir, err := os.MkdirTemp("", "morrow-store-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := teststore.Start(ctx, dir, c.Seaweed)
	if err != nil {
		return err
	}
	defer store.Close()

	// A short retention has bases shipped and deleted within the run.
	flags := []string{"--object-store", store.URL, "--ship-every=1s", "--ship-keep=6s", "--object-grace=1s", "--snapshot-after=128KiB", "--log-keep=32KiB"}
	options := testcluster.Options{Nodes: fewestNodes, Groups: c.Groups, Flags: flags, Env: store.Env}
	first, err := startCluster(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, first.Close()) }()
	second, err := startStandby(options, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, second.Close()) }()
	if err := c.play(ctx, out, store, first, second); err != nil {
		return fmt.Errorf("%w\nThe first region:\n%sThe second:\n%s", err, first.Logs(), second.Logs())
	}
	return nil
}

func (c *regionCommand) play(ctx context.Context, out io.Writer, store *teststore.Server, first, second *testcluster.Cluster) error {
	standby := second.Nodes()[0]
	stock := workload.Stock{Topic: stockTopic, Messages: 70, FirstDue: time.Now().AddDate(1, 0, 0)}
	if err := within(ctx, func(ctx context.Context) error { return stock.Put(ctx, first.Nodes()[0].GRPC()) }); err != nil {
		return err
	}
	load, err := workload.Start(ctx, first, workload.Options{Seed: c.Seed, Pause: c.Pause})
	if err != nil {
		return err
	}
	if err := errors.Join(within(ctx, load.AddFormat2), offload(ctx, load, true), c.trouble(ctx, store, first, standby, load)); err != nil {
		return err
	}
	// What the first region has said is shipped must arrive, whether or not the standby has it yet.
	var claimed time.Time
	if err := within(ctx, func(ctx context.Context) (err error) {
		claimed, err = first.ShippedAt(ctx)
		return errors.Join(err, sleep(ctx, rand.N(time.Second)))
	}); err != nil {
		return err
	}
	for _, n := range first.Nodes() {
		n.Kill()
	}
	lost := time.Now()
	var promoted *morrowv1.PromoteResponse
	if err := within(ctx, func(ctx context.Context) (err error) {
		promoted, err = standby.GRPC().Promote(ctx, &morrowv1.PromoteRequest{})
		return err
	}); err != nil {
		return err
	}
	shippedAt := promoted.ShippedAt.AsTime()
	if shippedAt.Before(claimed) {
		return fmt.Errorf("the first region had shipped up to %s, and the promoted one has only %s", claimed, shippedAt)
	}
	load.MoveTo(second, shippedAt)
	fmt.Fprintf(out, "Promote took %s, and shippedAt was %s before the loss.\n", time.Since(lost).Round(time.Millisecond), lost.Sub(shippedAt).Round(time.Millisecond))

	for range fewestNodes - 1 {
		n, err := second.Add()
		if err == nil {
			err = n.Start()
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(sleep(ctx, c.Length/2), within(ctx, func(ctx context.Context) error {
		h, err := load.Finish(ctx)
		var seen tally
		seen.count(h)
		fmt.Fprintln(out, "The load:", seen.load())
		if err != nil {
			kept := filepath.Join(os.TempDir(), fmt.Sprintf("morrow-region-%d.jsonl", os.Getpid()))
			err = errors.Join(fmt.Errorf("%w\nThe history is in %s", err, kept), saveHistory(kept, h))
		}
		return errors.Join(err, stock.Verify(ctx, standby.GRPC()), second.WaitWhole(ctx), second.WaitAgreed(ctx))
	}))
}

func offload(ctx context.Context, load *workload.Workload, on bool) error {
	return within(ctx, func(ctx context.Context) error { return load.Offload(ctx, on, stockTopic) })
}

// trouble has a leader, the standby and the store fail in turn, while messages go cold and come back. It returns once the standby has caught up again.
func (c *regionCommand) trouble(ctx context.Context, store *teststore.Server, first *testcluster.Cluster, standby *testcluster.Node, load *workload.Workload) error {
	random := rand.New(rand.NewPCG(c.Seed, 0))
	faults := []teststore.Fault{{Status: 503}, {Stall: true}, {Drop: true}, {Cut: true}, {Delay: 200 * time.Millisecond}}
	for step, end := 0, time.Now().Add(c.Length); time.Now().Before(end) || step < 3; step++ {
		if err := within(ctx, func(ctx context.Context) (err error) {
			victim := standby
			switch step % 3 {
			case 0:
				if err := offload(ctx, load, step == 0 || random.IntN(2) == 0); err != nil {
					return err
				}
				if victim, err = first.Leader(ctx); err != nil {
					return err
				}
			case 1:
				store.SetFault(faults[random.IntN(len(faults))])
				defer store.SetFault(teststore.Fault{})
				return sleep(ctx, time.Second+time.Duration(random.Int64N(int64(time.Second))))
			}
			victim.Kill()
			return errors.Join(victim.Start(), victim.WaitReady(ctx), sleep(ctx, time.Second))
		}); err != nil {
			return err
		}
	}
	return within(ctx, func(ctx context.Context) error { return standby.WaitShipped(ctx, time.Now()) })
}

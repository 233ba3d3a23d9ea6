package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/morrow/morrow/integration/rig/testcluster"
)

type soakCommand struct {
	Scenario  string        `arg:"" optional:"" help:"A file of lines such as 'at 5s kill the leader', in place of the faults of a seed."`
	Seed      uint64        `default:"1" help:"The first seed. It chooses the faults and the clients' calls."`
	Seeds     uint64        `default:"1" help:"How many seeds to run."`
	Length    time.Duration `default:"17s" help:"For how long a seed plans faults. Waits for the cluster to mend come on top."`
	Nodes     int           `help:"3 to 5. By default every fourth seed has five, and a scenario three."`
	Groups    int           `help:"Give the cluster so many groups, and the topics partitions. It then has four nodes in place of three."`
	Parallel  int           `default:"1" help:"How many seeds run at once."`
	Pause     time.Duration `default:"60ms" help:"Each client's mean rest between calls. Less is more load."`
	Secure    bool          `help:"Turn on TLS and tokens."`
	Standby   bool          `help:"Ship to the store, have a standby follow through all faults, and promote it at the end."`
	Seaweedfs bool          `help:"Keep cold messages in SeaweedFS, in place of a fake S3. It needs the program weed."`
	Out       string        `placeholder:"FOLDER" help:"Where a failed run leaves its files (default: the temporary folder)."`
}

func (c *soakCommand) Validate() error {
	if c.Seeds < 1 || c.Parallel < 1 || c.Length <= 0 || c.Pause < 0 {
		return errors.New("--seeds, --parallel and --length must be above 0, and --pause cannot be negative")
	}
	if c.Groups < 0 {
		return errors.New("--groups cannot be negative")
	}
	return checkSize(cmp.Or(c.Nodes, fewestNodes))
}

func (c *soakCommand) Run(ctx context.Context, out io.Writer) error {
	rounds, err := c.rounds()
	if err != nil {
		return err
	}
	if _, err := testcluster.Build(); err != nil {
		return err
	}
	var (
		mu      sync.Mutex
		total   = tally{faults: map[string]int{}, traffic: map[string]int{}}
		failed  int
		running errgroup.Group
		began   = time.Now()
	)
	running.SetLimit(c.Parallel)
	for _, r := range rounds {
		running.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			start := time.Now()
			seen, err := r.runIn(ctx, c.Out)
			mu.Lock()
			defer mu.Unlock()
			total.add(seen)
			fmt.Fprintf(out, "seed %d, %d nodes, %s: %v\n", r.seed, r.nodes, time.Since(start).Round(time.Second), seen)
			if err != nil {
				failed++
				fmt.Fprintf(out, "FAILED: %v\n", err)
			}
			return nil
		})
	}
	if err := running.Wait(); err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%d seeds in %s: %v\n", len(rounds), time.Since(began).Round(time.Second), total)
	for _, f := range faults(c.Groups > 0) {
		total.faults[f.kind] += 0 // a kind that never came is shown too
	}
	for _, counts := range []map[string]int{total.faults, total.traffic} {
		for _, kind := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(out, "%6d  %s\n", counts[kind], kind)
		}
		fmt.Fprintln(out)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d seeds failed", failed, len(rounds))
	}
	fmt.Fprintln(out, "No promise was broken.")
	return nil
}

func (c *soakCommand) rounds() (rounds []round, err error) {
	for i := range c.Seeds {
		r := round{seed: c.Seed + i, nodes: cmp.Or(c.Nodes, fewestNodes+min(c.Groups, 1)), groups: c.Groups, pause: c.Pause, secure: c.Secure, standby: c.Standby, seaweed: c.Seaweedfs}
		if c.Scenario != "" {
			text, err := os.ReadFile(c.Scenario)
			if err != nil {
				return nil, err
			}
			r.scenario = string(text)
		} else {
			if c.Nodes == 0 && r.seed%4 == 0 {
				r.nodes = mostNodes
			}
			r.scenario = plan(r.seed, r.nodes, r.groups > 0, c.Length)
		}
		if r.steps, err = parse(r.scenario, r.nodes); err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(c.Scenario, "the plan"), err)
		}
		rounds = append(rounds, r)
	}
	return rounds, nil
}

// runIn keeps the round's folder only if it fails.
func (r round) runIn(ctx context.Context, parent string) (tally, error) {
	parent = cmp.Or(parent, os.TempDir())
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return tally{}, err
	}
	dir, err := os.MkdirTemp(parent, fmt.Sprintf("morrow-chaos-seed-%d-", r.seed))
	if err != nil {
		return tally{}, err
	}
	seen, err := r.run(ctx, dir)
	if err == nil {
		return seen, os.RemoveAll(dir)
	}
	err = fmt.Errorf("%w\nThe history, logs and data are in %s. To repeat the faults:\n\tgo run ./scripts/chaos --seed %d --nodes %d --groups %d --pause %s --secure=%t --standby=%t %s",
		err, dir, r.seed, r.nodes, r.groups, r.pause, r.secure, r.standby, filepath.Join(dir, scenarioFile))
	return seen, errors.Join(err, os.WriteFile(filepath.Join(dir, "failure.txt"), []byte(err.Error()+"\n"), 0o600))
}

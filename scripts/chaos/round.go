package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/teststore"
	"github.com/morrow/morrow/integration/rig/workload"
)

const (
	scenarioFile = "scenario.txt"
	stockTopic   = "stock"
)

// round is one cluster's life under one scenario.
type round struct {
	seed     uint64
	nodes    int
	groups   int
	pause    time.Duration
	secure   bool
	standby  bool
	seaweed  bool
	scenario string
	steps    []step
}

func (r round) run(ctx context.Context, dir string) (seen tally, err error) {
	seen.faults = map[string]int{}
	if err := os.WriteFile(filepath.Join(dir, scenarioFile), []byte(r.scenario), 0o600); err != nil {
		return seen, err
	}
	log, err := os.Create(filepath.Join(dir, "faults.log"))
	if err != nil {
		return seen, err
	}
	defer log.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	store, err := teststore.Start(ctx, filepath.Join(dir, "store"), r.seaweed)
	if err != nil {
		return seen, err
	}
	defer store.Close()

	options, err := r.options(dir, store)
	if err != nil {
		return seen, err
	}
	cluster, err := startCluster(ctx, options)
	if err != nil {
		return seen, err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	s := &stage{Cluster: cluster, store: store, members: cluster.Nodes(), rand: rand.New(rand.NewPCG(r.seed, 0)), log: slog.New(slog.NewTextHandler(log, nil))}
	var standby *testcluster.Cluster
	if r.standby {
		if standby, err = startStandby(options, filepath.Join(dir, "standby")); err != nil {
			return seen, err
		}
		defer func() { err = errors.Join(err, standby.Close()) }()
	}

	// The stock is never due, so that old ledgers live through every fault and are there for the last check.
	stock := workload.Stock{Topic: stockTopic, Messages: 70, FirstDue: time.Now().AddDate(1, 0, 0)}
	if err := within(ctx, func(ctx context.Context) error { return stock.Put(ctx, s.members[0].GRPC()) }); err != nil {
		return seen, err
	}
	if s.load, err = workload.Start(ctx, cluster, workload.Options{Seed: r.seed, Pause: r.pause, Movers: 1, Partitions: min(r.groups, 3)}); err != nil {
		return seen, err
	}
	if err := errors.Join(within(ctx, s.load.AddFormat2), within(ctx, s.load.AddDoors)); err != nil {
		return seen, err
	}
	if err := within(ctx, func(ctx context.Context) error { return s.offload(ctx, true) }); err != nil {
		return seen, err
	}
	err = errors.Join(s.play(ctx, r.steps, seen.faults), within(ctx, s.heal))
	broken := within(ctx, func(ctx context.Context) error {
		h, err := s.load.Finish(ctx)
		seen.count(h)
		seen.traffic = s.load.Traffic()
		return errors.Join(err, saveHistory(filepath.Join(dir, "history.jsonl"), h))
	})
	if broken != nil {
		return seen, errors.Join(err, broken)
	}
	return seen, errors.Join(err, within(ctx, func(ctx context.Context) error {
		// The store of a cluster that ships keeps deleted topics for restores, so checkStore cannot judge it.
		if r.standby {
			return errors.Join(s.WaitAgreed(ctx), s.checkStandby(ctx, standby.Nodes()[0], stock), s.checkFolders(ctx))
		}
		return errors.Join(s.WaitAgreed(ctx), s.checkStore(ctx), stock.Verify(ctx, s.members[0].GRPC()), s.checkFolders(ctx))
	}))
}

func (r round) options(dir string, store *teststore.Server) (options testcluster.Options, err error) {
	// A short log makes nodes that were away catch up by snapshot, and a restless scrub finds damage within the run.
	options = testcluster.Options{
		Nodes: r.nodes, Groups: r.groups, Dir: dir, Env: store.Env,
		Flags: []string{"--snapshot-after=128KiB", "--log-keep=32KiB", "--scrub-pause=500ms", "--object-store", store.URL, "--object-grace=1s", "--push-allow=127.0.0.1"},
	}
	if r.standby {
		// A short retention puts the shipping and deletion of bases under the faults too.
		options.Flags = append(options.Flags, "--ship-every=1s", "--ship-keep=30s")
	}
	if r.secure {
		_, err = options.Secure(dir)
	}
	return options, err
}

func startCluster(ctx context.Context, options testcluster.Options) (c *testcluster.Cluster, err error) {
	// Built first, so that no patience is spent on the compiler.
	if options.Binary, err = testcluster.Build(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return testcluster.Start(ctx, options)
}

func within(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return do(ctx)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// play keeps the gaps between the steps, so a step that takes long puts off the rest.
func (s *stage) play(ctx context.Context, steps []step, counts map[string]int) error {
	var at time.Duration
	for _, step := range steps {
		if err := sleep(ctx, step.at-at); err != nil {
			return err
		}
		at = step.at
		if err := within(ctx, func(ctx context.Context) error { return s.perform(ctx, step) }); err != nil {
			return fmt.Errorf("line %d, %q: %w", step.line, step.text, err)
		}
		if kind := step.kind(); kind != "" {
			counts[kind]++
		}
	}
	return nil
}

func (s *stage) checkFolders(ctx context.Context) (err error) {
	for _, n := range s.members {
		err = errors.Join(err, n.Stop(ctx), n.Offline(ctx, "check"))
	}
	return err
}

// saveHistory writes all but the calls on the first line, and then a line for each call.
func saveHistory(path string, h *history.History) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	head, lines := *h, json.NewEncoder(file)
	head.Calls = nil
	err = lines.Encode(head)
	for i := 0; err == nil && i < len(h.Calls); i++ {
		err = lines.Encode(h.Calls[i])
	}
	return errors.Join(err, file.Close())
}

// Command bench measures Morrow beside Redis, PostgreSQL and NATS. It starts every
// server itself, on loopback. Results go to standard error as they come, and all
// together to standard output at the end.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/morrow/morrow/bench/internal/result"
	"github.com/morrow/morrow/bench/internal/scenario"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/bench/internal/usage"
)

func main() {
	var f flags
	parsed := kong.Parse(&f, kong.Name("bench"), kong.Description("Measures Morrow beside its peers."),
		kong.Vars{"scenarios": allScenarios, "systems": allSystems, "temp": os.TempDir()})
	if f.ServeNATS != "" {
		parsed.FatalIfErrorf(system.ServeNATS(f.ServeNATS))
		return
	}
	// The client shares the cores with the servers, so it spends memory to save them time.
	debug.SetGCPercent(800)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	f.complete()
	parsed.FatalIfErrorf(f.run(ctx))
}

func (f *flags) run(ctx context.Context) (failures error) {
	results := result.New()
	shown := results
	save := func() error {
		if f.Results == "" {
			return nil
		}
		whole, err := results.MergeInto(f.Results)
		if f.Report {
			shown = whole
		}
		return err
	}
	// A file that cannot be used is found out before the run.
	if err := save(); err != nil {
		return err
	}
	if !f.Report {
		build, err := os.MkdirTemp("", "morrow-bench-build-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(build)
		run, err := f.prepare(build, results)
		if err != nil {
			return err
		}
		failures = run.All(ctx, save)
	}
	if f.JSON {
		failures = errors.Join(failures, json.NewEncoder(os.Stdout).Encode(shown))
	} else {
		failures = errors.Join(failures, shown.WriteTable(os.Stdout))
	}
	if f.Chart == "" || failures != nil {
		return failures
	}
	svg, err := shown.Chart()
	if err != nil {
		return err
	}
	return os.WriteFile(f.Chart, svg, 0o644)
}

// prepare finds every system before any is run.
func (f *flags) prepare(build string, results *result.Set) (run *scenario.Run, err error) {
	run = &scenario.Run{
		Only: f.Only, Rounds: f.Rounds, Sizes: f.sizes(), Scale: f.Scale, Pending: f.Pending, PayloadSize: f.Payload,
		GRPC: f.GRPC, Dir: f.Dir, Profiles: f.Profile, Results: results, Progress: os.Stderr,
	}
	if f.Step {
		run.Steps = os.Stdin
	}
	node := system.Node{Binary: f.Node, GRPC: f.GRPC}
	if node.Binary == "" {
		if node.Binary, err = system.BuildNode(build); err != nil {
			return nil, err
		}
	}
	run.Node = node
	if run.OneNode, err = node.Kind(1); err != nil {
		return nil, err
	}
	if f.Profile != "" {
		if err := os.MkdirAll(f.Profile, 0o755); err != nil {
			return nil, err
		}
	}
	finders := map[string]func() (system.Kind, error){
		system.Morrow1:  func() (system.Kind, error) { return run.OneNode, nil },
		system.Morrow3:  func() (system.Kind, error) { return node.Kind(3) },
		system.Redis:    system.FindRedis,
		system.Postgres: system.FindPostgres,
		system.NATS:     system.FindNATS,
	}
	results.Setup["machine"], err = usage.Machine()
	for _, name := range f.Systems {
		kind, missing := finders[name]()
		if err = errors.Join(err, missing); missing == nil {
			run.Systems, results.Setup[name] = append(run.Systems, kind), kind.Version
			fmt.Fprintf(os.Stderr, "%s: %s\n", name, kind.Version)
		}
	}
	return run, err
}

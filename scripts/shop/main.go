// Shop plays a shop's unpaid orders on three nodes. It schedules a timeout for each
// order, kills the leader on the way, takes every timeout as it comes due, and counts
// whether Morrow kept its promises. It exits with 1 if not.
//
//	go run ./scripts/shop [--orders N]
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/morrow/morrow/integration/rig/testcluster"
)

type flags struct {
	Orders   int           `default:"1000000" help:"How many orders to place."`
	MaxDelay time.Duration `default:"20s" help:"The longest timeout."`
}

func (f flags) Validate() error {
	if f.Orders < 1 || f.MaxDelay <= 0 {
		return errors.New("--orders and --max-delay must be positive")
	}
	return nil
}

func main() {
	var f flags
	kong.Parse(&f, kong.Name("shop"), kong.Description("Play a shop's unpaid orders on three nodes, and kill the leader on the way."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, f, os.Stdout)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case interrupted:
		fmt.Fprintln(os.Stderr, "shop: interrupted; the nodes and their data are gone")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, f flags, out io.Writer) (err error) {
	fmt.Fprintln(out, "Building and starting three nodes...")
	nodes, err := testcluster.Start(ctx, testcluster.Options{Nodes: 3})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, nodes.Close()) }()

	s := &shop{flags: f, nodes: nodes, tally: newTally(f.Orders), out: out, began: time.Now()}
	failure := s.play(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r := s.tally.report(s.began)
	r.print(out)
	if failure != nil {
		return fmt.Errorf("the run was cut short, so its counts are not final: %w", failure)
	}
	if err := r.verdict(); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nEvery promise was kept.")
	return nil
}

// Command chaos runs real nodes under load and faults, and checks what their
// clients saw against Morrow's promises. docs/promises.md is its manual.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type commandLine struct {
	Run       soakCommand      `cmd:"" default:"withargs" help:"Run seeds or a scenario file. This is the default command."`
	Failover  failoverCommand  `cmd:"" help:"Measure the time from kill -9 of the leader to the next successful Schedule."`
	Region    regionCommand    `cmd:"" help:"Lose every node under load, promote a standby, and check what was written before shippedAt."`
	Elections electionsCommand `cmd:"" help:"Count the elections in a busy, healthy cluster."`
}

// patience bounds each wait for a cluster to mend or drain.
const patience = 90 * time.Second

func checkSize(nodes int) error {
	if nodes < fewestNodes || nodes > mostNodes {
		return fmt.Errorf("--nodes must be from %d to %d, not %d", fewestNodes, mostNodes, nodes)
	}
	return nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	command := kong.Parse(new(commandLine), kong.Name("chaos"),
		kong.Description("Runs real nodes on loopback under load and faults, and checks what their clients saw."),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.BindTo(os.Stdout, (*io.Writer)(nil)))
	command.FatalIfErrorf(command.Run())
}

// Command morrow is the command line of a Morrow cluster.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	kongcompletion "github.com/jotaen/kong-completion"

	"github.com/morrow/morrow/cmd/morrow/internal/terminal"
	"github.com/morrow/morrow/internal/base/secret"
	"github.com/morrow/morrow/internal/base/version"
)

type commandLine struct {
	connectionFlags
	JSON    bool             `help:"Print JSON for programs: the API's response, on one line."`
	Version kong.VersionFlag `help:"Print the version."`

	Schedule   scheduleCommand   `cmd:"" group:"Messages" help:"Schedule a message, once or repeating."`
	Cancel     cancelCommand     `cmd:"" group:"Messages" help:"Remove messages by key, id or tag."`
	Reschedule rescheduleCommand `cmd:"" group:"Messages" help:"Give a waiting message a new due time."`
	Get        getCommand        `cmd:"" group:"Messages" help:"Show a message and its state in each subscription."`
	Peek       peekCommand       `cmd:"" group:"Messages" help:"List held messages in due order, and take none."`
	History    historyCommand    `cmd:"" group:"Messages" help:"List what became of messages."`
	Preview    previewCommand    `cmd:"" group:"Messages" help:"List the times at which a series would be due."`
	Contains   containsCommand   `cmd:"" group:"Messages" help:"List the entries of a ledger that a tracker topic holds."`
	Import     importCommand     `cmd:"" group:"Messages" help:"Schedule the rows of a CSV or JSON Lines file."`
	Export     exportCommand     `cmd:"" group:"Messages" help:"Write a topic's messages as CSV or JSON Lines."`

	Poll    pollCommand    `cmd:"" group:"Deliveries" help:"Receive messages that are due."`
	Ack     ackCommand     `cmd:"" group:"Deliveries" help:"End deliveries for good."`
	Nack    nackCommand    `cmd:"" group:"Deliveries" help:"Give deliveries back."`
	Extend  extendCommand  `cmd:"" group:"Deliveries" help:"Change when leases end."`
	Redrive redriveCommand `cmd:"" group:"Deliveries" help:"Move dead letters back to their subscription."`
	Replay  replayCommand  `cmd:"" group:"Deliveries" help:"Give messages of the history to a subscription again."`

	Topic        topicCommands        `cmd:"" group:"Administration" help:"Create, inspect, purge and delete topics."`
	Subscription subscriptionCommands `cmd:"" group:"Administration" help:"Create, inspect and delete subscriptions."`
	Quota        quotaCommands        `cmd:"" group:"Administration" help:"Limit what a tenant or namespace may hold."`
	Cluster      clusterCommands      `cmd:"" group:"Administration" help:"Inspect, drain and remove nodes."`
	Backup       backupCommand        `cmd:"" group:"Administration" help:"Save one point in time of the whole cluster."`

	Completion kongcompletion.Completion `cmd:"" help:"Set up completion in bash, zsh or fish."`
}

const description = `The command line of Morrow, which holds messages until they are due.

  morrow schedule orders --in 30m --key order-17 '{"order":17}'
  morrow poll orders --wait 5s
  morrow cancel orders --key order-17`

func main() {
	var line commandLine
	if err := line.run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "morrow:", terminal.Line(secret.Hide(line.explain(err))))
		os.Exit(exitStatus(err))
	}
}

// wordsAsFlags reads `help topic put` as `topic put --help`, and `version` as `--version`.
func wordsAsFlags(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help", args[0] == "version":
		return slices.Concat(args[1:], []string{"--" + args[0]})
	}
	return args
}

func (c *commandLine) run(args []string) error {
	parser := kong.Must(c,
		kong.Name("morrow"),
		kong.Description(description),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.WithHyphenPrefixedParameters(true),
		kong.PostBuild(checkValues),
		kong.Vars{"version": "morrow " + version.String()},
	)
	kongcompletion.Register(parser)
	for _, arg := range args {
		// Kong would replace such bytes in silence.
		if !utf8.ValidString(arg) {
			return misuse("the argument %.40q is not UTF-8; give a binary payload with --file or on standard input", arg)
		}
	}
	command, err := parser.Parse(wordsAsFlags(args))
	if err != nil {
		return misuse("%w (see --help)", err)
	}
	cluster, err := c.connect()
	if err != nil {
		return err
	}
	defer cluster.Close()

	// The first signal stops a command in good order, and a second one ends it at once.
	ctx, unhandle := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer unhandle()
	context.AfterFunc(ctx, unhandle)
	return command.Run(&session{ctx: ctx, queue: cluster.Queue(), admin: cluster.Admin(), timeout: c.Timeout.length(), json: c.JSON})
}

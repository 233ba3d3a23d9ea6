// Package nodecmd is the server's command line, which cmd/morrow-node and cmd/node both run.
package nodecmd

import (
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"github.com/morrow/morrow/internal/base/version"
)

type commandLine struct {
	Version kong.VersionFlag `env:"-" help:"Print the version."`

	Serve   serveCommand   `cmd:"" default:"withargs" help:"Run a node. This is the default command."`
	Check   checkCommand   `cmd:"" help:"Verify a stopped node's data folder, and change nothing. Damage makes the exit status 1."`
	Restore restoreCommand `cmd:"" help:"Make a backup, or what a cluster has shipped, into the data folder of a new one-node cluster."`
	Recover recoverCommand `cmd:"" help:"Make a stopped node a one-node cluster, after a majority is lost for good."`
}

type idFlag struct {
	ID string `placeholder:"NAME" help:"The node's name: the host's name at the first start, and then the stored one."`
}

type dataDirFlag struct {
	DataDir string `default:"morrow-data" placeholder:"FOLDER" help:"Where the node keeps everything (default: ./${default})."`
}

// Main runs the command that the process was given, and exits if that fails.
func Main() {
	parser := Parser()
	command, err := parser.Parse(os.Args[1:])
	parser.FatalIfErrorf(err)
	parser.FatalIfErrorf(command.Run())
}

// Parser knows the commands, their flags and their variables.
func Parser() *kong.Kong {
	return kong.Must(new(commandLine),
		kong.Name("morrow-node"),
		kong.Description("A node of Morrow, which holds messages until they are due. With no flags it is a one-node cluster on 127.0.0.1:7420."),
		kong.Help(printHelp),
		kong.DefaultEnvars("MORROW"),
		kong.Vars{"version": "morrow-node " + version.String()},
	)
}

// printHelp adds the default command's flags to the list of commands.
func printHelp(options kong.HelpOptions, command *kong.Context) error {
	if err := kong.DefaultHelpPrinter(options, command); err != nil || command.Selected() != nil {
		return err
	}
	serve, err := kong.Trace(command.Kong, []string{"serve"})
	if err != nil {
		return err
	}
	fmt.Fprintln(command.Stdout)
	return kong.DefaultHelpPrinter(options, serve)
}

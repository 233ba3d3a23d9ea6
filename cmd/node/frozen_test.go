package main

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/morrow/morrow/integration/baseline/frozen"
	"github.com/morrow/morrow/integration/rig/testcluster"
)

func TestFrozenFlags(t *testing.T) {
	model := kong.Must(new(commandLine), kong.Name("morrow-node"), kong.DefaultEnvars("MORROW")).Model
	frozen.Check(t, "../../integration/baseline/testdata/node-flags.txt", frozen.Flags(model.Node))

	// The variables come from an option in main, so the real program must confirm them.
	binary, err := testcluster.Build()
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range model.Children {
		help, err := exec.CommandContext(t.Context(), binary, command.Name, "--help").Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, flag := range command.Flags {
			for _, variable := range flag.Envs {
				if variable != "-" && !regexp.MustCompile(`\$`+variable+`\b`).Match(help) {
					t.Errorf("a breaking change: %s --%s no longer reads $%s", command.Name, flag.Name, variable)
				}
			}
		}
	}
}

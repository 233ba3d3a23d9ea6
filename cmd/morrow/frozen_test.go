package main

import (
	"testing"

	"github.com/alecthomas/kong"

	"github.com/morrow/morrow/integration/baseline/frozen"
)

func TestFrozenFlags(t *testing.T) {
	parser := kong.Must(new(commandLine), kong.Name("morrow"))
	frozen.Check(t, "../../integration/baseline/testdata/morrow-flags.txt", frozen.Flags(parser.Model.Node))
}

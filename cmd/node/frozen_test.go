package main

import (
	"testing"

	"github.com/morrow/morrow/cmd/internal/nodecmd"
	"github.com/morrow/morrow/integration/baseline/frozen"
)

func TestFrozenFlags(t *testing.T) {
	frozen.Check(t, "../../integration/baseline/testdata/node-flags.txt", frozen.Flags(nodecmd.Parser().Model.Node))
}

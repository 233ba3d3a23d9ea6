// Package integration tests Morrow on real node processes.
package integration

import (
	"fmt"
	"os"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
	_ "github.com/morrow/morrow/internal/node" // so that a change to it voids cached results
)

func TestMain(m *testing.M) {
	// Built here, so that no test's patience is spent on the compiler.
	if _, err := testcluster.Build(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

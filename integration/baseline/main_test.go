// Package baseline holds this version to what releases have frozen: their data, routes, metrics and Go names.
package baseline

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
	_ "github.com/morrow/morrow/internal/node" // so that a change to it voids cached results
)

const root = "../.."

func TestMain(m *testing.M) {
	// Built here, so that no test's patience is spent on the compiler.
	if _, err := testcluster.Build(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// goTool runs the go command in the repository's root.
func goTool(t *testing.T, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = root, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}

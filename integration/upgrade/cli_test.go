package upgrade

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTodaysCommandLineWorksWithTheRelease(t *testing.T) {
	t.Parallel()
	c := newTrial(t, 1)
	n, dir := c.Nodes()[0], t.TempDir()
	cli := filepath.Join(dir, "morrow")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", cli, "../../cmd/morrow").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	run := func(line string, status int, want string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), cli, strings.Fields(line)...)
		cmd.Dir, cmd.Env = dir, []string{"MORROW_SERVER=" + n.Address}
		if output, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), want) {
			t.Fatalf("morrow %s gave %v, want status %d and %q in:\n%s", line, err, status, want, output)
		}
	}
	c.Start(n)
	run("schedule orders --in 1ms hello", 0, "")
	run("poll orders --wait 1m --max 1", 0, "hello")
	run("backup saved", 0, "")
	run("cluster", 0, "writes format 1.")
	run("cluster upgrade", 4, "upgrade every node first")

	c.roll(n, c.today)
	run("cluster", 0, "`morrow cluster upgrade` raises it")
	run("cluster upgrade", 0, "The cluster writes format")
}

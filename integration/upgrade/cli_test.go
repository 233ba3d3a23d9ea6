package upgrade

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// commandLine returns a function that runs a line against a node, and wants a status and a part of the output.
func (c trial) commandLine(cli string, n *testcluster.Node) func(line string, status int, want string) {
	dir := c.t.TempDir()
	return func(line string, status int, want string) {
		c.t.Helper()
		cmd := exec.CommandContext(c.t.Context(), cli, strings.Fields(line)...)
		cmd.Dir, cmd.Env = dir, []string{"MORROW_SERVER=" + n.Address}
		if output, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), want) {
			c.t.Fatalf("morrow %s gave %v, want status %d and %q in:\n%s", line, err, status, want, output)
		}
	}
}

func TestTodaysCommandLineWorksWithTheRelease(t *testing.T) {
	t.Parallel()
	c := newTrial(t, 1)
	n, cli := c.Nodes()[0], filepath.Join(t.TempDir(), "morrow")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", cli, "../../cmd/morrow").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	run := c.commandLine(cli, n)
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

// The release's command line is built on the release's Go client.
func TestTheReleasedClientWorksOnAPartitionedTopicThroughEveryNode(t *testing.T) {
	t.Parallel()
	c := newTrial(t, 4)
	cli, err := testcluster.BuildRelease("morrow")
	c.check(err)
	for _, n := range c.Nodes() {
		n.SetBinary(c.today)
	}
	c.Start(c.Nodes()...)
	c.WaitWhole()
	c.SetGroups(4, 0)
	_, err = c.Leader().GRPC().PutTopic(t.Context(), &morrowv1.PutTopicRequest{Topic: "orders", Config: &morrowv1.TopicConfig{Partitions: new(int32(4))}})
	c.check(err)
	keys := []string{"0", "1", "4", "5"} // one for each partition
	for i, n := range c.Nodes() {
		run := c.commandLine(cli, n)
		for _, key := range keys {
			run("schedule orders --in 1h --key "+key+" payload-"+key, 0, "")
		}
		run("peek orders", 0, "payload-5")
		run("reschedule orders --in 1ms --key "+keys[i], 0, "")
		run("poll orders --wait 1m --ack", 0, "payload-"+keys[i])
		for _, key := range slices.Concat(keys[:i], keys[i+1:]) {
			run("cancel orders --key "+key, 0, "cancelled")
		}
	}
	after, err := c.Leader().GRPC().GetTopic(t.Context(), &morrowv1.GetTopicRequest{Topic: "orders"})
	if c.check(err); after.Held != 0 {
		t.Fatalf("%d messages are still held", after.Held)
	}
}

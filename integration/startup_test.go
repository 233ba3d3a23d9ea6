package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// runNodeCommand runs the node's binary to its end, on free ports unless args say otherwise.
func runNodeCommand(t *testing.T, env []string, args ...string) (output string, status int) {
	t.Helper()
	binary, err := testcluster.Build()
	if err != nil {
		t.Fatal(err)
	}
	// Opening the folder makes a change in it void cached results.
	if _, err := os.ReadDir("../cmd/internal/nodecmd"); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), testcluster.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append([]string{"MORROW_LISTEN=127.0.0.1:0", "GORACE=atexit_sleep_ms=0"}, env...)
	text, _ := cmd.CombinedOutput()
	return string(text), cmd.ProcessState.ExitCode()
}

func expectOneLineRefusal(t *testing.T, env, args []string, wants ...string) {
	t.Helper()
	output, status := runNodeCommand(t, env, args...)
	if status <= 0 || strings.Count(output, "\n") != 1 {
		t.Errorf("%v: exit status %d, with:\n%s", args, status, output)
	}
	for _, want := range wants {
		if !strings.Contains(output, want) {
			t.Errorf("%v: %q is not in: %s", args, want, output)
		}
	}
}

func TestANodeThatCannotStartSaysWhyInOneLine(t *testing.T) {
	t.Parallel()
	n := testcluster.New(t, testcluster.Options{}).Leader()
	host, port, _ := net.SplitHostPort(n.Address)
	number, _ := strconv.Atoi(port)
	for i, flag := range []string{"--listen", "--raft-listen", "--actor-listen"} {
		taken := net.JoinHostPort(host, strconv.Itoa(number+i))
		expectOneLineRefusal(t, nil, []string{flag, taken}, taken, "in use")
	}
	expectOneLineRefusal(t, []string{"MORROW_DATA_DIR=" + n.Dir}, nil, n.Dir, "in use")
	expectOneLineRefusal(t, nil, []string{"--auth-file", "missing"}, "missing", "no such file")
	expectOneLineRefusal(t, nil, []string{"--memory", "lots"}, "--memory", "256MiB")
	expectOneLineRefusal(t, nil, []string{"--memory", "256"}, "--memory", "no unit")
	expectOneLineRefusal(t, nil, []string{"--memory", "1MiB"}, "--memory", "32 MiB")
	expectOneLineRefusal(t, nil, []string{"--when-removed", "rejoin"}, "needs --join")
	// Were the guard gone, the missing certificate would end the node before it listens.
	expectOneLineRefusal(t, []string{"MORROW_TLS_CERT=missing"}, []string{"--listen", "0.0.0.0:0"}, "--insecure", "--tls-cert", "--auth-file")
}

func TestTheBinaryTellsItsVersionAndFlags(t *testing.T) {
	t.Parallel()
	if output, status := runNodeCommand(t, nil, "--version"); status != 0 || !strings.HasPrefix(output, "morrow-node ") {
		t.Errorf("exit status %d, with: %s", status, output)
	}
	output, _ := runNodeCommand(t, nil, "--help")
	for flag := range strings.FieldsSeq("id data-dir listen advertise join bootstrap-expect tls-cert tls-key tls-ca auth-file insecure no-auto-create") {
		variable := "$MORROW_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
		if !strings.Contains(output, "--"+flag) || !strings.Contains(output, variable) {
			t.Errorf("--%s or %s is not in:\n%s", flag, variable, output)
		}
	}
}

func TestSIGTERMEndsLongPollsHandsOverAndLosesNothing(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			c := testcluster.New(t, testcluster.Options{Nodes: nodes})
			leader := c.Leader()
			if _, err := leader.JSON().Schedule(t.Context(), &morrowv1.ScheduleRequest{Topic: "kept", Messages: []*morrowv1.NewMessage{{Key: "k"}}}); err != nil {
				t.Fatal(err)
			}
			ended := make(chan error, 1)
			go func() {
				_, err := leader.GRPC().Poll(t.Context(), &morrowv1.PollRequest{Topic: "idle", Wait: durationpb.New(time.Minute)})
				ended <- err
			}()
			c.Eventually(func(ctx context.Context) error {
				_, err := leader.GRPC().GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: "idle"})
				return err
			})

			c.Stop(leader)
			refused, _ := errors.AsType[*connect.Error](<-ended)
			if refused == nil || refused.Code() != connect.CodeUnavailable || len(refused.Details()) != 1 {
				t.Errorf("the poll ended with %v", refused)
			}
			if strings.Contains(leader.Log(), "handing leadership over") != (nodes > 1) {
				t.Error("leadership must be handed over exactly when another node can take it")
			}
			c.Start(leader)
			c.Eventually(func(ctx context.Context) error {
				_, err := leader.GRPC().Get(ctx, &morrowv1.GetRequest{Topic: "kept", Key: "k"})
				return err
			})
		})
	}
}

func TestANodeOutlivesSIGHUP(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{})
	n := c.Leader()
	if err := syscall.Kill(n.PID(), syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	// Of two pending signals the lower comes first, so SIGTERM cannot overtake it.
	if c.Stop(n); !strings.Contains(n.Log(), "msg=stopped") {
		t.Error("the node did not live to stop in good order")
	}
}

func TestANodeCutOffFromTheRestRefusesCallsUntilItsLinksHeal(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Nodes: 3})
	follower := c.Follower()
	schedule := func(ctx context.Context) error {
		_, err := follower.GRPC().Schedule(ctx, &morrowv1.ScheduleRequest{Topic: "orders", Messages: []*morrowv1.NewMessage{{}}})
		return err
	}
	c.Eventually(schedule)
	c.Partition(follower)
	if err := schedule(t.Context()); connect.CodeOf(err) != connect.CodeUnavailable {
		t.Fatalf("got %v", err)
	}
	c.Heal()
	c.Eventually(schedule)
}

func TestOfflineCommandsCheckRestoreAndRecoverAFolder(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Nodes: 3})
	n, backup := c.Leader(), filepath.Join(t.TempDir(), "backup")
	if _, err := n.GRPC().Schedule(t.Context(), &morrowv1.ScheduleRequest{Topic: "kept", Messages: []*morrowv1.NewMessage{{Key: "k"}}}); err != nil {
		t.Fatal(err)
	}
	content, err := c.Follower().Backup(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(os.WriteFile(backup, content, 0o600), os.WriteFile(backup+".cut", content[:len(content)/2], 0o600)); err != nil {
		t.Fatal(err)
	}
	inFolder := []string{"MORROW_DATA_DIR=" + n.Dir, "MORROW_ID=" + n.ID}
	expectOneLineRefusal(t, inFolder, []string{"check"}, "in use")
	for _, node := range c.Nodes() {
		node.Kill()
	}
	serveAfter := func(args ...string) {
		t.Helper()
		for _, command := range [][]string{args, {"check"}} {
			if output, status := runNodeCommand(t, inFolder, command...); status != 0 {
				t.Fatalf("%v: exit status %d, with: %s", command, status, output)
			}
		}
		c.Start(n)
		if _, err := n.GRPC().Get(t.Context(), &morrowv1.GetRequest{Topic: "kept", Key: "k"}); err != nil {
			t.Fatalf("after %v: %v", args, err)
		}
	}

	expectOneLineRefusal(t, inFolder, []string{"recover"}, "--force")
	serveAfter("recover", "--force")

	c.Wipe(n)
	expectOneLineRefusal(t, inFolder, []string{"restore", backup + ".cut"}, "cannot restore")
	serveAfter("restore", backup)
}

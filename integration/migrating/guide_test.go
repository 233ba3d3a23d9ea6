//go:build clients

// Package migrating runs the commands of docs/migrating.md as they are typed. It needs
// redis-server, PostgreSQL, and a python3 that has boto3.
package migrating

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/morrow/morrow/client/morrowtest"
	"github.com/morrow/morrow/integration/rig/testcluster"
)

// programs has the command line.
var programs string

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-buildvcs=false", "-o", programs, "../../cmd/morrow").CombinedOutput()
})

func TestMain(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "morrow-guide-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programs)
	m.Run()
}

// reader follows the guide, in a folder of its own. Its commands get only the variables in
// env, so that they reach no server but the test's.
type reader struct {
	*testing.T
	node *morrowtest.Server
	dir  string
	env  []string
}

func newReader(t *testing.T) *reader {
	t.Parallel()
	if output, err := build(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	r := &reader{T: t, node: morrowtest.New(t), dir: t.TempDir()}
	r.env = []string{"HOME=" + r.dir, "MORROW_SERVER=" + r.node.Address, "PATH=" + strings.Join([]string{r.dir, programs, os.Getenv("PATH")}, ":")}
	return r
}

func (r *reader) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *reader) try(ctx context.Context, script, input string) error {
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stdin = r.dir, r.env, strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s\n%w\n%s", script, err, output)
	}
	return nil
}

func (r *reader) run(script, input string) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), testcluster.Patience)
	defer cancel()
	r.check(r.try(ctx, script, input))
}

// code returns all the blocks of code under a heading.
func (r *reader) code(heading string) (code string) {
	guide, err := os.ReadFile("../../docs/migrating.md")
	r.check(err)
	_, section, _ := strings.Cut(string(guide), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(section, -1) {
		code += block[1]
	}
	if code == "" {
		r.Fatal("the guide has no code under", heading)
	}
	return code
}

// held lists a topic's messages, each as its key, due time and payload.
func (r *reader) held(node *morrowtest.Server, topic string) (rows []string) {
	for m, err := range node.Client.Peek(r.Context(), topic, nil) {
		r.check(err)
		rows = append(rows, row(m.Key, m.DeliverAt, m.Properties["name"]+string(m.Payload)))
	}
	return rows
}

func row(key string, due time.Time, payload string) string {
	return fmt.Sprintf("%s %s %q", cmp.Or(key, "-"), due.UTC().Format(time.RFC3339Nano), payload)
}

func (r *reader) expect(what string, got []string, want ...string) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.Fatalf("%s:\n%s\nwant:\n%s", what, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// serve runs a server until the test ends, and waits until a command passes.
func (r *reader) serve(server *exec.Cmd, ready string) {
	log := filepath.Join(r.dir, "server.log")
	file, err := os.Create(log)
	r.check(err)
	server.Stdout, server.Stderr = file, file
	r.check(server.Start())
	r.Cleanup(func() {
		_ = server.Process.Signal(os.Interrupt)
		_ = server.Wait()
		file.Close()
	})
	ctx, cancel := context.WithTimeout(r.Context(), testcluster.Patience)
	defer cancel()
	if err := testcluster.Until(ctx, func(ctx context.Context) error { return r.try(ctx, ready, "") }); err != nil {
		text, _ := os.ReadFile(log)
		r.Fatalf("%v\n%s", err, text)
	}
}

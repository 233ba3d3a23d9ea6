//go:build clients

package sdk

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/morrow/morrow/client/morrowtest"
	"github.com/morrow/morrow/integration/rig/testcluster"
)

// installed is a folder outside the checkout, in which the packages are installed as a user would.
var installed string

// These tests need the Python of .ci/environment.yml on the path, and `npm ci && npm run check` to have run in sdk/node.
func TestMain(m *testing.M) {
	installed = must(os.MkdirTemp("", "morrow-packages"))
	defer os.RemoveAll(installed)
	sdk := must(filepath.Abs("../../sdk"))
	var all sync.WaitGroup
	all.Go(func() { must(testcluster.Build()) })
	all.Go(func() {
		shell(`python -m pip wheel --quiet --no-index --no-deps --no-build-isolation "$1/python"
			python -m venv --system-site-packages --without-pip venv
			venv/bin/python -m pip install --quiet --no-index morrow_client-*.whl
			cp "$1/python/tests/driver.py" .`, sdk)
	})
	all.Go(func() {
		// Only the driver has OpenTelemetry, so that the example shows that the package does without.
		shell(`npm pack --ignore-scripts "$1/node"
			for folder in plain traced; do
				mkdir $folder
				echo '{"type":"module"}' >$folder/package.json
			done
			npm install --prefix plain --prefer-offline --no-audit --no-fund ./morrow-client-*.tgz
			cp -R plain/node_modules "$1/node/build/driver.js" traced
			ln -s "$1/node/node_modules/@opentelemetry" traced/node_modules`, sdk)
	})
	all.Wait()
	drivers["python"] = process("venv/bin/python", "driver.py", "blocking")
	drivers["python-asyncio"] = process("venv/bin/python", "driver.py", "asyncio")
	drivers["node"] = process("node", "traced/driver.js")
	m.Run()
}

func shell(script, argument string) {
	cmd := exec.Command("sh", "-ec", script, "sh", argument)
	cmd.Dir = installed
	if out, err := cmd.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%s\n%v\n%s", script, err, out))
	}
}

// process is a driver that takes a line of JSON for each operation, and answers with one.
func process(command ...string) func(*testing.T) driver {
	return func(t *testing.T) driver {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Stderr = installed, t.Output()
		in, out := json.NewEncoder(must(cmd.StdinPipe())), json.NewDecoder(bufio.NewReader(must(cmd.StdoutPipe())))
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
		return func(ctx context.Context, operation string, with object) (result any, err error) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
			if err = in.Encode(object{"do": operation, "with": with}); err == nil {
				err = out.Decode(&result)
			}
			return result, err
		}
	}
}

func TestEachExampleOfAReadmeRuns(t *testing.T) {
	t.Parallel()
	for _, p := range []struct{ folder, language, interpreter, file string }{
		{"python", "python", "venv/bin/python", "example.py"},
		{"node", "js", "node", "plain/example.js"},
	} {
		readme := string(must(os.ReadFile(filepath.Join("../../sdk", p.folder, "README.md"))))
		examples := regexp.MustCompile("(?s)```"+p.language+"\n(.*?)```").FindAllStringSubmatch(readme, -1)
		if len(examples) == 0 {
			t.Fatal("there is no example for", p.folder)
		}
		for _, example := range examples {
			before, after, found := strings.Cut(example[1], "localhost:7420")
			if !found {
				t.Fatal("this example names no node:", example[1])
			}
			server := morrowtest.New(t)
			if err := os.WriteFile(filepath.Join(installed, p.file), []byte(before+server.Address+after), 0o600); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), testcluster.Patience)
			defer cancel()
			cmd := exec.CommandContext(ctx, p.interpreter, p.file)
			cmd.Dir = installed
			if out, err := cmd.CombinedOutput(); err != nil || string(out) != "scheduled\ndue: order-17 {\"order\":17}\n" {
				t.Fatalf("%s\n%v\n%s", example[1], err, out)
			}
			for m, err := range server.Client.Peek(ctx, "orders", nil) {
				t.Fatal("a message was not acked:", m, err)
			}
		}
	}
}

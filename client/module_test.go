package client_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const module = "github.com/morrow/morrow"

func goTool(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

func TestTheClientCompilesNothingOfTheServer(t *testing.T) {
	t.Parallel()
	allowed := []string{module + "/client", module + "/proto/morrow/v1", "connectrpc.com/connect", "google.golang.org/protobuf/", "github.com/planetscale/vtprotobuf/", "golang.org/x/sync/"}
packages:
	for name := range strings.FieldsSeq(goTool(t, ".", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".")) {
		for _, prefix := range allowed {
			if strings.HasPrefix(name, prefix) {
				continue packages
			}
		}
		t.Error("the client imports", name)
	}
}

func TestASeparateModuleRunsAWorker(t *testing.T) {
	t.Parallel()
	root, dir := must(filepath.Abs("..")), t.TempDir()
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(root, name))) }
	// With the project's own requirements, all that it needs is in the module cache.
	for name, content := range map[string][]byte{
		"go.mod":  bytes.Replace(read("go.mod"), []byte("module "+module), []byte("module example.com/shop"), 1),
		"go.sum":  read("go.sum"),
		"main.go": read("examples/go/main.go"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	goTool(t, dir, "mod", "edit", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)
	if out := goTool(t, dir, "run", ".", server.Address); out != "scheduled order-17\ndue: {\"order\":17}\n" {
		t.Fatal(out)
	}
}

// Package scripttest runs tests that are written as scripts of commands and their output.
package scripttest

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the output in testdata/*.txt")

// rewritten has -update write a script once, so that a test which runs it in several ways still compares them.
var rewritten sync.Map

// Printer adds a line to a command's output.
type Printer func(format string, args ...any)

// Run runs testdata/*.txt, each with an interpreter of its own. A line that begins with
// "> " is a command, and the indented lines after it are its output. All else is comment.
func Run(t *testing.T, start func(*testing.T, Printer) (run func(verb string, args []string))) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			var out strings.Builder
			run := start(t, func(format string, args ...any) { fmt.Fprintf(&out, "  "+format+"\n", args...) })
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, "  ") {
					out.WriteString(line)
				}
				if words, ok := strings.CutPrefix(line, "> "); ok {
					run(strings.Fields(words)[0], strings.Fields(words)[1:])
				}
			}
			_, again := rewritten.LoadOrStore(file, true)
			if got := out.String(); *update && !again {
				if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != string(want) {
				t.Errorf("the output differs; run with -update and read the diff. It is now:\n%s", got)
			}
		})
	}
}

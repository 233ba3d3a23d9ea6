// Package frozen holds what programs rely on to stored lists, which only grow.
package frozen

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

const recordCommand = "go test ./integration/baseline ./cmd/morrow ./cmd/node -run Frozen -record"

var record = flag.Bool("record", false, "add what is new to the stored lists")

// Check compares facts with the lines of a file. A line that is no longer a fact always
// fails the test. So does a new fact, unless -record is given, which adds it.
func Check(t testing.TB, path string, facts []string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	stored := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
	if gone := without(stored, facts); len(gone) > 0 {
		t.Errorf("a breaking change: these lines of %s no longer hold:\n%s", path, strings.Join(gone, "\n"))
	}
	added := without(facts, stored)
	switch {
	case len(added) == 0:
	case *record:
		lines := slices.Sorted(slices.Values(append(stored, added...)))
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("%s lacks these lines. If they are to hold for good, run `%s`:\n%s", path, recordCommand, strings.Join(added, "\n"))
	}
}

// without returns the lines that are not among others, sorted and each once.
func without(lines, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lines))), func(line string) bool {
		_, found := slices.BinarySearch(others, line)
		return found
	})
}

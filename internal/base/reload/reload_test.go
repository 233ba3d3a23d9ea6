package reload_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/morrow/morrow/internal/base/reload"
)

func TestAGoodEditTakesEffectAndABadOneIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "number")
		write := func(text string) {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write("1")
		var log strings.Builder
		value, err := reload.Load(slog.New(slog.NewTextHandler(&log, nil)), func(contents [][]byte) (*int, error) {
			n, err := strconv.Atoi(string(contents[0]))
			return &n, err
		}, path)
		if err != nil {
			t.Fatal(err)
		}
		expect := func(want, complaints int) {
			t.Helper()
			time.Sleep(reload.Interval)
			if got := *value.Get(); got != want || strings.Count(log.String(), "level=ERROR") != complaints {
				t.Fatalf("got %d, want %d and %d complaints in:\n%s", got, want, complaints, &log)
			}
		}
		write("2")
		expect(2, 0)
		write("two")
		expect(2, 1)
		expect(2, 1)
		os.Remove(path)
		expect(2, 2)
		write("3")
		expect(3, 2)
	})
}

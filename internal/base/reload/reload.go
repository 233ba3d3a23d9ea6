// Package reload keeps a value that is parsed from small files in step with them.
package reload

import (
	"bytes"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Interval is how long an edit can go unnoticed.
const Interval = time.Second

// Value is the latest good result of parsing its files. It looks at them when it
// is used, so it has no goroutine to stop. It compares their content, which works
// whether a file is edited, renamed over or swapped behind a link.
type Value[T any] struct {
	paths []string
	parse func(contents [][]byte) (*T, error)
	log   *slog.Logger
	born  time.Time

	current   atomic.Pointer[T]
	nextCheck atomic.Int64 // since born

	mu        sync.Mutex
	contents  [][]byte // behind current
	complaint string   // the last one logged
}

// Load parses the files, whose contents reach parse in the order of their paths.
func Load[T any](log *slog.Logger, parse func(contents [][]byte) (*T, error), paths ...string) (*Value[T], error) {
	v := &Value[T]{paths: paths, parse: parse, log: log, born: time.Now()}
	v.nextCheck.Store(int64(Interval))
	if _, err := v.read(); err != nil {
		return nil, err
	}
	return v, nil
}

// Get returns the value, which must not be modified.
func (v *Value[T]) Get() *T {
	if now := time.Since(v.born); int64(now) >= v.nextCheck.Load() {
		v.check(now)
	}
	return v.current.Load()
}

func (v *Value[T]) check(now time.Duration) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if int64(now) < v.nextCheck.Load() {
		return
	}
	defer v.nextCheck.Store(int64(now + Interval))

	changed, err := v.read()
	switch {
	case err == nil:
		v.complaint = ""
		if changed {
			v.log.Info("reloaded", "files", v.paths)
		}
	case err.Error() != v.complaint:
		v.complaint = err.Error()
		v.log.Error("cannot reload, so the earlier content stays in force", "files", v.paths, "error", err)
	}
}

func (v *Value[T]) read() (changed bool, err error) {
	contents := make([][]byte, len(v.paths))
	for i, path := range v.paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return false, err
		}
	}
	if slices.EqualFunc(contents, v.contents, bytes.Equal) {
		return false, nil
	}
	value, err := v.parse(contents)
	if err != nil {
		return false, err
	}
	v.contents = contents
	v.current.Store(value)
	return true, nil
}

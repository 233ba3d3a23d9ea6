// Package faults lets a test disturb a node's clock, disk, links and state from outside
// its process, through a control file. Only a node that is built with the tag
// `faults` has it.
package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Variable is the environment variable that names the control file.
const Variable = "MORROW_FAULTS_FILE"

const pollInterval = 10 * time.Millisecond

// Faults is the content of a control file. The zero value disturbs nothing.
type Faults struct {
	// ClockOffset is added to the wall clock.
	ClockOffset time.Duration
	// FreeDiskBytes, if not 0, is reported in place of the real free space.
	FreeDiskBytes int64
	// Links are the connections that the node makes, by the address that it dials.
	Links map[string]Link
	// Misfile is the full name of a topic whose commands the node applies to another, so
	// that its state diverges. A node that starts with it set ignores it, and can be repaired.
	Misfile string
}

// Link is the state of the connections to one address.
type Link struct {
	// Cut lets nothing pass either way, and reports no error, as a dead network does.
	Cut bool
	// Delay holds up each write.
	Delay time.Duration
}

// Write replaces a control file.
func Write(path string, f Faults) error {
	content, err := json.Marshal(f)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o600)
}

// InForce reports whether a node has acted on the present content of a control file.
func InForce(path string) bool {
	want, _ := os.ReadFile(path)
	got, err := os.ReadFile(receiptPath(path))
	return err == nil && bytes.Equal(got, want)
}

func receiptPath(path string) string { return path + ".applied" }

// Injector is the node's side of a control file.
type Injector struct {
	path    string
	content []byte
	current atomic.Pointer[Faults]
	atStart *Faults
}

// Follow reads a control file now, and follows it until ctx ends. It panics if the
// file turns bad, so that no test passes for want of its fault.
func Follow(ctx context.Context, path string) (*Injector, error) {
	in := &Injector{path: path}
	if err := in.read(); err != nil {
		return nil, err
	}
	in.atStart = in.current.Load()
	go func() {
		ticker := time.NewTicker(pollInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if err := in.read(); err != nil && ctx.Err() == nil {
				panic(err)
			}
		}
	}()
	return in, nil
}

func (in *Injector) read() error {
	content, err := os.ReadFile(in.path)
	if err != nil || in.content != nil && bytes.Equal(content, in.content) {
		return err
	}
	var f Faults
	if err := json.Unmarshal(content, &f); err != nil {
		return fmt.Errorf("%s: %w", in.path, err)
	}
	in.content = content
	in.current.Store(&f)
	return os.WriteFile(receiptPath(in.path), content, 0o600)
}

// Now is the node's wall clock. It has no monotonic reading, which would move with the offset.
func (in *Injector) Now() time.Time {
	return time.Now().Round(0).Add(in.current.Load().ClockOffset)
}

// FreeDisk returns what to report for the real free space.
func (in *Injector) FreeDisk(measured int64) int64 {
	if fake := in.current.Load().FreeDiskBytes; fake != 0 {
		return fake
	}
	return measured
}

// AlterEntry carries out Misfile.
func (in *Injector) AlterEntry(entry *logv1.Entry) {
	if topic := in.current.Load().Misfile; topic != "" && topic != in.atStart.Misfile {
		for _, c := range entry.Commands {
			if c.Topic == topic {
				c.Topic += "-misfiled"
			}
		}
	}
}

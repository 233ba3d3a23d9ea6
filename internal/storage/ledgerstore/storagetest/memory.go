// Package storagetest is a ledgerstore.Storage for tests: in memory, able to
// fail at any step, and aware of what a crash would leave.
package storagetest

import (
	"bytes"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/morrow/morrow/internal/storage/ledgerstore"
)

// Step is a call that can fail.
type Step string

// The steps.
const (
	Create     Step = "create"
	Write      Step = "write"
	SyncFile   Step = "sync file"
	Rename     Step = "rename"
	SyncFolder Step = "sync folder"
	Delete     Step = "delete"
	Open       Step = "open"
	Read       Step = "read"
)

// Loss is what a crash takes of all that was not synced.
type Loss struct{ Names, Content bool }

// Memory is safe for concurrent use.
type Memory struct {
	mu             sync.Mutex
	names, durable map[string]*inode
	before         func(step Step, name string) error
	open           int
}

// An inode's slices are replaced or appended to, never changed.
type inode struct{ content, synced []byte }

// New returns an empty folder.
func New() *Memory { return &Memory{names: map[string]*inode{}} }

// Before sets a hook that is called ahead of each step, with no lock held. It
// may block. Its error fails the step, and a failed write still stores half.
func (m *Memory) Before(hook func(step Step, name string) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.before = hook
}

// do calls change under the lock, unless the hook fails the step.
func (m *Memory) do(step Step, name string, change func() error) error {
	m.mu.Lock()
	hook := m.before
	m.mu.Unlock()
	if hook != nil {
		if err := hook(step, name); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return change()
}

// AfterCrash returns the folder as a crash at this moment would leave it.
func (m *Memory) AfterCrash(loss Loss) *Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	after, names := New(), m.names
	if loss.Names {
		names = m.durable
	}
	for name, n := range names {
		content := slices.Clip(n.content)
		if loss.Content {
			content = slices.Clip(n.synced)
		}
		after.names[name] = &inode{content, content}
	}
	after.durable = maps.Clone(after.names)
	return after
}

// Names lists the files in order.
func (m *Memory) Names() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.names))
}

// Content returns a copy of a file, or nil.
func (m *Memory) Content(name string) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := m.names[name]; n != nil {
		return bytes.Clone(n.content)
	}
	return nil
}

// Overwrite changes a file in place, as a bad disk would.
func (m *Memory) Overwrite(name string, content []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*m.names[name] = inode{content, content}
}

// OpenFiles counts those not yet closed.
func (m *Memory) OpenFiles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open
}

// List implements ledgerstore.Storage.
func (m *Memory) List() (map[string]int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sizes := map[string]int64{}
	for name, n := range m.names {
		sizes[name] = int64(len(n.content))
	}
	return sizes, nil
}

// Create implements ledgerstore.Storage.
func (m *Memory) Create(name string) (ledgerstore.Writer, error) {
	f := &file{m, name, &inode{}}
	return f, m.do(Create, name, func() error {
		m.names[name] = f.inode
		m.open++
		return nil
	})
}

// Open implements ledgerstore.Storage.
func (m *Memory) Open(name string) (ledgerstore.File, error) {
	f := &file{folder: m, name: name}
	return f, m.do(Open, name, func() error {
		if f.inode = m.names[name]; f.inode == nil {
			return fs.ErrNotExist
		}
		m.open++
		return nil
	})
}

// Rename implements ledgerstore.Storage.
func (m *Memory) Rename(from, to string) error {
	return m.do(Rename, to, func() error {
		if m.names[from] == nil {
			return fs.ErrNotExist
		}
		m.names[to] = m.names[from]
		delete(m.names, from)
		return nil
	})
}

// Delete implements ledgerstore.Storage.
func (m *Memory) Delete(name string) error {
	return m.do(Delete, name, func() error {
		delete(m.names, name)
		return nil
	})
}

// Sync implements ledgerstore.Storage.
func (m *Memory) Sync() error {
	return m.do(SyncFolder, "", func() error {
		m.durable = maps.Clone(m.names)
		return nil
	})
}

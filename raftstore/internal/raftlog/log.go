// Package raftlog keeps Raft's log and votes in raft-boltdb, and adds what that
// lacks: checksums, a cache bounded in bytes, and trimming by bytes, in steps.
package raftlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/morrow/morrow/internal/host/datadir"
)

const (
	// entryOverhead is charged to each entry, so that bounds in bytes hold for empty ones too.
	entryOverhead = 256
	cacheBytes    = 16 << 20
)

// Base is the last entry that the snapshot covers. It is zero if there is none.
type Base struct{ Index, Term uint64 }

// Log is a raft.LogStore and a raft.StableStore. It is safe for concurrent use.
type Log struct {
	bolt file
	path string

	voteTerm atomic.Uint64 // of the vote that is being cast

	writing sync.Mutex // held to change the entries in the file

	mu     sync.Mutex
	fail   func(error)
	share  func(bytes int64) int64
	base   Base
	first  uint64      // the index of the first entry held
	totals []int64     // totals[i] is the running total of bytes before entry first+i; one longer than the log
	cache  []*raft.Log // the last entries

	unsynced   int       // so many of the last entries are in the cache alone
	unwritable error     // why they will stay so
	flushed    sync.Cond // on mu
}

// Open checks every entry that is still needed, and drops what the snapshot has made useless.
func Open(path string, base Base) (*Log, error) {
	l := &Log{path: path, base: base, totals: []int64{0}, share: func(all int64) int64 { return all }}
	l.flushed.L = &l.mu
	err := create(path)
	if err != nil {
		return nil, fmt.Errorf("cannot make the log %s: %w", path, err)
	}
	if l.first, l.totals, err = scan(path, base, nil); err != nil {
		return nil, err
	}
	err = guard(func() (err error) {
		if l.bolt, err = openFile(path, false); err != nil {
			return err
		}
		first, err := l.bolt.FirstIndex()
		if err == nil && first != 0 && first < l.first {
			err = l.bolt.DeleteRange(first, l.first-1)
		}
		if err != nil {
			_ = l.bolt.Close()
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the log %s: %w", path, err)
	}
	return l, nil
}

// create makes an empty log, whole or not at all, unless there is one.
func create(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	temp := path + ".tmp"
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	bolt, err := openFile(temp, false)
	if err != nil {
		return err
	}
	if err := errors.Join(bolt.Close(), os.Rename(temp, path)); err != nil {
		return err
	}
	return datadir.SyncFolder(filepath.Dir(path))
}

// Close must follow Raft's shutdown.
func (l *Log) Close() error { return errors.Join(l.flush(), l.bolt.Close()) }

// ShareCache has the log keep only a part of the cache that it would have alone.
func (l *Log) ShareCache(share func(bytes int64) int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.share = share
}

// OnFailure makes errors of the file fatal. Raft would panic on some of them, and
// on others go on answering heartbeats with a log that it cannot write. From now
// on fail is told of them, and a call on which Raft would panic ends its goroutine.
func (l *Log) OnFailure(fail func(error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fail = fail
}

// attempt runs an operation on the file, and reports whether it failed fatally.
func (l *Log) attempt(verb string, op func() error) (fatal bool, err error) {
	err = guard(op)
	if err == nil || errors.Is(err, raft.ErrLogNotFound) || errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return false, err
	}
	err = fmt.Errorf("cannot %s the log %s: %w", verb, l.path, err)
	l.mu.Lock()
	fail := l.fail
	l.mu.Unlock()
	if fail != nil {
		fail(err)
	}
	return fail != nil, err
}

func (l *Log) try(verb string, op func() error) error {
	_, err := l.attempt(verb, op)
	return err
}

func (l *Log) must(verb string, op func() error) error {
	fatal, err := l.attempt(verb, op)
	if fatal {
		runtime.Goexit()
	}
	return err
}

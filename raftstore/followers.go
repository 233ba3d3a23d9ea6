package raftstore

import (
	"io"
	"maps"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// followers is how far the other nodes have got with what this one sent as their leader. Raft keeps that to itself.
type followers struct {
	mu       sync.Mutex
	progress map[raft.ServerID]progress
	taken    map[raft.ServerID]int64 // bytes of entries and ledgers, since collect
}

// progress is what a follower last confirmed.
type progress struct {
	term, index, commit uint64
	at                  time.Time
	transferring        bool // it is getting the snapshot at index
}

func (f *followers) get(id raft.ServerID) progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.progress[id]
}

func (f *followers) note(id raft.ServerID, p progress) {
	p.at = time.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.progress[id] = p
}

// renew takes what a follower last confirmed to hold still.
func (f *followers) renew(id raft.ServerID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p, known := f.progress[id]; known {
		p.at = time.Now()
		f.progress[id] = p
	}
}

// hasConfirmed tells whether a follower has lately said that it holds that term's log up to index.
func (f *followers) hasConfirmed(id raft.ServerID, term, index uint64) bool {
	p := f.get(id)
	return p.term == term && p.index >= index
}

// needed returns the lowest index after which a follower still needs the log.
// It forgets those that have confirmed nothing for longer than patience.
func (f *followers) needed(patience time.Duration) (index uint64, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, p := range f.progress {
		if !p.transferring && time.Since(p.at) > patience {
			delete(f.progress, id)
			delete(f.taken, id)
		} else if !ok || p.index < index {
			index, ok = p.index, true
		}
	}
	return index, ok
}

func (f *followers) count(id raft.ServerID, bytes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, known := f.progress[id]; known {
		f.taken[id] += int64(bytes)
	}
}

// collect returns the bytes that each follower has taken since the last call.
func (f *followers) collect() map[raft.ServerID]int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	taken := maps.Clone(f.taken)
	clear(f.taken)
	return taken
}

// countingWriter counts what is written to a follower as taken.
type countingWriter struct {
	io.Writer
	followers *followers
	id        raft.ServerID
}

func (w countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.followers.count(w.id, n)
	return n, err
}

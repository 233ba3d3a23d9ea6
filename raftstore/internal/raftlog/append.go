package raftlog

import (
	"fmt"
	"math"
	"slices"

	"github.com/hashicorp/raft"
)

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore. The entries, and all before them, are synced when it returns.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	if err := l.add(entries); err != nil {
		return err
	}
	return l.flush()
}

// StoreInBackground returns while the entries are still being synced, though they can be read at
// once. Nothing may rest on them before WaitSynced. Every other write waits for them.
func (l *Log) StoreInBackground(entries []*raft.Log) error {
	err := l.add(entries)
	if err == nil {
		go func() { _ = l.flush() }() // WaitSynced gives the error
	}
	return err
}

// Synced is an index up to which every entry that has been stored is synced.
func (l *Log) Synced() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.synced()
}

func (l *Log) synced() uint64 {
	if l.unsynced == 0 {
		return math.MaxUint64
	}
	return l.next() - uint64(l.unsynced) - 1
}

// WaitSynced waits until an entry that has been stored is synced, or never will be.
func (l *Log) WaitSynced(index uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for index > l.synced() {
		if l.unwritable != nil {
			return l.unwritable
		}
		l.flushed.Wait()
	}
	return nil
}

func (l *Log) add(entries []*raft.Log) error {
	if _, last := l.bounds(); last != 0 && entries[0].Index != last+1 {
		return l.try("write", func() error { return fmt.Errorf("entry %d does not follow entry %d", entries[0].Index, last) })
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.totals) == 1 {
		l.first = entries[0].Index
	}
	for _, entry := range entries {
		l.totals, l.cache = append(l.totals, l.totals[len(l.totals)-1]+size(entry)), append(l.cache, new(*entry))
	}
	l.unsynced += len(entries)
	return nil
}

func (l *Log) flush() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.writeUnsynced()
}

// writeUnsynced takes one transaction for all of them. The caller holds writing.
func (l *Log) writeUnsynced() error {
	l.mu.Lock()
	entries, err := slices.Clone(l.cache[len(l.cache)-l.unsynced:]), l.unwritable
	l.mu.Unlock()
	if err != nil || len(entries) == 0 {
		return err
	}
	for i, entry := range entries {
		entries[i] = seal(entry)
	}
	err = l.try("write", func() error { return l.bolt.StoreLogs(entries) })

	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.flushed.Broadcast()
	if l.unwritable = err; err != nil {
		return err
	}
	l.unsynced -= len(entries)
	for len(l.cache) > max(1, l.unsynced) && l.before(l.next())-l.before(l.cache[0].Index) > l.share(cacheBytes) {
		l.cache[0], l.cache = nil, l.cache[1:]
	}
	return nil
}

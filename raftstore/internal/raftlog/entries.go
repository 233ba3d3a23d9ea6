package raftlog

import (
	"slices"

	"github.com/hashicorp/raft"
)

// A large DeleteRange would block appends for half a second.
const trimStepBytes = 2 << 20

func size(entry *raft.Log) int64 { return int64(len(entry.Data)) + entryOverhead }

// next is the index after the last entry held. The caller holds mu.
func (l *Log) next() uint64 { return l.first + uint64(len(l.totals)) - 1 }

// before is the running total of bytes before an index. The caller holds mu.
func (l *Log) before(index uint64) int64 {
	return l.totals[min(max(index, l.first), l.next())-l.first]
}

func (l *Log) bounds() (first, last uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.totals) == 1 {
		return 0, 0
	}
	return l.first, l.next() - 1
}

// FirstIndex implements raft.LogStore.
func (l *Log) FirstIndex() (uint64, error) {
	first, _ := l.bounds()
	return first, nil
}

// LastIndex implements raft.LogStore.
func (l *Log) LastIndex() (uint64, error) {
	_, last := l.bounds()
	return last, nil
}

// Bytes is the size of the entries held that lie after one index, up to and including another.
func (l *Log) Bytes(after, through uint64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(0, l.before(min(through, l.next())+1)-l.before(after+1))
}

// Base returns the last entry that the snapshot covers.
func (l *Log) Base() Base {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.base
}

// GetLog implements raft.LogStore.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	l.mu.Lock()
	base, first, next := l.base, l.first, l.next()
	if index < next && next-index <= uint64(len(l.cache)) {
		*entry = *l.cache[uint64(len(l.cache))-(next-index)]
		l.mu.Unlock()
		return nil
	}
	l.mu.Unlock()
	if first <= index && index < next {
		return l.must("read", func() error { return read(l.bolt, index, entry) })
	}
	if index == base.Index && index > 0 {
		// A follower that holds entries past its snapshot looks in the log for the
		// term of the snapshot's last entry. Without it, it would reject its leader
		// for ever. This stand-in is never replicated: the entry before it is gone.
		*entry = raft.Log{Index: index, Term: base.Term, Type: raft.LogNoop}
		return nil
	}
	return raft.ErrLogNotFound
}

// DeleteRange implements raft.LogStore. The range must reach one end of the log.
func (l *Log) DeleteRange(from, through uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.writeUnsynced(); err != nil {
		return err
	}
	first, last := l.bounds()
	from, through = max(from, first), min(through, last)
	if last == 0 || from > through {
		return nil
	}
	if err := l.try("trim", func() error { return l.bolt.DeleteRange(from, through) }); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if from == first {
		l.totals, l.first = l.totals[through+1-first:], through+1
	} else {
		l.totals = l.totals[:from-first+1]
	}
	l.cache = slices.DeleteFunc(l.cache, func(entry *raft.Log) bool { return from <= entry.Index && entry.Index <= through })
	return nil
}

// Rebase follows a new snapshot. If it came from the leader and the log does
// not lead up to it, the entries that it covers go at once.
func (l *Log) Rebase(base Base) error {
	var entry raft.Log
	leadsUp := l.GetLog(base.Index, &entry) == nil && entry.Term == base.Term
	l.mu.Lock()
	l.base = base
	l.mu.Unlock()
	if leadsUp {
		return nil
	}
	return l.DeleteRange(0, base.Index)
}

// Trim deletes one step of the oldest entries, and tells whether it found any.
// It spares those after the snapshot, and the last keep bytes before them.
func (l *Log) Trim(keep int64) (bool, error) {
	l.mu.Lock()
	first := l.first
	limit := min(l.before(l.base.Index+1)-keep, l.totals[0]+trimStepBytes)
	count, exact := slices.BinarySearch(l.totals, limit)
	if !exact {
		count--
	}
	if count == 0 && len(l.totals) > 1 && l.totals[1] <= l.before(l.base.Index+1)-keep {
		count = 1 // larger than a step
	}
	l.mu.Unlock()
	if count <= 0 {
		return false, nil
	}
	return true, l.DeleteRange(first, first+uint64(count)-1)
}

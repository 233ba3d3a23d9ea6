package raftlog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// filled has entries 1 to count, of term 1, each of that many bytes with its overhead.
func filled(t *testing.T, count uint64, size int) *Log {
	l, err := Open(filepath.Join(t.TempDir(), "raft.db"), Base{})
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	var entries []*raft.Log
	for i := range count {
		entries = append(entries, &raft.Log{Index: i + 1, Term: 1, Data: bytes.Repeat([]byte{'a' + byte(i)}, size-entryOverhead)})
	}
	must(t, l.StoreLogs(entries))
	return l
}

func reopen(t *testing.T, l *Log, base Base) (*Log, error) {
	must(t, l.Close())
	l, err := Open(l.path, base)
	if err == nil {
		t.Cleanup(func() { _ = l.Close() })
	}
	return l, err
}

func expectBounds(t *testing.T, l *Log, first, last uint64) {
	t.Helper()
	diskFirst, _ := l.bolt.FirstIndex()
	diskLast, _ := l.bolt.LastIndex()
	if f, e := l.bounds(); f != first || e != last || diskFirst != first || diskLast != last {
		t.Fatalf("the log holds %d to %d, and its file %d to %d; want %d to %d", f, e, diskFirst, diskLast, first, last)
	}
}

func TestTheCacheAndTheTrimGoByBytes(t *testing.T) {
	l := filled(t, 20, 1<<20)
	if len(l.cache) != cacheBytes>>20 {
		t.Errorf("the cache holds %d entries of 1 MiB", len(l.cache))
	}
	must(t, l.Rebase(Base{10, 1}))
	for _, first := range []uint64{3, 5, 7, 8} {
		if trimmed, err := l.Trim(3 << 20); !trimmed || err != nil {
			t.Fatalf("got %v, %v", trimmed, err)
		}
		expectBounds(t, l, first, 20)
	}
	if trimmed, _ := l.Trim(3 << 20); trimmed || l.Bytes(10, 15) != 5<<20 {
		t.Errorf("trimmed the trail, or counted %d bytes for five entries", l.Bytes(10, 15))
	}
}

func TestAnEntryLargerThanAStepIsTrimmedToo(t *testing.T) {
	l := filled(t, 2, trimStepBytes+1)
	must(t, l.Rebase(Base{1, 1}))
	for range 2 {
		_, err := l.Trim(0)
		must(t, err)
		expectBounds(t, l, 2, 2)
	}
}

func TestEntriesThatReplaceOthersReplaceThemInTheCache(t *testing.T) {
	l := filled(t, 5, 300)
	must(t, l.DeleteRange(4, 5))
	must(t, l.StoreLog(&raft.Log{Index: 4, Term: 2}))
	var entry raft.Log
	if must(t, l.GetLog(4, &entry)); entry.Term != 2 || !errors.Is(l.GetLog(5, &entry), raft.ErrLogNotFound) {
		t.Errorf("an entry outlived its deletion: %+v", entry)
	}
}

func TestALogThatDoesNotLeadUpToTheSnapshotIsDroppedEvenAfterACrash(t *testing.T) {
	for _, crash := range []bool{false, true} {
		for _, test := range []struct {
			base        Base
			first, last uint64
		}{{Base{3, 1}, 1, 5}, {Base{3, 2}, 4, 5}, {Base{9, 2}, 0, 0}} {
			l := filled(t, 5, 300)
			var err error
			if crash {
				l, err = reopen(t, l, test.base)
			} else {
				err = l.Rebase(test.base)
			}
			must(t, err)
			expectBounds(t, l, test.first, test.last)
			var entry raft.Log
			if must(t, l.GetLog(test.base.Index, &entry)); entry.Term != test.base.Term {
				t.Errorf("the snapshot's last entry has term %d, want %d", entry.Term, test.base.Term)
			}
			must(t, l.StoreLog(&raft.Log{Index: max(5, test.base.Index) + 1, Term: 2}))
		}
	}
}

func TestDamageMattersOnlyAfterTheSnapshot(t *testing.T) {
	l := filled(t, 5, 300)
	content, err := os.ReadFile(l.path)
	must(t, err)
	must(t, os.WriteFile(l.path, bytes.ReplaceAll(content, []byte("cccc"), []byte("cccd")), 0o600))
	if _, err := reopen(t, l, Base{2, 1}); err == nil {
		t.Fatal("a log with a damaged entry was opened")
	}
	l, err = reopen(t, l, Base{3, 1})
	must(t, err)
	expectBounds(t, l, 4, 5)
}

func TestNoZeroedPageMakesOpenPanic(t *testing.T) {
	l := filled(t, 12, 2000)
	must(t, l.Close())
	sound, err := os.ReadFile(l.path)
	must(t, err)
	refused := 0
	for at, page := 0, os.Getpagesize(); at < len(sound); at += page {
		content := bytes.Clone(sound)
		clear(content[at : at+page])
		must(t, os.WriteFile(l.path, content, 0o600))
		if opened, err := Open(l.path, Base{11, 1}); err != nil {
			refused++
		} else {
			must(t, opened.Close())
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestAVoteThatCannotBeWrittenEndsItsCallerWithoutAPanic(t *testing.T) {
	l := filled(t, 1, 300)
	var failure error
	l.OnFailure(func(err error) { failure = err })
	must(t, l.Close())
	returned, done := false, make(chan struct{})
	go func() {
		defer close(done)
		_ = l.SetUint64([]byte("CurrentTerm"), 2)
		returned = true
	}()
	if <-done; returned || failure == nil {
		t.Errorf("the call returned: %v; the failure is %v", returned, failure)
	}
}

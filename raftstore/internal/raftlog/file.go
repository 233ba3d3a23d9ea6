package raftlog

import (
	"reflect"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// bbolt splits a leaf only once it has five keys, and an append writes the whole
// last leaf again. Large entries would each be written four or five times. So entry
// i is kept under the key i*keysPerEntry, and a large append ends with empty
// spacers under the next keys. Those become the last leaf, and each entry is written once.
const (
	keysPerEntry = 8
	spacers      = 4
	spacerBytes  = 1 << 10 // smaller appends share a page anyway
)

// file is raft-boltdb, addressed by the indexes of entries.
type file struct{ *raftboltdb.BoltStore }

func openFile(path string, readOnly bool) (file, error) {
	store, err := raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{
			ReadOnly: readOnly,
			// Without a timeout, a file that is in use blocks for ever.
			Timeout: time.Second,
			// Otherwise each append after a trim rewrites the whole list of free pages.
			NoFreelistSync: true,
			FreelistType:   bbolt.FreelistMapType,
		},
	})
	return file{store}, err
}

// db is the store's own handle. raft-boltdb neither exports it nor sets two keys at once.
func (f file) db() *bbolt.DB {
	return (*bbolt.DB)(reflect.ValueOf(f.BoltStore).Elem().FieldByName("conn").UnsafePointer())
}

// checkPages fails, or panics in its caller's goroutine, on a damaged page. Opened for
// writing, bbolt walks the same pages in a goroutine whose panic no one can catch.
func checkPages(path string) error {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(_ []byte, b *bbolt.Bucket) error {
			b.Stats()
			return b.ForEach(func(_, _ []byte) error { return nil })
		})
	})
}

func (f file) FirstIndex() (uint64, error) {
	key, err := f.BoltStore.FirstIndex()
	return key / keysPerEntry, err
}

func (f file) LastIndex() (uint64, error) {
	key, err := f.BoltStore.LastIndex()
	return key / keysPerEntry, err
}

func (f file) GetLog(index uint64, entry *raft.Log) error {
	err := f.BoltStore.GetLog(index*keysPerEntry, entry)
	entry.Index /= keysPerEntry
	return err
}

func (f file) StoreLogs(entries []*raft.Log) error {
	stored, bytes := make([]*raft.Log, 0, len(entries)+spacers), 0
	for _, entry := range entries {
		keyed := *entry
		keyed.Index *= keysPerEntry
		stored, bytes = append(stored, &keyed), bytes+len(entry.Data)
	}
	for i := 0; i < spacers && bytes > spacerBytes; i++ {
		stored = append(stored, &raft.Log{Index: stored[len(stored)-1].Index + 1})
	}
	return f.BoltStore.StoreLogs(stored)
}

func (f file) DeleteRange(from, through uint64) error {
	return f.BoltStore.DeleteRange(from*keysPerEntry, (through+1)*keysPerEntry-1)
}

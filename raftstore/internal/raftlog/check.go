package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/hashicorp/raft"
	"github.com/zeebo/xxh3"
)

// ErrGap means that an entry is neither in the log nor in the snapshot.
var ErrGap = errors.New("missing, and no snapshot covers it")

// checksum covers an entry's place and type as well as its data. raft-boltdb has none of its own.
func checksum(entry *raft.Log) []byte {
	place := binary.BigEndian.AppendUint64(make([]byte, 0, 17), entry.Index)
	place = append(binary.BigEndian.AppendUint64(place, entry.Term), byte(entry.Type))
	return binary.BigEndian.AppendUint64(nil, xxh3.Hash(place)^xxh3.Hash(entry.Data))
}

func seal(entry *raft.Log) *raft.Log {
	sealed := *entry
	sealed.Extensions = checksum(entry)
	return &sealed
}

func read(bolt file, index uint64, entry *raft.Log) error {
	if err := bolt.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry)) {
		return fmt.Errorf("entry %d fails its checksum", index)
	}
	entry.Extensions = nil
	return nil
}

// guard turns bbolt's panics and memory faults on a damaged file into errors.
func guard(op func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return op()
}

// Check verifies, without changing it, a log that no one has open. It shows visit
// each entry after the base, newest first.
func Check(path string, base Base, visit func(*raft.Log) error) error {
	_, _, err := scan(path, base, visit)
	return err
}

// scan reads backwards, as far as the entries are sound and agree with the snapshot.
func scan(path string, base Base, visit func(*raft.Log) error) (first uint64, totals []int64, err error) {
	totals = []int64{0}
	err = guard(func() error {
		if err := checkPages(path); err != nil {
			return err
		}
		bolt, err := openFile(path, true)
		if err != nil {
			return err
		}
		defer bolt.Close()
		last, err := bolt.LastIndex()
		if err != nil {
			return err
		}
		for first = last + 1; last >= base.Index && first > 1; first-- {
			var entry raft.Log
			index := first - 1
			err := guard(func() error { return read(bolt, index, &entry) })
			if index <= base.Index && (err != nil || index == base.Index && entry.Term != base.Term) {
				break
			}
			if errors.Is(err, raft.ErrLogNotFound) {
				return fmt.Errorf("entry %d is %w", index, ErrGap)
			}
			if err == nil && visit != nil && index > base.Index {
				err = visit(&entry)
			}
			if err != nil {
				return err
			}
			totals = append(totals, totals[len(totals)-1]-size(&entry))
		}
		return nil
	})
	if err != nil {
		return 0, nil, fmt.Errorf("the log %s is damaged: %w", path, err)
	}
	slices.Reverse(totals)
	return first, totals, nil
}

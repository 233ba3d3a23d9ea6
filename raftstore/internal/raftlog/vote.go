package raftlog

import (
	"bytes"
	"encoding/binary"

	"go.etcd.io/bbolt"
)

// Raft writes a vote's term and then its candidate. A crash in between would leave a vote
// for the candidate of an earlier term, whose log no one has checked. So the term waits
// here, and both go to the file in one transaction, where and as raft-boltdb keeps them.
var (
	stableBucket     = []byte("conf")
	voteTermKey      = []byte("LastVoteTerm")
	voteCandidateKey = []byte("LastVoteCand")
)

// SetUint64 implements raft.StableStore.
func (l *Log) SetUint64(key []byte, value uint64) error {
	if bytes.Equal(key, voteTermKey) {
		l.voteTerm.Store(value)
		return nil
	}
	return l.must("write", func() error {
		// In a later term, Raft tells others that it holds its whole log.
		if err := l.flush(); err != nil {
			return err
		}
		return l.bolt.SetUint64(key, value)
	})
}

// Set implements raft.StableStore.
func (l *Log) Set(key, value []byte) error {
	return l.try("write", func() error {
		if !bytes.Equal(key, voteCandidateKey) {
			return l.bolt.Set(key, value)
		}
		return l.bolt.db().Update(func(tx *bbolt.Tx) error {
			stable := tx.Bucket(stableBucket)
			if err := stable.Put(voteTermKey, binary.BigEndian.AppendUint64(nil, l.voteTerm.Load())); err != nil {
				return err
			}
			return stable.Put(key, value)
		})
	})
}

// Get implements raft.StableStore.
func (l *Log) Get(key []byte) (value []byte, err error) {
	err = l.try("read", func() (err error) {
		value, err = l.bolt.Get(key)
		return err
	})
	return value, err
}

// GetUint64 implements raft.StableStore.
func (l *Log) GetUint64(key []byte) (value uint64, err error) {
	err = l.try("read", func() (err error) {
		value, err = l.bolt.GetUint64(key)
		return err
	})
	return value, err
}

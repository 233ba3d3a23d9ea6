package snapshot

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"path/filepath"

	"github.com/hashicorp/raft"
	"github.com/zeebo/xxh3"

	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// sink takes a body, and on Close makes it the snapshot.
type sink struct {
	*bufio.Writer
	store *Store
	file  writable
	hash  *xxh3.Hasher
}

// Create implements raft.SnapshotStore.
func (s *Store) Create(_ raft.SnapshotVersion, index, term uint64, configuration raft.Configuration,
	configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	file, err := s.disk.Create(s.path + writtenSuffix)
	if err != nil {
		return nil, err
	}
	k := &sink{store: s, file: file, hash: xxh3.New()}
	k.Writer = bufio.NewWriterSize(io.MultiWriter(file, k.hash), 256<<10)
	_, err = k.Write(binary.BigEndian.AppendUint32([]byte(magic), uint32(s.format())))
	err = errors.Join(err, writeMessage(k, &peerv1.SnapshotHeader{
		Index: index, Term: term,
		Configuration: raft.EncodeConfiguration(configuration), ConfigurationIndex: configurationIndex,
	}))
	if err != nil {
		return nil, errors.Join(err, k.Cancel())
	}
	return k, nil
}

func (k *sink) ID() string { return id }

func (k *sink) Cancel() error {
	_ = k.file.Close() // its content no longer matters
	return k.store.disk.Remove(k.store.path + writtenSuffix)
}

func (k *sink) Close() error {
	err := k.finish()
	if err == nil {
		err = k.store.replace()
	}
	if err != nil {
		return errors.Join(err, k.Cancel())
	}
	return nil
}

func (k *sink) finish() error {
	if err := k.Flush(); err != nil {
		return err
	}
	if _, err := k.file.Write(binary.BigEndian.AppendUint64(nil, k.hash.Sum64())); err != nil {
		return err
	}
	if err := k.file.Sync(); err != nil {
		return err
	}
	return k.file.Close()
}

// replace lets go of the old snapshot's ledgers only once no crash can bring it back.
func (s *Store) replace() error {
	f, err := Read(s.path + writtenSuffix)
	if err != nil {
		return err
	}
	defer f.Close()
	s.mu.Lock()
	if err = s.disk.Rename(s.path+writtenSuffix, s.path); err == nil {
		s.adopt(f)
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	if err := s.disk.SyncFolder(filepath.Dir(s.path)); err != nil {
		return err
	}
	s.mu.Lock()
	old := s.releases[:len(s.releases)-1]
	s.releases = s.releases[len(old):]
	s.mu.Unlock()
	for _, release := range old {
		release()
	}
	return nil
}

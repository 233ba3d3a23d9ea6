package raftstore

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/host/datadir"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	"github.com/morrow/morrow/raftstore/internal/raftlog"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

// Recover makes a stopped node's folder that of a new one-node cluster, after a
// majority is lost for good. All of its log then counts as committed, and what only
// the lost nodes had is gone. Other survivors join again with empty folders. If it
// is cut short, run it again.
func Recover(dataDir string) error {
	folder, err := datadir.OpenExisting(dataDir)
	if err != nil {
		return err
	}
	defer folder.Close()
	var base raftlog.Base
	switch file, err := snapshot.Read(folder.SnapshotPath()); {
	case err == nil:
		defer file.Close()
		base = raftlog.Base{Index: file.Header.Index, Term: file.Header.Term}
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := requireLog(folder); err != nil {
		return err
	}
	log, err := raftlog.Open(folder.LogPath(), base)
	if err != nil {
		return err
	}
	defer log.Close()
	last, _ := log.LastIndex()
	if last = max(last, base.Index); last == 0 {
		return fmt.Errorf("the node of %s has never been in a cluster, so there is nothing to recover", dataDir)
	}
	term, _ := log.GetUint64(currentTermKey) // missing in a folder that was restored and never run
	term = max(term, base.Term) + 1
	secession, err := (&logv1.Entry{UnixNanos: time.Now().UnixNano()}).MarshalVT()
	if err != nil {
		return err
	}

	// The new id comes first: from here on, no node of the old cluster takes this log for its own.
	if err := folder.Secede(); err != nil {
		return err
	}
	if err := log.SetUint64(currentTermKey, term); err != nil {
		return err
	}
	return log.StoreLogs([]*raft.Log{
		{Index: last + 1, Term: term, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(alone(folder))},
		{Index: last + 2, Term: term, Type: raft.LogCommand, Data: encodeFrame(folder.Identity().Layout, kindSecession, term, secession)},
	})
}

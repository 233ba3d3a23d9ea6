package raftstore

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/internal/host/peer"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	"github.com/morrow/morrow/raftstore/internal/raftlog"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

var errStandby = errors.New("the folder is a standby's: start it, and run `morrow cluster promote`")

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
	if folder.Identity().Standby {
		return errStandby
	}
	dirs := []datadir.Replica{folder.Replica(0)}
	if folder.Identity().Grouped() {
		if dirs, err = everyGroup(folder); err != nil {
			return err
		}
	}
	var survivors []*survivor
	for _, dir := range dirs {
		s, err := openSurvivor(folder, dir)
		if err != nil {
			return err
		}
		defer s.log.Close()
		survivors = append(survivors, s)
	}
	// The new id comes first: from here on, no node of the old cluster takes these logs for its own.
	err = folder.Secede()
	for _, s := range survivors {
		if err == nil {
			err = s.secede(folder, nil)
		}
	}
	return err
}

// everyGroup refuses a folder that lacks a group, since other survivors may have it.
func everyGroup(folder *datadir.Folder) ([]datadir.Replica, error) {
	const advice = "recover each group that has lost its majority with --group, on a node that has it"
	file, err := snapshot.Read(folder.Replica(names.Catalogue).SnapshotPath())
	if err != nil {
		return nil, fmt.Errorf("cannot tell which groups there are (%w): %s", err, advice)
	}
	defer file.Close()
	var catalogue *state.State
	if _, catalogue, err = snapshot.ReadBody(file); err != nil {
		return nil, err
	}
	var lacking []uint32
	for _, g := range catalogue.Catalogue().GetGroups() {
		if !folder.Replica(g.Id).Exists() {
			lacking = append(lacking, g.Id)
		}
	}
	if len(lacking) > 0 {
		return nil, fmt.Errorf("this node lacks the groups %v, so it cannot be a cluster by itself: %s", lacking, advice)
	}
	return folder.Replicas(), nil
}

// RecoverGroup makes a stopped node's replica the only voter of one group, which has lost its majority
// for good. The cluster stays the same, and replaces the group's other replicas. With orEmpty, a data
// group that the node lacks starts again with no messages. If it is cut short, run it again.
func RecoverGroup(dataDir string, group uint32, orEmpty bool) (empty bool, err error) {
	folder, err := datadir.OpenExisting(dataDir)
	if err != nil {
		return false, err
	}
	defer folder.Close()
	id, dir := folder.Identity(), folder.Replica(group)
	if id.Standby {
		return false, errStandby
	}
	if !id.Grouped() {
		return false, errors.New("the node's cluster has no groups: leave out --group")
	}
	// The catalogue counts replicas up by one, so this is past any number that it has given.
	made, _ := id.Made(group)
	number := max(uint64(time.Now().UnixMilli()), made+1)
	if empty = !dir.Exists(); empty && group == names.Catalogue {
		return false, fmt.Errorf("the node of %s has no replica of the catalogue: recover it on another", dataDir)
	} else if empty && !orEmpty {
		return false, fmt.Errorf("the node of %s has no replica of it: recover it on one that has. "+
			"Only if none is left, add --empty, which deletes every message of the group on every node", dataDir)
	} else if empty {
		if err := Create(folder, group, number, []peer.Node{{ID: id.Node, Disk: id.Disk, Replica: number}}); err != nil {
			return false, err
		}
	}
	s, err := openSurvivor(folder, dir)
	if err != nil {
		return false, err
	}
	defer s.log.Close()
	var others []Server
	if group == names.Catalogue { // they stay members, and each that lives takes a new replica
		others, err = s.servers()
		others = slices.DeleteFunc(others, func(o Server) bool { return o.ID == id.Node })
	}
	if err == nil {
		err = folder.Renumber(group, number)
	}
	if err != nil {
		return false, err
	}
	return empty, s.secede(folder, others)
}

// survivor is a replica's log, opened to be recovered.
type survivor struct {
	dir           datadir.Replica
	log           *raftlog.Log
	last          uint64
	configuration []byte // the snapshot's
}

func openSurvivor(folder *datadir.Folder, dir datadir.Replica) (*survivor, error) {
	s := &survivor{dir: dir}
	var base raftlog.Base
	switch file, err := snapshot.Read(dir.SnapshotPath()); {
	case err == nil:
		defer file.Close()
		base, s.configuration = raftlog.Base{Index: file.Header.Index, Term: file.Header.Term}, file.Header.Configuration
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	err := requireLog(folder, dir)
	if err == nil {
		s.log, err = raftlog.Open(dir.LogPath(), base)
	}
	if err != nil {
		return nil, err
	}
	last, _ := s.log.LastIndex()
	if s.last = max(last, base.Index); s.last == 0 {
		return nil, errors.Join(fmt.Errorf("the replica in %s has never been in a cluster, so there is nothing to recover", dir.Path()), s.log.Close())
	}
	return s, nil
}

// servers returns the latest configuration.
func (s *survivor) servers() ([]Server, error) {
	for index := s.last; index > s.log.Base().Index; index-- {
		var entry raft.Log
		if err := s.log.GetLog(index, &entry); err != nil {
			return nil, err
		}
		if entry.Type == raft.LogConfiguration {
			return serversOf(raft.DecodeConfiguration(entry.Data)), nil
		}
	}
	return serversOf(raft.DecodeConfiguration(s.configuration)), nil
}

// secede appends the entries by which the replica is the only voter. Others get no vote, and the replica's own number.
func (s *survivor) secede(folder *datadir.Folder, others []Server) error {
	number, err := s.dir.Number()
	if err != nil {
		return err
	}
	configuration := alone(folder, number)
	for _, other := range others {
		other.Replica = number
		configuration.Servers = append(configuration.Servers, raft.Server{Suffrage: raft.Nonvoter, ID: other.raftID(), Address: other.raftAddress()})
	}
	term, _ := s.log.GetUint64(currentTermKey) // missing in a folder that was restored and never run
	term = max(term, s.log.Base().Term) + 1
	secession, err := (&logv1.Entry{UnixNanos: time.Now().UnixNano()}).MarshalVT()
	if err != nil {
		return err
	}
	if err := s.log.SetUint64(currentTermKey, term); err != nil {
		return err
	}
	return s.log.StoreLogs([]*raft.Log{
		{Index: s.last + 1, Term: term, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(configuration)},
		{Index: s.last + 2, Term: term, Type: raft.LogCommand, Data: encodeFrame(folder.Identity().Layout, kindSecession, term, secession)},
	})
}

package raftstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/internal/host/peer"
	"github.com/morrow/morrow/raftstore/internal/raftlog"
)

// currentTermKey is where Raft keeps its term in the stable store.
var currentTermKey = []byte("CurrentTerm")

// Server is a node in Raft's configuration. Raft knows it by its id, its disk and its replica's
// number together, so a node that lost its data is a stranger, and has no vote.
type Server struct {
	peer.Node
	Voter bool
}

func (s Server) raftID() raft.ServerID {
	if s.Replica == 0 {
		return raft.ServerID(s.Key())
	}
	return raft.ServerID(s.Key() + "#" + strconv.FormatUint(s.Replica, 10))
}

// raftAddress repeats the id, because Raft's stream layer is given the address alone.
func (s Server) raftAddress() raft.ServerAddress {
	return raft.ServerAddress(string(s.raftID()) + "/" + s.Address)
}

func parseServer(address raft.ServerAddress) (s Server) {
	var rest string
	s.ID, rest, _ = strings.Cut(string(address), "/")
	rest, s.Address, _ = strings.Cut(rest, "/")
	s.Disk, rest, _ = strings.Cut(rest, "#")
	if rest != "" {
		s.Replica, _ = strconv.ParseUint(rest, 10, 64) // raftID wrote it
	}
	return s
}

func configurationOf(voters ...peer.Node) (c raft.Configuration) {
	for _, node := range voters {
		s := Server{Node: node}
		c.Servers = append(c.Servers, raft.Server{Suffrage: raft.Voter, ID: s.raftID(), Address: s.raftAddress()})
	}
	return c
}

// Voters counts those that vote.
func Voters(servers []Server) (n int) {
	for _, s := range servers {
		if s.Voter {
			n++
		}
	}
	return n
}

// Servers returns Raft's latest configuration, by id, at the addresses last recorded. It is quick.
func (s *Store) Servers() []Server {
	servers := serversOf(s.raft.GetConfiguration().Configuration())
	for i := range servers {
		servers[i].Node = s.port.Recorded(servers[i].Node)
	}
	return servers
}

func serversOf(c raft.Configuration) (servers []Server) {
	for _, listed := range c.Servers {
		server := parseServer(listed.Address)
		server.Voter = listed.Suffrage == raft.Voter
		servers = append(servers, server)
	}
	slices.SortFunc(servers, func(a, b Server) int { return strings.Compare(a.ID, b.ID) })
	return servers
}

// Found makes a new cluster of this node and others, all of which vote. They
// learn of it when this node calls for their votes.
func (s *Store) Found(others ...peer.Node) error {
	s.founding.Lock()
	defer s.founding.Unlock()
	if cluster := s.folder.Identity().Cluster; cluster != "" {
		return fmt.Errorf("this node already belongs to cluster %s", cluster)
	}
	if err := s.raft.BootstrapCluster(configurationOf(append(others, s.port.Self())...)).Error(); err != nil {
		return fmt.Errorf("cannot found a cluster: %w", err)
	}
	cluster := datadir.NewID()
	own, err := s.folder.Adopt(cluster)
	if err == nil && own != cluster {
		err = fmt.Errorf("cluster %s took this node in while it founded another: empty its data folder and start it again", own)
	}
	if err != nil {
		s.fail(err)
		return err
	}
	s.nudge()
	return nil
}

// Create makes a replica of a group, to be opened. Founders, if there are any, are the group's
// first voters, and each of them is given the same list. Any other replica waits for a leader to add it.
func Create(folder *datadir.Folder, group uint32, number uint64, founders []peer.Node) error {
	if err := folder.RaiseLayout(format.V2); err != nil {
		return err
	}
	return folder.CreateReplica(group, number, func(dir datadir.Replica) error {
		log, err := raftlog.Open(dir.LogPath(), raftlog.Base{})
		if err != nil {
			return err
		}
		if len(founders) > 0 {
			// These are the two writes of raft.BootstrapCluster.
			first := &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(configurationOf(founders...))}
			err = errors.Join(log.SetUint64(currentTermKey, 1), log.StoreLog(first))
		}
		return errors.Join(err, log.Close())
	})
}

// PutServer adds a node or promotes it. It never takes a vote away.
func (t *Term) PutServer(ctx context.Context, server Server) error {
	// Raft races with its own replication when an address changes, so there a
	// node keeps its first. The port knows where it has moved.
	for _, listed := range serversOf(t.store.raft.GetConfiguration().Configuration()) {
		if listed.Is(server.Node) {
			server.Address = listed.Address
		}
	}
	add := t.store.raft.AddNonvoter
	if server.Voter {
		add = t.store.raft.AddVoter
	}
	return t.await(ctx, func() raft.Future { return add(server.raftID(), server.raftAddress(), 0, t.store.cfg.ElectionTimeout) })
}

// RemoveServer takes a node out of Raft's configuration. If it is this one, the term then ends.
func (t *Term) RemoveServer(ctx context.Context, server Server) error {
	return t.await(ctx, func() raft.Future { return t.store.raft.RemoveServer(server.raftID(), 0, t.store.cfg.ElectionTimeout) })
}

type settled struct{ err error }

func (s settled) Error() error { return s.err }

// await does not rely on the future, which may hang once Raft has shut down.
func (t *Term) await(ctx context.Context, start func() raft.Future) error {
	if t.ctx.Err() != nil || t.store.raft.CurrentTerm() != t.number {
		return notLeading()
	}
	done := make(chan error, 1)
	go func() { done <- start().Error() }()
	select {
	case err := <-done:
		if err != nil {
			t.store.logger.Debug("Raft did not change its members or its leader", "error", err)
			return refuse(err)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-t.store.ctx.Done():
		return leadershipLost()
	}
}

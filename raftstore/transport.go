package raftstore

import (
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/base/pause"
)

const (
	pooledConns = 3
	// appendBytes caps one call, which Raft bounds by count alone.
	appendBytes = 4 << 20
	retryPause  = 50 * time.Millisecond
	// idleHeartbeats is how many an idle group sends in an election timeout.
	idleHeartbeats = 3
	// newsPatience is how long after a call Raft is left to ask for news by its own timer.
	newsPatience = 10 * time.Millisecond
)

// transport is Raft's network transport, with the guards that it lacks. It embeds
// the concrete type, so that Raft still sees it support pre-vote.
type transport struct {
	*raft.NetworkTransport
	store      *Store
	stream     *stream
	rpcs       chan raft.RPC                   // to the main loop
	heartbeats chan *raft.AppendEntriesRequest // answered, and not yet seen by the main loop
	followers  followers
	unreached  sync.Map // the followers whose last heartbeat failed
}

func newTransport(s *Store, logger hclog.Logger) *transport {
	t := &transport{
		store:      s,
		stream:     &stream{store: s, accepted: make(chan net.Conn), closed: make(chan struct{})},
		rpcs:       make(chan raft.RPC),
		heartbeats: make(chan *raft.AppendEntriesRequest, 1),
		followers:  followers{progress: map[raft.ServerID]progress{}, taken: map[raft.ServerID]int64{}},
	}
	// There is no Timeout: the connections have deadlines of their own, by progress.
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: t.stream, Logger: logger, MaxPool: pooledConns, MsgpackUseNewTimeFormat: true,
		// Pipelining can deadlock when a lagging follower's write fails.
		MaxRPCsInFlight: 1,
	})
	t.NetworkTransport.SetHeartbeatHandler(t.answerHeartbeat)
	return t
}

func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	if req.PrevLogEntry == 0 && req.LeaderCommitIndex == 0 && len(req.Entries) == 0 { // a heartbeat
		if t.store.isIdle() {
			pause.For(t.store.ctx, untilNext(t.store.cfg.ElectionTimeout/idleHeartbeats), nil)
		}
		return t.sendHeartbeat(id, to, req, resp)
	}
	// Raft goes on replicating for a moment after it has stepped down, from a log that the next
	// leader may be rewriting. The term changes first, so a request built before that is sound.
	if <-t.store.started; t.store.raft.CurrentTerm() != req.Term {
		return raft.ErrLeadershipLost
	}
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, t.store.log.Synced()) // see storeLogs
	// All that Raft has read is sent, in parts. Left to read the rest again, it would
	// read large entries eight times over for a follower that is behind.
	for part, rest := *req, req.Entries; ; {
		count, size := 0, 0
		for ; count < len(rest) && (count == 0 || size+len(rest[count].Data) <= appendBytes); count++ {
			size += len(rest[count].Data)
		}
		part.Entries, rest = rest[:count], rest[count:]
		if err := t.appendPart(id, to, &part, resp); err != nil || !resp.Success {
			return err
		}
		if t.followers.count(id, size); len(rest) == 0 {
			return nil
		}
		part.PrevLogEntry, part.PrevLogTerm = part.Entries[count-1].Index, part.Entries[count-1].Term
	}
}

func (t *transport) appendPart(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	next := progress{term: req.Term, index: req.PrevLogEntry + uint64(len(req.Entries)), commit: req.LeaderCommitIndex}
	if len(req.Entries) == 0 && t.isOldNews(id, next) {
		t.awaitNews(id, next)
		*resp = raft.AppendEntriesResponse{Term: req.Term, LastLog: next.index, Success: true}
		return nil
	}
	// Failures would drive Raft's backoff up to ten seconds, and a follower that
	// returns would sit idle for that long. So the call waits for it instead.
	for {
		err := redial(func() error { return t.NetworkTransport.AppendEntries(id, to, req, resp) })
		if err == nil && resp.Success {
			t.followers.note(id, next)
		}
		if err == nil || !t.waitToRetry(id, req.Term) {
			return err
		}
	}
}

// isOldNews tells whether the follower has confirmed just this, a moment ago.
func (t *transport) isOldNews(id raft.ServerID, next progress) bool {
	last := t.followers.get(id)
	next.at = last.at
	return last == next && time.Since(last.at) < t.store.cfg.ElectionTimeout/5
}

// awaitNews holds back a call that has none, which Raft would otherwise make hundreds of times a second.
func (t *transport) awaitNews(id raft.ServerID, told progress) {
	s := t.store
	if time.Since(t.followers.get(id).at) < newsPatience && !s.isIdle() {
		return
	}
	woken := s.activity.woken.next()
	if last, _ := s.log.LastIndex(); last == told.index && told.commit == told.index {
		s.Pause(s.ctx, s.cfg.ElectionTimeout/5, woken)
	}
	// Raft's call is repeated now and then for a follower that has restarted, but that wakes an idle replica.
	if s.isIdle() {
		t.followers.renew(id)
	}
}

// waitToRetry pauses, and tells whether this node still leads that follower in that term.
func (t *transport) waitToRetry(id raft.ServerID, term uint64) bool {
	return t.store.Pause(t.store.ctx, retryPause, nil) && t.store.leads(id, term)
}

func (s *Store) leads(id raft.ServerID, term uint64) bool {
	<-s.started
	return s.raft.State() == raft.Leader && s.raft.CurrentTerm() == term &&
		slices.ContainsFunc(s.Servers(), func(server Server) bool { return server.raftID() == id })
}

func (t *transport) RequestVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return redial(func() error { return t.NetworkTransport.RequestVote(id, to, req, resp) })
}

func (t *transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return redial(func() error { return t.NetworkTransport.RequestPreVote(id, to, req, resp) })
}

// redial gets past pooled connections that the other end has closed, which would
// each cost an election round. The call must be safe to repeat.
func redial(call func() error) (err error) {
	for range pooledConns + 1 {
		var dial dialError
		if err = call(); err == nil || errors.As(err, &dial) || errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}

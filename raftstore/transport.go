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
)

const (
	pooledConns = 3
	// appendBytes caps one call, which Raft bounds by count alone.
	appendBytes = 4 << 20
	retryPause  = 50 * time.Millisecond
)

// transport is Raft's network transport, with the guards that it lacks. It embeds
// the concrete type, so that Raft still sees it support pre-vote.
type transport struct {
	*raft.NetworkTransport
	store      *Store
	stream     *stream
	rpcs       chan raft.RPC                   // to the main loop
	heartbeats chan *raft.AppendEntriesRequest // answered, and not yet seen by the main loop

	mu        sync.Mutex
	followers map[raft.ServerID]progress
}

// progress is what a follower last confirmed to this node.
type progress struct {
	term, index, commit uint64
	at                  time.Time
	transferring        bool // it is getting the snapshot at index
}

func newTransport(s *Store, logger hclog.Logger) *transport {
	t := &transport{
		store:      s,
		stream:     &stream{store: s, accepted: make(chan net.Conn), closed: make(chan struct{})},
		rpcs:       make(chan raft.RPC),
		heartbeats: make(chan *raft.AppendEntriesRequest, 1),
		followers:  map[raft.ServerID]progress{},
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
		return redial(func() error { return t.NetworkTransport.AppendEntries(id, to, req, resp) })
	}
	// Raft goes on replicating for a moment after it has stepped down, from a log that the next
	// leader may be rewriting. The term changes first, so a request built before that is sound.
	if <-t.store.started; t.store.raft.CurrentTerm() != req.Term {
		return raft.ErrLeadershipLost
	}
	// Raft reads from the request how far the follower has got, so it may be shortened.
	size := 0
	for i, entry := range req.Entries {
		if size += len(entry.Data); size > appendBytes && i > 0 {
			req.Entries = req.Entries[:i]
			break
		}
	}
	next := progress{term: req.Term, index: req.PrevLogEntry + uint64(len(req.Entries)), commit: req.LeaderCommitIndex}
	if t.isOldNews(id, next) && len(req.Entries) == 0 {
		*resp = raft.AppendEntriesResponse{Term: req.Term, LastLog: next.index, Success: true}
		return nil
	}
	// Failures would drive Raft's backoff up to ten seconds, and a follower that
	// returns would sit idle for that long. So the call waits for it instead.
	for {
		err := t.NetworkTransport.AppendEntries(id, to, req, resp)
		if err == nil && resp.Success {
			t.note(id, next)
		}
		if err == nil || !t.waitToRetry(id, req.Term) {
			return err
		}
	}
}

// isOldNews tells whether the follower has confirmed just this, a moment ago.
func (t *transport) isOldNews(id raft.ServerID, next progress) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := t.followers[id]
	next.at = last.at
	return last == next && time.Since(last.at) < t.store.cfg.ElectionTimeout/5
}

func (t *transport) note(id raft.ServerID, p progress) {
	p.at = time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.followers[id] = p
}

// hasConfirmed tells whether a follower has lately said that it holds that term's log up to index.
func (t *transport) hasConfirmed(id raft.ServerID, term, index uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.followers[id]
	return p.term == term && p.index >= index
}

// needed returns the lowest index after which a live follower still needs the log.
func (t *transport) needed() (index uint64, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, p := range t.followers {
		if !p.transferring && time.Since(p.at) > t.store.patience() {
			delete(t.followers, id)
		} else if !ok || p.index < index {
			index, ok = p.index, true
		}
	}
	return index, ok
}

// waitToRetry pauses, and tells whether this node still leads that follower in that term.
func (t *transport) waitToRetry(id raft.ServerID, term uint64) bool {
	return sleep(t.store.ctx, retryPause) && t.store.leads(id, term)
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

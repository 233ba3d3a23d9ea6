package raftstore

import "github.com/hashicorp/raft"

// SetHeartbeatHandler declines Raft's handler, which changes the term and the role
// beside the main loop: a deposed leader could then write entries under its successor's term.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {}

// answerHeartbeat changes nothing in Raft, and does not wait for its main loop, so a
// slow disk here costs the leader no lease. Success says that this node knows of no later term.
func (t *transport) answerHeartbeat(rpc raft.RPC) {
	req, term := rpc.Command.(*raft.AppendEntriesRequest), t.store.raft.CurrentTerm()
	if req.Term >= term {
		select {
		case t.heartbeats <- req:
		default: // one waits already, and more will come
		}
	}
	rpc.Respond(&raft.AppendEntriesResponse{Term: max(term, req.Term), Success: req.Term >= term}, nil)
}

// heartbeat sends one beside Raft's own.
func (t *transport) heartbeat(to raft.Server, term uint64) (response raft.AppendEntriesResponse, err error) {
	self := t.store.self
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(self.raftID()), Addr: []byte(self.raftAddress())}
	err = t.sendHeartbeat(to.ID, to.Address, &raft.AppendEntriesRequest{RPCHeader: header, Term: term}, &response)
	return response, err
}

// sendHeartbeat wakes the replica when a follower goes away, and when it returns.
func (t *transport) sendHeartbeat(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	err := redial(func() error { return t.NetworkTransport.AppendEntries(id, to, req, resp) })
	var wasUnreached bool
	if err == nil {
		_, wasUnreached = t.unreached.LoadAndDelete(id)
	} else {
		_, wasUnreached = t.unreached.LoadOrStore(id, true)
	}
	if wasUnreached != (err != nil) {
		t.store.Wake()
	}
	return err
}

// relayHeartbeats hands them to the main loop when it is free. That it misses some is
// no cause for an election: it counts the end of an append or an install as contact.
func (t *transport) relayHeartbeats() {
	for {
		select {
		case req := <-t.heartbeats:
			select {
			case t.rpcs <- raft.RPC{Command: req, RespChan: make(chan raft.RPCResponse, 1)}:
			case <-t.store.ctx.Done():
			}
		case <-t.store.ctx.Done():
			return
		}
	}
}

package raftstore

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/base/pause"
)

// confirmations is which voters have lately accepted a Term's heartbeats. Barriers are numbered,
// and a heartbeat speaks only for those that began before it was sent.
type confirmations struct {
	mu      sync.Mutex
	last    uint64 // the number of the latest barrier
	voters  map[raft.ServerID]*confirmation
	deposed bool          // a voter knows of a later term
	changed chan struct{} // closed when a heartbeat ends
}

type confirmation struct {
	through uint64 // the latest barrier that the voter has confirmed
	asking  bool
}

// Barrier proves that this node still led after the call began, and writes nothing. Every write
// that had finished by then is in its state: a Term begins with all earlier entries applied, and
// answers a proposal only once that is. It fails with the context's error, or NO_LEADER.
//
// Raft's VerifyLeader would not do. It counts non-voters, and heartbeats that were already under way.
func (t *Term) Barrier(ctx context.Context) error {
	if t.store.standby {
		return nil
	}
	c := &t.confirmations
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last++
	for number := c.last; ctx.Err() == nil; {
		// The members are read first. If the term still holds after that, they are this term's.
		servers := t.store.raft.GetConfiguration().Configuration().Servers
		if c.deposed || !t.holds() {
			return notLeading()
		}
		if t.gather(number, servers) {
			return nil
		}
		changed := c.changed
		c.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		case <-t.ctx.Done():
		}
		c.mu.Lock()
	}
	return ctx.Err()
}

func (t *Term) holds() bool {
	return t.ctx.Err() == nil && t.store.raft.State() == raft.Leader && t.store.raft.CurrentTerm() == t.number
}

// gather reports whether a majority has confirmed a barrier, and has the other voters asked. The caller holds the lock.
func (t *Term) gather(number uint64, servers []raft.Server) bool {
	voters, confirmed := 0, 0
	for _, server := range servers {
		if server.Suffrage != raft.Voter {
			continue
		}
		voters++
		if server.ID == t.store.self.raftID() {
			confirmed++
			continue
		}
		voter := t.confirmations.voters[server.ID]
		if voter == nil {
			voter = &confirmation{}
			t.confirmations.voters[server.ID] = voter
		}
		if voter.through >= number {
			confirmed++
		} else if !voter.asking {
			voter.asking = true
			go t.ask(server, voter, t.confirmations.last)
		}
	}
	return 2*confirmed > voters
}

// ask sends one heartbeat. A voter has only one under way, which the barriers that come meanwhile wait out, to share the next.
func (t *Term) ask(server raft.Server, voter *confirmation, through uint64) {
	response, err := t.store.transport.heartbeat(server, t.number)
	if err != nil {
		pause.For(t.ctx, retryPause, nil)
	}
	c := &t.confirmations
	c.mu.Lock()
	defer c.mu.Unlock()
	switch voter.asking = false; {
	case err != nil:
	case response.Success && response.Term <= t.number:
		voter.through = through
	default:
		c.deposed = true
	}
	close(c.changed)
	c.changed = make(chan struct{})
}

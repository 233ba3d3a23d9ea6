package raftstore

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// A flight is the entries that are handed to Raft together, and so share a sync.
// While all flights are out, proposals gather for the next; an idle node adds no delay.
const (
	// The log syncs together all that came during its last sync. With only two flights, a
	// proposal would often miss that, and wait for a third sync.
	maxFlights = 4
	// flightBytes is what a flight takes from each class.
	flightBytes = 2 << 20
	// Raft bounds its batches by count alone, so entries are capped here.
	entryBytes = 512 << 10

	backlogPause = 2 * time.Millisecond
)

// dispatch turns the queue into log entries until the term ends.
func (t *Term) dispatch() {
	var retry <-chan time.Time
	for {
		select {
		case <-t.queue.filled:
		case <-retry:
		case <-t.ctx.Done():
			return
		}
		if !t.reserve(1) {
			return
		}
		end := classes
		if t.throttled() || t.store.ledgers.Backlogged() {
			end = classSchedule
		}
		proposals, held := t.queue.take(flightBytes, end)
		for _, p := range proposals {
			if p.class == classSchedule {
				t.throttle.spent += int64(len(p.encoded))
			}
		}
		if retry = nil; held {
			retry = time.After(backlogPause)
		}
		t.launch(proposals)
	}
}

// reserve takes room for flights. It fails if the term ends.
func (t *Term) reserve(flights int) bool {
	t.pause.Lock()
	defer t.pause.Unlock()
	for range flights {
		select {
		case t.window <- struct{}{}:
		case <-t.ctx.Done():
			return false
		}
	}
	return true
}

func (t *Term) launch(proposals []*Proposal) {
	s := t.store
	stamp, proposals := s.stamp(s.passFence(proposals))
	groups := groupByEntry(proposals)
	entries := make([][]byte, len(groups))
	for i, group := range groups {
		parts := append(make([][]byte, 0, 1+len(group)), stamp)
		for _, p := range group {
			parts = append(parts, p.encoded)
		}
		entries[i] = encodeFrame(s.frameFormat(group), kindCommands, t.number, parts...)
	}
	// Here and not in the flight's goroutine, so that no flight overtakes another.
	futures := make([]raft.ApplyFuture, len(entries))
	for i, entry := range entries {
		futures[i] = s.raft.Apply(entry, 0)
	}
	s.flights.Go(func() {
		defer func() { <-t.window }()
		for i, future := range futures {
			land(groups[i], future)
		}
	})
}

// passFence refuses the commands about a topic, once the node is fenced. Flights keep their
// order, so no such command follows one that is proposed after that.
func (s *Store) passFence(proposals []*Proposal) []*Proposal {
	successor := s.folder.Identity().FencedBy
	if successor == "" {
		return proposals
	}
	return slices.DeleteFunc(proposals, func(p *Proposal) bool {
		if p.class != classCluster {
			p.answer(state.Result{Err: refusal.Fenced(successor)})
		}
		return p.class != classCluster
	})
}

// stamp returns the encoded head of a flight's entries, and the proposals that may go under it.
// Only commands about a topic need the time. While the clock is not trusted they are refused, and
// the rest get a head by which nothing expires: no time, and no budget to trim request ids to.
func (s *Store) stamp(proposals []*Proposal) ([]byte, []*Proposal) {
	now, needsTime := s.cfg.Now(), func(p *Proposal) bool { return p.class != classCluster }
	// Before there is a check, the clock is used only where it must be.
	trusted := slices.ContainsFunc(proposals, needsTime)
	if check := s.clockCheck.Load(); check != nil {
		trusted = (*check)(now)
	}
	head := &logv1.Entry{UnixNanos: now.UnixNano(), Limits: s.cfg.Limits}
	if !trusted {
		head = &logv1.Entry{Limits: proto.CloneOf(s.cfg.Limits)}
		head.Limits.RequestBytes = math.MaxInt64
		proposals = slices.DeleteFunc(proposals, func(p *Proposal) bool {
			if needsTime(p) {
				p.answer(state.Result{Err: unconfirmedClock()})
			}
			return needsTime(p)
		})
	}
	encoded, _ := head.MarshalVT() // plain numbers cannot fail
	return encoded, proposals
}

// TrustedNow is Now for a read that a wrong time would make untrue. It fails when a command about a topic would.
func (s *Store) TrustedNow() (time.Time, error) {
	now := s.cfg.Now()
	if check := s.clockCheck.Load(); check != nil && !(*check)(now) {
		return now, unconfirmedClock()
	}
	return now, nil
}

func unconfirmedClock() error {
	return refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "the leader's clock is not confirmed by a majority of the nodes; nothing was changed")
}

func groupByEntry(proposals []*Proposal) (groups [][]*Proposal) {
	for len(proposals) > 0 {
		n, size := 1, len(proposals[0].encoded)
		for ; n < len(proposals) && size+len(proposals[n].encoded) <= entryBytes; n++ {
			size += len(proposals[n].encoded)
		}
		groups, proposals = append(groups, proposals[:n]), proposals[n:]
	}
	return groups
}

func land(group []*Proposal, future raft.ApplyFuture) {
	o := outcome{err: future.Error()}
	if o.err == nil {
		o = future.Response().(outcome)
	}
	for i, p := range group {
		if o.err != nil {
			p.answer(state.Result{Err: refuse(o.err)})
		} else {
			p.answer(o.results[i])
		}
	}
}

// refuse says what an error of Raft means to a caller.
func refuse(err error) error {
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) || errors.Is(err, errWrongTerm) {
		return notLeading()
	}
	return leadershipLost()
}

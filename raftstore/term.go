package raftstore

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Term is this node's leadership of one Raft term. Nothing proposed through it
// takes effect in another.
type Term struct {
	store  *Store
	number uint64
	ctx    context.Context
	end    context.CancelFunc

	queue  queue
	window chan struct{} // a token for each flight
	pause  sync.Mutex    // held to take tokens from the window

	confirmations confirmations

	throttle    throttle
	throttleLog rate.Sometimes

	mu       sync.Mutex
	watchers []func([]string)
	failedAt map[raft.ServerID]uint64 // the last index when a Transfer to that node failed
}

func newTerm(s *Store, number uint64) *Term {
	t := &Term{store: s, number: number, window: make(chan struct{}, maxFlights), failedAt: map[raft.ServerID]uint64{}}
	t.ctx, t.end = context.WithCancel(s.ctx)
	t.queue.limit, t.queue.filled = s.cfg.QueueBytes, make(chan struct{}, 1)
	t.confirmations.voters, t.confirmations.changed = map[raft.ServerID]*confirmation{}, make(chan struct{})
	t.throttle, t.throttleLog.Interval = throttle{lagBytes: s.cfg.lagBytes, began: time.Now()}, time.Minute
	return t
}

// Context ends with the leadership.
func (t *Term) Context() context.Context { return t.ctx }

// Number is Raft's term.
func (t *Term) Number() uint64 { return t.number }

// Propose returns once the command has been applied on this node. The error is
// the result's, the context's, or a refusal: OVERLOADED and NO_LEADER if nothing
// changed, LEADERSHIP_LOST if the outcome is unknown. A command whose context
// ends while it is queued is not proposed. Concurrent commands may be applied in any order.
func (t *Term) Propose(ctx context.Context, command *logv1.Command) (state.Result, error) {
	p, err := t.Enqueue(ctx, command)
	t.Flush()
	if err != nil {
		return state.Result{}, err
	}
	return p.Wait()
}

// Enqueue leaves a command to share the sync of the next Propose, or to go with the next Flush.
// Commands of one class enter the log in the order in which they were queued.
func (t *Term) Enqueue(ctx context.Context, command *logv1.Command) (*Proposal, error) {
	if t.store.standby {
		return nil, refusal.Standby()
	}
	encoded, err := encodeCommand(command)
	if err != nil {
		return nil, err
	}
	p := &Proposal{term: t, ctx: ctx, encoded: encoded, class: classOf(command), done: make(chan struct{})}
	p.upgrade = format.Version(command.GetUpgradeFormat().GetFormat())
	return p, t.queue.push(p)
}

// Flush has what is queued go to the log. It does not block.
func (t *Term) Flush() { t.queue.signal() }

// Wait returns what Propose would.
func (p *Proposal) Wait() (state.Result, error) {
	select {
	case <-p.done:
	case <-p.ctx.Done():
		return state.Result{}, p.ctx.Err()
	case <-p.term.ctx.Done():
		if !p.taken.Swap(true) {
			return state.Result{}, notLeading()
		}
		select {
		case <-p.done:
		default:
			return state.Result{}, leadershipLost()
		}
	}
	return p.result, p.result.Err
}

// Watch has changed called after each applied batch with the topics that it
// touched, outside the state's lock and before its proposers are answered. It must not block.
func (t *Term) Watch(changed func(topics []string)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchers = append(t.watchers, changed)
}

func (t *Term) notify(topics []string) {
	t.mu.Lock()
	watchers := t.watchers
	t.mu.Unlock()
	for _, changed := range watchers {
		changed(topics)
	}
}

func notLeading() error {
	return refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "this node no longer leads; nothing was changed")
}

func leadershipLost() error {
	return refusal.New(morrowv1.Reason_REASON_LEADERSHIP_LOST, "",
		"leadership changed under the call, and its outcome is unknown; repeat it with the same requestId")
}

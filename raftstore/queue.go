package raftstore

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// class keeps one kind of command from crowding out another.
type class int

const (
	classCluster class = iota // commands about no topic
	classTopic
	classSchedule // also the other commands that add records faster than anyone takes them
	classes
)

// proposalOverhead is charged to each proposal for its caller's goroutine.
const proposalOverhead = 512

func classOf(c *logv1.Command) class {
	switch {
	case c.Topic == "":
		return classCluster
	case c.GetSchedule() != nil, c.GetReplay() != nil, c.GetRedrive() != nil:
		return classSchedule
	default:
		return classTopic
	}
}

// Proposal is a command on its way to the log.
type Proposal struct {
	term    *Term
	ctx     context.Context
	encoded []byte
	class   class
	upgrade format.Version // what an UpgradeFormat asks for
	taken   atomic.Bool    // by the dispatcher, or back by its proposer
	result  state.Result
	done    chan struct{}
}

func (p *Proposal) cost() int64 { return int64(len(p.encoded)) + proposalOverhead }

func (p *Proposal) answer(result state.Result) {
	p.result = result
	close(p.done)
}

// queue holds the proposals that wait for the log. Each class has the limit to itself.
type queue struct {
	limit  int64
	filled chan struct{}

	mu      sync.Mutex
	waiting [classes][]*Proposal
	bytes   [classes]int64
}

func (q *queue) push(p *Proposal) error {
	q.mu.Lock()
	queued := q.bytes[p.class]
	full := queued > 0 && queued+p.cost() > q.limit
	if !full {
		q.waiting[p.class] = append(q.waiting[p.class], p)
		q.bytes[p.class] += p.cost()
	}
	q.mu.Unlock()
	if full {
		return refusal.New(morrowv1.Reason_REASON_OVERLOADED, "",
			"%d bytes already wait for the log, and the limit is %d; back off and repeat", queued, q.limit)
	}
	return nil
}

func (q *queue) signal() {
	select {
	case q.filled <- struct{}{}:
	default:
	}
}

// take returns up to about limit bytes from each class before end, leaving out the
// proposals that no one waits for. It also tells whether Schedules were left.
func (q *queue) take(limit int64, end class) (taken []*Proposal, held bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for c := range classes {
		room := limit
		if c >= end {
			room = 0
		}
		for len(q.waiting[c]) > 0 {
			p := q.waiting[c][0]
			if p.ctx.Err() == nil {
				if room <= 0 {
					break
				}
				if !p.taken.Swap(true) {
					taken, room = append(taken, p), room-p.cost()
				}
			}
			q.waiting[c][0], q.waiting[c] = nil, q.waiting[c][1:]
			q.bytes[c] -= p.cost()
		}
		if c < end && len(q.waiting[c]) > 0 {
			q.signal()
		}
	}
	return taken, end <= classSchedule && len(q.waiting[classSchedule]) > 0
}

func (q *queue) size() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.bytes[classCluster] + q.bytes[classTopic] + q.bytes[classSchedule]
}

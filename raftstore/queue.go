package raftstore

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// lane keeps one kind of command from crowding out another.
type lane int

const (
	laneCluster lane = iota // barriers, and commands about no topic
	laneTopic
	laneSchedule
	lanes
)

// proposalOverhead is charged to each proposal for its caller's goroutine.
const proposalOverhead = 512

func laneOf(c *logv1.Command) lane {
	switch {
	case c.Topic == "":
		return laneCluster
	case c.GetSchedule() != nil:
		return laneSchedule
	default:
		return laneTopic
	}
}

type proposal struct {
	ctx     context.Context
	encoded []byte
	lane    lane
	taken   atomic.Bool // by the dispatcher, or back by its proposer
	result  state.Result
	done    chan struct{}
}

func (p *proposal) cost() int64 { return int64(len(p.encoded)) + proposalOverhead }

func (p *proposal) answer(result state.Result) {
	p.result = result
	close(p.done)
}

// queue holds the proposals that wait for the log. Each lane has the limit to itself.
type queue struct {
	limit  int64
	filled chan struct{}

	mu      sync.Mutex
	waiting [lanes][]*proposal
	bytes   [lanes]int64
}

func (q *queue) push(p *proposal) error {
	q.mu.Lock()
	queued := q.bytes[p.lane]
	full := queued > 0 && queued+p.cost() > q.limit
	if !full {
		q.waiting[p.lane] = append(q.waiting[p.lane], p)
		q.bytes[p.lane] += p.cost()
	}
	q.mu.Unlock()
	if full {
		return refusal.New(morrowv1.Reason_REASON_OVERLOADED, "",
			"%d bytes already wait for the log, and the limit is %d; back off and repeat", queued, q.limit)
	}
	q.signal()
	return nil
}

func (q *queue) signal() {
	select {
	case q.filled <- struct{}{}:
	default:
	}
}

// take returns up to about limit bytes from each lane before end, leaving out the
// proposals that no one waits for. It also tells whether Schedules were left.
func (q *queue) take(limit int64, end lane) (taken []*proposal, held bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for l := range lanes {
		room := limit
		if l >= end {
			room = 0
		}
		for len(q.waiting[l]) > 0 {
			p := q.waiting[l][0]
			if p.ctx.Err() == nil {
				if room <= 0 {
					break
				}
				if !p.taken.Swap(true) {
					taken, room = append(taken, p), room-p.cost()
				}
			}
			q.waiting[l][0], q.waiting[l] = nil, q.waiting[l][1:]
			q.bytes[l] -= p.cost()
		}
		if l < end && len(q.waiting[l]) > 0 {
			q.signal()
		}
	}
	return taken, end <= laneSchedule && len(q.waiting[laneSchedule]) > 0
}

func (q *queue) size() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.bytes[laneCluster] + q.bytes[laneTopic] + q.bytes[laneSchedule]
}

package actors

import (
	"context"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// expiry drops the messages that are still waiting when their ttl has passed.
type expiry struct {
	feed     *feed
	dropping bool
}

func (e *expiry) close() {
	if e.feed != nil {
		e.feed.rest()
		e.feed = nil
	}
}

func (e *expiry) step(c *coordinator, v *view) {
	t := v.topic
	if t.Settings.Ttl == 0 {
		e.close()
		return
	}
	if e.dropping {
		return
	}
	if e.feed == nil {
		e.feed = &feed{c: c}
	}
	if t.Waiting() == 0 {
		e.feed.passAll(t)
		return
	}
	e.feed.catchUp(t)
	drop := &logv1.Drop{Incarnation: t.Incarnation, OnlyExpired: true}
	until := v.now - t.Settings.Ttl
	for len(drop.Found) < state.MaxDrop {
		at, front := e.feed.peek(t, until, t.IsWaiting)
		if front == notDue && at != record.End {
			v.wakeAt(at.Due + t.Settings.Ttl)
		}
		if front != ready {
			break
		}
		r := e.feed.pop()
		drop.Found = append(drop.Found, state.FoundAt(0, &r))
	}
	e.feed.load(v, until)
	if len(drop.Found) == 0 {
		return
	}

	e.dropping = true
	c.start(func(ctx context.Context) continuation {
		_, _ = c.propose(ctx, &logv1.Command{Op: &logv1.Command_Drop{Drop: drop}}) // the state shows what came of it
		return func(v *view) {
			e.dropping = false
			for _, r := range drop.Found {
				if v.topic != nil && v.topic.IsWaiting(r.Slot) {
					e.close() // the feed has passed a record that stays, and must start again
					return
				}
			}
		}
	})
}

package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// maxTurns is how many requests of one form are under way before further calls gather.
	maxTurns = 2
	// A larger item gains little by sharing, and would hold up the others.
	maxSharedWeight = maxBatchBytes / 16
)

// errSendAlone is the outcome of an item whose shared request surely changed nothing.
var errSendAlone = errors.New("the item must be sent alone")

// lines lets concurrent single calls share requests. A call that finds a free turn is made at
// once, by its own goroutine. The others gather in a batch, which takes the next turn that ends.
//
// A turn ends with its request's first failed attempt, so that no call waits out another's
// patience. Otherwise it ends when the last of its callers has its result: by then the first
// may be back with their next calls, and batches stay large with no timer.
type lines struct {
	mu     sync.Mutex // also guards each line and shared batch
	byForm map[form]*line
}

// line exists while it has a turn.
type line struct {
	form  form
	turns int
	next  *sharedBatch // still gathering
}

// turn belongs to no line before it begins and after it ends.
type turn struct{ line *line }

type sharedBatch struct {
	*batch
	turn    turn
	callers int
	left    map[int]bool
	ticket  *ticket // of the latest request
	sent    []int   // the items in that request

	ctx    context.Context
	cancel context.CancelFunc
}

// share makes a call with one item. alone makes it as a request of its own.
func (c *Client) share(ctx context.Context, f form, it item, alone func(context.Context) (Result, error)) (Result, error) {
	weight := it.weigh()
	if weight > maxSharedWeight || ctx.Err() != nil {
		return alone(ctx)
	}
	layout, _ := c.layouts.get(f.topic)
	f.group = layout.groupOf(f.list, it)
	l, b, index := c.join(f, it, weight)
	if b == nil {
		own := &turn{l}
		defer c.endTurn(own)
		return alone(onFailedAttempt(ctx, func() { c.endTurn(own) }))
	}
	finished := b.await(ctx)
	if k := (call{client: c}); !finished {
		if c.leave(l, b, index, it) {
			k.unknownSince = time.Now()
		}
		return Result{}, k.interruption(ctx)
	}
	c.lines.mu.Lock()
	c.countOut(l, b)
	c.lines.mu.Unlock()
	if result, err := b.result(index); !errors.Is(err, errSendAlone) {
		return result, err
	}
	return alone(ctx)
}

// join returns no batch if it has given the caller a turn.
func (c *Client) join(f form, it item, weight int64) (l *line, b *sharedBatch, index int) {
	c.lines.mu.Lock()
	defer c.lines.mu.Unlock()
	if l = c.lines.byForm[f]; l == nil {
		l = &line{form: f}
		c.lines.byForm[f] = l
	}
	if l.next != nil && !l.next.fits(weight) {
		c.startNext(l) // a full batch has nothing to wait for
		l.next = nil
	}
	if l.next == nil {
		if l.turns < maxTurns {
			l.turns++
			return l, nil, 0
		}
		l.next = &sharedBatch{batch: newBatch(f), left: map[int]bool{}}
		l.next.ctx, l.next.cancel = context.WithCancel(context.Background())
	}
	l.next.callers++
	return l, l.next, l.next.add(it, weight)
}

// startNext gives the gathering batch a turn. It goes on gathering until its goroutine runs.
func (c *Client) startNext(l *line) {
	if b := l.next; b != nil && b.turn.line == nil {
		b.turn.line = l
		l.turns++
		go c.sendShared(l, b)
	}
}

func (c *Client) endTurn(t *turn) {
	c.lines.mu.Lock()
	defer c.lines.mu.Unlock()
	c.endTurnLocked(t)
}

func (c *Client) endTurnLocked(t *turn) {
	l := t.line
	if l == nil {
		return
	}
	t.line = nil
	if l.turns--; l.turns < maxTurns {
		c.startNext(l)
	}
	if l.turns == 0 {
		delete(c.lines.byForm, l.form)
	}
}

// countOut ends the batch's request and turn with its last caller.
func (c *Client) countOut(l *line, b *sharedBatch) {
	if b.callers--; b.callers > 0 {
		return
	}
	if l.next == b {
		l.next = nil
	}
	b.cancel()
	c.endTurnLocked(&b.turn)
}

// leave is for a caller whose context has ended. Unless it reports that the item may have been sent, it never will be.
func (c *Client) leave(l *line, b *sharedBatch, index int, it item) (sent bool) {
	c.lines.mu.Lock()
	defer c.lines.mu.Unlock()
	defer c.countOut(l, b)
	b.left[index] = true
	if _, in := slices.BinarySearch(b.sent, index); !in {
		return false
	}
	if b.ticket.withdraw() {
		b.cancel()
		return false
	}
	if b.list != receiptList && it.named() {
		c.strays.add(b.topic, b.ticket.ended)
	}
	return true
}

// sendShared hands back to their callers the items that have no outcome and surely had no effect.
// Each then gets the repeats and the refusal that are its own.
func (c *Client) sendShared(l *line, b *sharedBatch) {
	defer b.finish()
	c.lines.mu.Lock()
	if l.next == b {
		l.next = nil
	}
	c.lines.mu.Unlock()
	ctx := onFailedAttempt(b.ctx, func() { c.endTurn(&b.turn) })
	rest, err := b.sift(b.seal(), func(part []int) ([]int, error) {
		t := newTicket()
		defer close(t.ended)
		c.lines.mu.Lock()
		part = slices.DeleteFunc(part, func(i int) bool { return b.left[i] })
		b.ticket, b.sent = t, part
		c.lines.mu.Unlock()
		if len(part) == 0 {
			return nil, nil
		}
		err := b.send(t.in(ctx), c, part)
		if err != nil && t.withdraw() {
			err = errSendAlone
		}
		return part, err
	})
	if !errors.Is(err, ErrOutcomeUnknown) {
		err = errSendAlone
	}
	if len(rest) > 0 {
		b.fail(err, rest...)
	}
}

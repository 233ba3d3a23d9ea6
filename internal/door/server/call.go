package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// forwardedHeader marks a call that another node passed on, and names the host that made it.
	// Such a call is never passed on again.
	forwardedHeader = "Morrow-Forwarded"
	// declinedHeader marks the answer of a node that did not execute a forwarded call.
	declinedHeader = "Morrow-Declined"
	// leaderHeader tells a caller where its call was passed on to, so that it can go there itself.
	leaderHeader = "Morrow-Leader"

	retryPause = 25 * time.Millisecond
	// The node that forwarded a call does the waiting, except for a leader that is nearly ready.
	forwardedWait = 200 * time.Millisecond
)

// errDeclined means that a call surely had no effect, and may be tried again.
var errDeclined = errors.New("the node does not lead")

// noWait has ended.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// call is one admitted request.
type call struct {
	*procedure
	reply   *reply
	request *http.Request
	format  format
	body    []byte
	// asked is set once the caller has been asked for the body.
	asked bool
	// inMemory marks a call from within the node, whose response cannot be paced by its reader.
	inMemory bool
}

func (s *Server) serveCall(w *reply, r *http.Request, p *procedure) {
	c := &call{procedure: p, reply: w, request: r}
	ctx, err := s.authenticate(r)
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	if err := s.admit(c); err != nil {
		c.discardBody()
		s.refuse(w, r, err)
		return
	}
	defer w.permit.release()
	w.whole = !c.format.framed
	if err := s.complete(ctx, c); err != nil {
		s.refuse(w, r, err)
	}
}

// complete is dispatch, except that a poll ends as soon as the node stops.
func (s *Server) complete(ctx context.Context, c *call) error {
	if c.class == pollClass {
		var end context.CancelCauseFunc
		ctx, end = context.WithCancelCause(ctx)
		defer end(nil)
		defer context.AfterFunc(s.stopping, func() { end(errStopping()) })()
	}
	return s.dispatch(ctx, c)
}

// admit reads the request if the node has room for it. The call then holds a permit.
func (s *Server) admit(c *call) (err error) {
	if c.format, err = formatOf(c.request, c.procedure); err != nil {
		return err
	}
	return s.admitBody(c)
}

func (s *Server) admitBody(c *call) (err error) {
	w := c.reply
	if w.permit, err = s.classes[c.class].admit(); err != nil {
		return err
	}
	if c.body, err = c.readBody(); err != nil {
		w.permit.release()
	}
	return err
}

// dispatch gets the call answered by the leader, or returns the refusal to answer with.
func (s *Server) dispatch(ctx context.Context, c *call) error {
	forwarded, wait := c.request.Header.Get(forwardedHeader) != "", s.limits.leaderWait
	if forwarded {
		wait = forwardedWait
	}
	// On the leader nothing is waited for, and the timer is saved.
	deadline := time.Now().Add(wait)
	if _, self, _, _ := s.Cluster.LeaderAddress(noWait); self && ctx.Err() == nil {
		if err := c.execute(ctx); !errors.Is(err, errDeclined) {
			return err
		}
	}
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	for waiting.Err() == nil {
		address, self, changed, err := s.Cluster.LeaderAddress(waiting)
		switch {
		case err != nil:
			err = errDeclined
		case self:
			err = c.execute(ctx)
		case forwarded:
			err = errDeclined
		default:
			err = s.forward(ctx, c, address, changed)
		}
		if !errors.Is(err, errDeclined) {
			return err
		}
		if forwarded {
			break
		}
		select {
		case <-changed:
		case <-time.After(retryPause):
		case <-waiting.Done():
		}
	}
	if forwarded {
		c.reply.Header().Set(declinedHeader, "1")
	}
	return refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "this node found no leader to take the call, and nothing was changed; is a majority of the nodes up?")
}

// interruption is the error for a call whose context has ended.
func interruption(ctx context.Context) error {
	if cause, ok := errors.AsType[*connect.Error](context.Cause(ctx)); ok {
		return cause
	}
	return connect.NewError(connect.CodeCanceled, ctx.Err())
}

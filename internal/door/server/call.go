package server

import (
	"context"
	"errors"
	"net/http"

	"connectrpc.com/connect"
)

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
	// declined is the handler's NO_LEADER, when this node last ran the call.
	declined error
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

// interruption is the error for a call whose context has ended.
func interruption(ctx context.Context) error {
	if cause, ok := errors.AsType[*connect.Error](context.Cause(ctx)); ok {
		return cause
	}
	return connect.NewError(connect.CodeCanceled, ctx.Err())
}

package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/door/server/codec"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type callKey struct{}

// execute runs the call on this node. The body has been read, so Connect is given
// an empty message, and the interceptor fills it.
func (c *call) execute(ctx context.Context) error {
	r := c.request.WithContext(context.WithValue(ctx, callKey{}, c))
	r.Body = http.NoBody
	if c.format.framed {
		r.Body = io.NopCloser(bytes.NewReader(make([]byte, framePrefixBytes)))
	}
	c.handler.ServeHTTP(c.reply, r)
	if c.reply.muted {
		c.reply.muted = false
		clear(c.reply.Header())
		return errDeclined
	}
	return nil
}

// accept decodes the request, and checks the caller's right to it.
func (c *call) accept(ctx context.Context, request proto.Message) error {
	data, err := c.message()
	if err != nil {
		return err
	}
	decoder := c.binary
	if c.format.json {
		decoder = codec.JSON{}
	}
	overhead, err := decoder.Check(data)
	if err != nil {
		return err
	}
	if overhead > smallBodyBytes {
		if err := c.reply.permit.resize(len(data) + overhead); err != nil {
			return err
		}
	}
	if err := decoder.Decode(data, request); err != nil {
		return err
	}
	return c.right(auth.FromContext(ctx), request)
}

// conclude looks at a handler's error before Connect writes it.
func (c *call) conclude(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return interruption(ctx)
	case errors.Is(err, budget.ErrFull):
		err = errNoRoom()
	case !c.reply.begun && refusal.Reason(err) == morrowv1.Reason_REASON_NO_LEADER:
		c.reply.muted = true
		c.reply.room.Release()
	}
	c.reply.server.observe(err)
	return err
}

func errNoRoom() error {
	return overloaded("the node has no room for the reply, since earlier ones are not yet read")
}

// interceptor stands before every handler.
type interceptor struct{}

func (interceptor) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		c := ctx.Value(callKey{}).(*call)
		message := request.Any().(proto.Message)
		if err := c.accept(ctx, message); err != nil {
			return nil, c.conclude(ctx, err)
		}
		c.reply.reserve(topicOrNone(message))
		response, err := next(budget.NewContext(ctx, c.reply.room), request)
		return response, c.conclude(ctx, err)
	}
}

func (interceptor) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		c := ctx.Value(callKey{}).(*call)
		return c.conclude(ctx, next(ctx, stream{conn, func(request proto.Message) error { return c.accept(ctx, request) }}))
	}
}

func (interceptor) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

// stream is a call with one request and many responses.
type stream struct {
	connect.StreamingHandlerConn
	accept func(proto.Message) error
}

func (s stream) Receive(request any) error {
	if err := s.StreamingHandlerConn.Receive(request); err != nil {
		return err
	}
	return s.accept(request.(proto.Message))
}

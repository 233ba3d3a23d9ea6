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

// execute runs the call on this node.
func (c *call) execute(ctx context.Context) error {
	if c.direct != nil && !c.format.framed {
		if timeout, plain := directTimeout(c.request.Header); plain {
			return c.executeDirectly(ctx, timeout)
		}
	}
	// The body has been read, so Connect is given an empty message, and the interceptor fills it.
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
	if err = c.right(auth.FromContext(ctx), request); err == nil && !c.passive && c.reply.server.Passive != nil {
		err = c.reply.server.Passive()
	}
	return err
}

// begin is accept for a call with one response. It returns the handler's context.
func (c *call) begin(ctx context.Context, request proto.Message) (context.Context, error) {
	if err := c.accept(ctx, request); err != nil {
		return ctx, err
	}
	topic := topicOrNone(request)
	if leaders := c.reply.server.Leaders; leaders != nil && c.request.Header[partitionsHeader] != nil {
		c.reply.Header().Set(partitionsHeader, leaders(topic))
	}
	c.reply.reserve(topic)
	c.reply.server.traceTopic(ctx, topic)
	return budget.NewContext(ctx, c.reply.room), nil
}

// conclude says what a handler's error means to the caller. It is errDeclined if the call may go elsewhere.
func (c *call) conclude(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return interruption(ctx)
	case errors.Is(err, budget.ErrFull):
		return errNoRoom()
	case !c.reply.begun && refusal.Reason(err) == morrowv1.Reason_REASON_NO_LEADER:
		c.declined = err
		c.reply.room.Release()
		return errDeclined
	}
	return err
}

// concludeInConnect looks at a handler's error before Connect writes it.
func (c *call) concludeInConnect(ctx context.Context, err error) error {
	err = c.conclude(ctx, err)
	if c.reply.muted = errors.Is(err, errDeclined); err != nil && !c.reply.muted {
		c.reply.outcome.code = connect.CodeOf(withCode(err))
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
		ctx, err := c.begin(ctx, request.Any().(proto.Message))
		if err != nil {
			return nil, c.concludeInConnect(ctx, err)
		}
		response, err := next(ctx, request)
		return response, c.concludeInConnect(ctx, err)
	}
}

func (interceptor) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		c := ctx.Value(callKey{}).(*call)
		return c.concludeInConnect(ctx, next(ctx, stream{conn, func(request proto.Message) error { return c.accept(ctx, request) }}))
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

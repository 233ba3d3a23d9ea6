package server

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/door/server/codec"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// direct runs a call without Connect's handler, which costs as much as all that Morrow does for a
// single message. It serves the calls that are made for each message, in Connect's unary
// protocol: there a response is just the message, and a refusal is left to Connect's ErrorWriter.
type direct func(context.Context, *call) (proto.Message, error)

func directCalls(s Service) map[string]direct {
	return map[string]direct{
		rpc.QueueServiceScheduleProcedure: directly(s.Schedule),
		rpc.QueueServicePollProcedure:     directly(s.Poll),
		rpc.QueueServiceAckProcedure:      directly(s.Ack),
		rpc.QueueServiceCancelProcedure:   directly(s.Cancel),
	}
}

func directly[R any, Request interface {
	*R
	proto.Message
}, Response proto.Message](handle func(context.Context, Request) (Response, error)) direct {
	return func(ctx context.Context, c *call) (proto.Message, error) {
		request := Request(new(R))
		ctx, err := c.begin(ctx, request)
		if err != nil {
			return nil, err
		}
		return handle(ctx, request)
	}
}

// directTimeout is 0 for none. Headers that are not plainly right are for Connect to judge.
func directTimeout(header http.Header) (timeout time.Duration, plain bool) {
	if version := header["Connect-Protocol-Version"]; len(version) > 0 && version[0] != "1" {
		return 0, false
	}
	given := header["Connect-Timeout-Ms"]
	if len(given) == 0 {
		return 0, true
	}
	millis, err := strconv.ParseUint(given[0], 10, 32)
	return time.Duration(millis) * time.Millisecond, err == nil && millis > 0 && len(given[0]) <= 10
}

// A buffer that has grown past this is not kept.
const maxPooledBytes = 1 << 20

var (
	replyBuffers = sync.Pool{New: func() any { return new([]byte) }}

	// net/http only reads the values of a header.
	binaryType, jsonType, acceptsGzip = []string{"application/proto"}, []string{"application/json"}, []string{"gzip"}
)

func (c *call) executeDirectly(ctx context.Context, timeout time.Duration) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	response, err := c.direct(ctx, c)
	if err != nil {
		return withCode(c.conclude(ctx, err))
	}
	encode, contentType := codec.AppendBinary, binaryType
	if c.format.json {
		encode, contentType = codec.AppendJSON, jsonType
	}
	buffer := replyBuffers.Get().(*[]byte)
	if *buffer, err = encode((*buffer)[:0], response); err != nil {
		return connect.NewError(connect.CodeInternal, err)
	}
	header := c.reply.Header()
	header["Content-Type"], header["Accept-Encoding"] = contentType, acceptsGzip
	// After a failed Write, which means that the caller is gone, HTTP/2 may still be reading the buffer.
	if _, err := c.reply.Write(*buffer); err == nil && cap(*buffer) <= maxPooledBytes {
		replyBuffers.Put(buffer)
	}
	return nil
}

// withCode gives a context's error the code that Connect's handler would.
func withCode(err error) error {
	switch {
	case connect.CodeOf(err) != connect.CodeUnknown:
	case errors.Is(err, context.DeadlineExceeded):
		return connect.NewError(connect.CodeDeadlineExceeded, err)
	case errors.Is(err, context.Canceled):
		return connect.NewError(connect.CodeCanceled, err)
	}
	return err
}

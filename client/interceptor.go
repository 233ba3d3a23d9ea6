package client

import (
	"context"
	"errors"
	"io"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

var errOverEitherWay = errors.New("the deliveries are over, but an answer was lost, so some may have ended otherwise than by this Nack")

// interceptor makes the generated clients repeat each call in the way that is safe for it.
type interceptor struct{ client *Client }

func (i interceptor) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (response connect.AnyResponse, err error) {
		given := request.Any().(proto.Message)
		message, began := withRequestID(given), time.Now()
		ownID := message != given // under the caller's id, even a first attempt may be a repeat
		k := call{client: i.client, effect: effectOf(message)}
		if k.effect != reads {
			i.client.strays.await(ctx, message)
		}
		partitioned := false
		if about, ok := message.(interface{ GetTopic() string }); ok {
			var l *layout
			l, k.askLayout = i.client.layouts.get(about.GetTopic())
			k.topic, partitioned = about.GetTopic(), len(l.leaders) > 1
			k.leader, message = l.direct(message)
		}
		send := func(ctx context.Context, sent proto.Message) (err error) {
			request.Header().Del("Connect-Timeout-Ms") // each attempt states the time that is left
			response, err = next(ctx, replaced{request, sent})
			return err
		}
		once, hasID := message.(repeatable)
		if hasID && once.GetFirstTryAge() != nil {
			k.unknownSince = began.Add(-once.GetFirstTryAge().AsDuration())
		}
		repeats := repeater{limit: i.client.repeatLimit, trusted: i.client.trustedWindow, send: send}
		err = k.run(ctx, func(ctx context.Context) error {
			if hasID && k.outcomeUnknown() {
				return repeats.try(ctx, once, k.unknownSince)
			}
			if _, schedules := message.(*morrowv1.ScheduleRequest); schedules && partitioned && ownID {
				// The cluster is spared asking the other partitions for an earlier try.
				return send(ctx, with(message, ageField, protoreflect.ValueOfMessage(durationpb.New(0).ProtoReflect())))
			}
			if poll, ok := message.(*morrowv1.PollRequest); ok && k.failures > 0 && poll.GetWait().AsDuration() > 0 {
				poll = proto.CloneOf(poll)
				poll.Wait = durationpb.New(max(poll.Wait.AsDuration()-time.Since(began), 0))
				return send(ctx, poll)
			}
			return send(ctx, message)
		})
		if k.outcomeUnknown() {
			return afterLostAnswer(message, response, err)
		}
		return response, err
	}
}

// replaced is a request with another message in it.
type replaced struct {
	connect.AnyRequest
	message proto.Message
}

func (r replaced) Any() any { return r.message }

func effectOf(request proto.Message) effect {
	switch request := request.(type) {
	case *morrowv1.ReplayRequest:
		if request.GetDryRun() {
			return reads
		}
		return changes
	case *morrowv1.GetRequest, *morrowv1.PeekRequest, *morrowv1.ContainsRequest, *morrowv1.GetTopicRequest,
		*morrowv1.HistoryRequest, *morrowv1.PreviewRepeatRequest,
		*morrowv1.ListTopicsRequest, *morrowv1.GetForecastRequest, *morrowv1.ListQuotasRequest, *morrowv1.GetClusterRequest:
		return reads
	case *morrowv1.PollRequest:
		if len(request.GetAck()) > 0 {
			return changes
		}
		return reads // what a lost reply had leased comes back by itself
	case *morrowv1.PurgeTopicRequest: // a repeat would miscount, and drop what was scheduled in between
		return changesOnce
	default:
		return changes
	}
}

// afterLostAnswer corrects the answer to a repeat that may have met its own first attempt's work.
func afterLostAnswer(request proto.Message, response connect.AnyResponse, err error) (connect.AnyResponse, error) {
	e, failed := errors.AsType[*Error](err)
	gone := failed && e.refusal() && e.Is(ErrNotFound)
	switch request.(type) {
	case *morrowv1.DeleteTopicRequest:
		if gone {
			return connect.NewResponse(&morrowv1.DeleteTopicResponse{}), nil
		}
	case *morrowv1.DeleteSubscriptionRequest:
		if gone {
			return connect.NewResponse(&morrowv1.DeleteSubscriptionResponse{}), nil
		}
	case *morrowv1.RemoveNodeRequest:
		if gone {
			return connect.NewResponse(&morrowv1.RemoveNodeResponse{}), nil
		}
	case *morrowv1.NackRequest:
		if err == nil && len(response.Any().(*morrowv1.NackResponse).Lost) > 0 {
			return nil, &Error{cause: connect.NewError(connect.CodeAborted, errOverEitherWay), unknown: true}
		}
	}
	return response, err
}

func (interceptor) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return next
}

func (i interceptor) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return func(ctx context.Context, spec connect.Spec) connect.StreamingClientConn {
		return &backup{StreamingClientConn: next(ctx, spec), client: i.client, ctx: ctx, open: next}
	}
}

// backup is the API's one stream. It holds the request back, and tries nodes until one sends a chunk.
type backup struct {
	connect.StreamingClientConn
	client  *Client
	ctx     context.Context
	open    connect.StreamingClientFunc
	request any
	first   *morrowv1.BackupResponse
}

func (b *backup) Send(request any) error {
	b.request = request
	return nil
}

func (b *backup) CloseRequest() error {
	k := call{client: b.client, effect: reads}
	return k.run(b.ctx, func(ctx context.Context) error {
		stream := b.open(ctx, b.Spec())
		// Receive reports whatever went wrong with these.
		_, _ = stream.Send(b.request), stream.CloseRequest()
		b.first = &morrowv1.BackupResponse{}
		if err := stream.Receive(b.first); err != nil {
			_ = stream.CloseResponse() // it has failed already
			return err
		}
		b.StreamingClientConn = stream
		return nil
	})
}

func (b *backup) Receive(response any) error {
	if b.first != nil {
		response.(*morrowv1.BackupResponse).Chunk, b.first = b.first.Chunk, nil
		return nil
	}
	err := b.StreamingClientConn.Receive(response)
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return newError(err)
}

package system

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/bench/internal/load"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// The peers' clients compress nothing either.
var noCompression = connect.WithAcceptCompression("gzip", nil, nil)

func newClient(grpc bool) (*http.Client, []connect.ClientOption) {
	options := []connect.ClientOption{connect.WithCodec(vtCodec{}), noCompression}
	if grpc {
		options = append(options, connect.WithGRPC())
	}
	var protocols http.Protocols
	protocols.SetHTTP1(!grpc)
	protocols.SetUnencryptedHTTP2(grpc)
	return &http.Client{Transport: &http.Transport{Protocols: &protocols, MaxIdleConnsPerHost: mostCallers, DisableCompression: true}}, options
}

type vtMessage interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVTUnsafe([]byte) error
}

// vtCodec is protobuf's binary form, by generated code.
type vtCodec struct{}

func (vtCodec) Name() string { return "proto" }

func (c vtCodec) Marshal(message any) ([]byte, error) { return c.MarshalAppend(nil, message) }

func (vtCodec) MarshalAppend(to []byte, message any) ([]byte, error) {
	m := message.(vtMessage)
	from, size := len(to), m.SizeVT()
	to = slices.Grow(to, size)[:from+size]
	_, err := m.MarshalToSizedBufferVT(to[from:])
	return to, err
}

// Unmarshal copies data once, because the message points into it and Connect reuses it.
func (vtCodec) Unmarshal(data []byte, message any) error {
	if m, ok := message.(vtMessage); ok {
		return m.UnmarshalVTUnsafe(bytes.Clone(data))
	}
	return proto.Unmarshal(data, message.(proto.Message)) // gRPC's error status
}

// PlainCallers make a request for each call, with the generated code alone, as a program in another language does.
func (m *Morrow) PlainCallers(topic string, n int) []load.Caller {
	return plainCallers(m.Queue, topic, nil, n)
}

// Extras sets what only Morrow's messages have, such as tags or a rule. The message
// is reused, and comes with the extras of an earlier one.
type Extras func(serial int64, m *morrowv1.NewMessage)

// CallersWith are PlainCallers of Topic that give each message its extras.
func (m *Morrow) CallersWith(extras Extras, n int) []load.Caller {
	return plainCallers(m.Queue, Topic, extras, n)
}

// JSONCallers are PlainCallers that speak JSON.
func (m *Morrow) JSONCallers(topic string, n int) []load.Caller {
	return plainCallers(morrowv1connect.NewQueueServiceClient(m.http, m.Leader.URL(), connect.WithProtoJSON(), noCompression), topic, nil, n)
}

func plainCallers(queue morrowv1connect.QueueServiceClient, topic string, extras Extras, n int) (callers []load.Caller) {
	for range n {
		callers = append(callers, &plainCaller{queue: queue, topic: topic, extras: extras})
	}
	return callers
}

type plainCaller struct {
	queue    morrowv1connect.QueueServiceClient
	topic    string
	extras   Extras // may be nil
	messages []*morrowv1.NewMessage
	receipts []string
	payloads [][]byte
}

func (c *plainCaller) Schedule(ctx context.Context, batch []load.Message) error {
	for i, m := range batch {
		if i == len(c.messages) {
			c.messages = append(c.messages, &morrowv1.NewMessage{DeliverAt: &timestamppb.Timestamp{}})
		}
		out := c.messages[i]
		out.Payload, out.Key = m.Payload, m.Key
		out.DeliverAt.Seconds, out.DeliverAt.Nanos = m.Due/1000, int32(m.Due%1000)*1e6
		if c.extras != nil {
			c.extras(m.Serial, out)
		}
	}
	request := &morrowv1.ScheduleRequest{Topic: c.topic, Messages: c.messages[:len(batch)]}
	for {
		if _, err := c.queue.Schedule(ctx, request); !overloaded(err) {
			return err
		}
		time.Sleep(idle)
	}
}

// overloaded reports the refusal that asks a caller to back off and repeat.
func overloaded(err error) bool {
	refused, ok := errors.AsType[*connect.Error](err)
	return ok && slices.ContainsFunc(refused.Details(), func(detail *connect.ErrorDetail) bool {
		value, _ := detail.Value() // nil if it is of an unknown type
		refusal, _ := value.(*morrowv1.Refusal)
		return refusal.GetReason() == morrowv1.Reason_REASON_OVERLOADED
	})
}

func (c *plainCaller) Lease(ctx context.Context, most int) ([][]byte, error) {
	reply, err := c.queue.Poll(ctx, &morrowv1.PollRequest{Topic: c.topic, Max: int32(most), Wait: durationpb.New(pollWait)})
	c.receipts, c.payloads = c.receipts[:0], c.payloads[:0]
	for _, m := range reply.GetMessages() {
		c.receipts, c.payloads = append(c.receipts, m.Receipt), append(c.payloads, m.Payload)
	}
	return c.payloads, err
}

func (c *plainCaller) Ack(ctx context.Context) error {
	reply, err := c.queue.Ack(ctx, &morrowv1.AckRequest{Topic: c.topic, Receipts: c.receipts})
	if lost := len(reply.GetLost()); lost > 0 {
		return fmt.Errorf("%d acks had no effect", lost)
	}
	return err
}

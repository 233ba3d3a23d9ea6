package system

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/morrow/morrow/bench/internal/load"
)

type natsCaller struct {
	js        jetstream.JetStream
	consumer  jetstream.Consumer
	published []jetstream.PubAckFuture
	leased    []jetstream.Msg
	payloads  [][]byte
}

func (c *natsCluster) Connect(ctx context.Context) (load.Caller, error) {
	js, err := c.dial()
	if err != nil {
		return nil, err
	}
	consumer, err := js.Consumer(ctx, natsStream, natsConsumer)
	return &natsCaller{js: js, consumer: consumer}, err
}

// Schedule sends the whole batch before it waits for any reply.
func (c *natsCaller) Schedule(_ context.Context, batch []load.Message) error {
	c.published = c.published[:0]
	for _, m := range batch {
		future, err := c.js.PublishMsgAsync(&nats.Msg{
			Subject: natsSchedules + strconv.FormatInt(m.Serial, 10),
			Data:    m.Payload,
			Header: nats.Header{
				server.JSSchedulePattern: {"@at " + time.UnixMilli(m.Due).UTC().Format(time.RFC3339Nano)},
				server.JSScheduleTarget:  {natsDue},
			},
		})
		if err != nil {
			return err
		}
		c.published = append(c.published, future)
	}
	for _, future := range c.published {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			return err
		}
	}
	return nil
}

func (c *natsCaller) Lease(_ context.Context, most int) ([][]byte, error) {
	batch, err := c.consumer.Fetch(most, jetstream.FetchMaxWait(pollWait))
	if err != nil {
		return nil, err
	}
	c.leased, c.payloads = c.leased[:0], c.payloads[:0]
	for m := range batch.Messages() {
		c.leased, c.payloads = append(c.leased, m), append(c.payloads, m.Data())
	}
	return c.payloads, batch.Error()
}

// Ack waits only for the last confirmation, as a connection's acks are handled in order.
func (c *natsCaller) Ack(ctx context.Context) error {
	last := len(c.leased) - 1
	for _, m := range c.leased[:last] {
		if err := m.Ack(); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	return c.leased[last].DoubleAck(ctx)
}

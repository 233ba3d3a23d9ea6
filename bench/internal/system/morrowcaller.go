package system

import (
	"context"
	"fmt"
	"time"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/client"
)

// Callers share one Go client, and use a topic's default subscription.
func (m *Morrow) Callers(topic string, n int) (callers []load.Caller) {
	for range n {
		callers = append(callers, &morrowCaller{client: m.Client, topic: topic})
	}
	return callers
}

type morrowCaller struct {
	client   *client.Client
	topic    string
	messages []client.NewMessage
	leased   []*client.Message
	payloads [][]byte
}

func (c *morrowCaller) Schedule(ctx context.Context, batch []load.Message) (err error) {
	c.messages = c.messages[:0]
	for _, m := range batch {
		c.messages = append(c.messages, client.NewMessage{Payload: m.Payload, Key: m.Key, DeliverAt: time.UnixMilli(m.Due)})
	}
	if len(batch) == 1 {
		_, err = c.client.Schedule(ctx, c.topic, c.messages[0], nil)
	} else {
		_, err = c.client.ScheduleMany(ctx, c.topic, c.messages, nil)
	}
	return err
}

func (c *morrowCaller) Lease(ctx context.Context, most int) (_ [][]byte, err error) {
	c.leased, err = c.client.Poll(ctx, c.topic, &client.PollOptions{Max: most, Wait: pollWait})
	c.payloads = c.payloads[:0]
	for _, m := range c.leased {
		c.payloads = append(c.payloads, m.Payload)
	}
	return c.payloads, err
}

func (c *morrowCaller) Ack(ctx context.Context) error {
	lost, err := c.client.Ack(ctx, c.leased...)
	if len(lost) > 0 {
		return fmt.Errorf("%d acks had no effect", len(lost))
	}
	return err
}

package client_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/morrow/morrow/client"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Two orders get a timeout. One is paid in time, and the worker closes the other.
func Example() {
	c, err := client.New(client.Config{Addresses: []string{server.Address}})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	for _, order := range []string{"order-17", "order-18"} {
		if _, err := c.Schedule(ctx, "unpaid", client.NewMessage{Key: order, Delay: 50 * time.Millisecond}, nil); err != nil {
			panic(err)
		}
	}
	result, err := c.Cancel(ctx, "unpaid", client.ByKey("order-17"), nil)
	if err != nil {
		panic(err)
	}
	fmt.Println("order-17 is paid, and its timeout", result.Outcome)

	err = c.Work(ctx, "unpaid", func(_ context.Context, m *client.Message) error {
		fmt.Println(m.Key, "is closed")
		stop()
		return nil
	}, nil)
	if err != nil {
		panic(err)
	}
	// Output:
	// order-17 is paid, and its timeout cancelled
	// order-18 is closed
}

func ExampleProducer() {
	ctx := context.Background()
	producer := server.Client.NewProducer("reminders", nil)

	var sent []client.Pending
	for _, delay := range []time.Duration{time.Hour, -time.Hour, 24 * time.Hour} {
		pending, err := producer.Send(ctx, client.NewMessage{Payload: []byte("your cart is waiting"), Delay: delay})
		if err != nil {
			panic(err)
		}
		sent = append(sent, pending)
	}
	for _, pending := range sent {
		if result, err := pending.Wait(ctx); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(result.Outcome)
		}
	}
	fmt.Println("some were invalid:", errors.Is(producer.Close(ctx), client.ErrInvalidArgument))
	// Output:
	// scheduled
	// invalid_argument: messages[0].delay: is -1h0m0s, and must not be negative
	// scheduled
	// some were invalid: true
}

func ExampleRetryAfter() {
	c := server.Client
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if _, err := c.Schedule(ctx, "webhooks", client.NewMessage{}, nil); err != nil {
		panic(err)
	}

	err := c.Work(ctx, "webhooks", func(_ context.Context, m *client.Message) error {
		fmt.Println("attempt", m.Attempt)
		if m.Attempt == 1 {
			return client.RetryAfter(10*time.Millisecond, errors.New("429 Too Many Requests"))
		}
		stop()
		return nil
	}, &client.WorkOptions{Concurrency: 1})
	if err != nil {
		panic(err)
	}
	// Output:
	// attempt 1
	// attempt 2
}

// A broker keeps its messages in its own log, and only the ids of the delayed ones in a
// tracker topic. Its reader skips those, and gets them back when they are due.
func ExampleClient_Contains() {
	c, ctx := server.Client, context.Background()
	const topic, ledger = "tracker", 7
	entries := []string{"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"}

	_, err := c.Admin().PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: topic, Config: &morrowv1.TopicConfig{CallerIds: new(true)}})
	if err != nil {
		panic(err)
	}
	var delayed []client.NewMessage
	for entry := 1; entry <= 8; entry++ {
		delayed = append(delayed, client.NewMessage{
			ID:    fmt.Sprintf("%d:%d", ledger, entry),
			Delay: time.Duration(9-entry) * 10 * time.Millisecond,
		})
	}
	if _, err := c.ScheduleMany(ctx, topic, delayed, nil); err != nil {
		panic(err)
	}

	skip, err := c.Contains(ctx, topic, ledger, client.EntryRange{First: 0, Last: 9})
	if err != nil {
		panic(err)
	}
	for entry := uint32(0); entry <= 9; entry++ {
		if len(skip) > 0 && entry == skip[0].First {
			fmt.Println("skip", skip[0].First, "to", skip[0].Last)
			entry, skip = skip[0].Last, skip[1:]
			continue
		}
		fmt.Println("read", entries[entry])
	}

	for left := len(delayed); left > 0; {
		due, err := c.Poll(ctx, topic, &client.PollOptions{Wait: time.Minute})
		if err != nil {
			panic(err)
		}
		for _, m := range due {
			var inLedger, entry int
			if _, err := fmt.Sscanf(m.ID, "%d:%d", &inLedger, &entry); err != nil {
				panic(err)
			}
			fmt.Println("due", entries[entry])
		}
		if _, err := c.Ack(ctx, due...); err != nil {
			panic(err)
		}
		left -= len(due)
	}
	// Output:
	// read zero
	// skip 1 to 8
	// read nine
	// due eight
	// due seven
	// due six
	// due five
	// due four
	// due three
	// due two
	// due one
}

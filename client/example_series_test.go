package client_test

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/client/morrowtest"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// A customer is charged every 30 days until the account is closed. The test server's clock skips the waits.
func ExampleRepeat() {
	server, err := morrowtest.Start()
	if err != nil {
		panic(err)
	}
	defer server.Close()
	c, ctx := server.Client, context.Background()

	const period = 30 * 24 * time.Hour
	plan := client.NewMessage{Key: "plan-9", Tags: []string{"customer-9"}, Delay: period, Repeat: &client.Repeat{Every: period}}
	if _, err := c.Schedule(ctx, "billing", plan, nil); err != nil {
		panic(err)
	}
	for range 2 {
		server.Advance(period)
		due, err := c.Poll(ctx, "billing", nil)
		if err != nil {
			panic(err)
		}
		fmt.Println("30 days later: charge", due[0].Occurrence, "of", due[0].Key)
		if _, err := c.Ack(ctx, due...); err != nil {
			panic(err)
		}
	}
	counts, err := c.CancelByTag(ctx, "billing", "customer-9", &client.CancelOptions{DeadLetters: true})
	if err != nil {
		panic(err)
	}
	fmt.Println("cancelled in time:", counts.Cancelled)
	// Output:
	// 30 days later: charge 1 of plan-9
	// 30 days later: charge 2 of plan-9
	// cancelled in time: 1
}

func ExampleClient_PreviewRepeat() {
	first := time.Date(2031, time.January, 31, 9, 0, 0, 0, time.UTC)
	times, err := server.Client.PreviewRepeat(context.Background(), client.Repeat{Months: 1}, first, 3)
	if err != nil {
		panic(err)
	}
	for _, t := range times {
		fmt.Println(t.Format(time.DateTime))
	}
	// Output:
	// 2031-01-31 09:00:00
	// 2031-02-28 09:00:00
	// 2031-03-31 09:00:00
}

// A bad deploy acked a receipt that it never sent. History finds it, and Replay sends it again.
func ExampleClient_Replay() {
	c, ctx := server.Client, context.Background()
	const topic = "receipts"
	config := &morrowv1.TopicConfig{Retention: durationpb.New(30 * 24 * time.Hour)}
	if _, err := c.Admin().PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: topic, Config: config}); err != nil {
		panic(err)
	}
	if _, err := c.Schedule(ctx, topic, client.NewMessage{Key: "receipt-17", Tags: []string{"customer-9"}}, nil); err != nil {
		panic(err)
	}
	due, err := c.Poll(ctx, topic, &client.PollOptions{Wait: time.Minute, Consumer: "mailer-v2"})
	if err != nil {
		panic(err)
	}
	if _, err := c.Ack(ctx, due...); err != nil {
		panic(err)
	}

	var ids []string
	for entry, err := range c.History(ctx, topic, &client.HistoryOptions{Tag: "customer-9"}) {
		if err != nil {
			panic(err)
		}
		fmt.Println(entry.Key, "was", entry.Outcome, "by", entry.Consumer)
		ids = append(ids, entry.ID)
	}
	messages, err := c.Replay(ctx, topic, &client.ReplayOptions{IDs: ids})
	if err != nil {
		panic(err)
	}
	fmt.Println("replayed:", messages)
	// Output:
	// receipt-17 was acked by mailer-v2
	// replayed: 1
}

// This program schedules an order's timeout, and runs a worker until it is due.
//
//	go run ./examples/go [HOST:PORT...]
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/morrow/morrow/client"
)

func main() {
	addresses := os.Args[1:]
	if len(addresses) == 0 {
		addresses = []string{"localhost:7420"}
	}
	if err := run(addresses); err != nil {
		log.Fatal(err)
	}
}

func run(addresses []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	c, err := client.New(client.Config{Addresses: addresses, Token: os.Getenv("MORROW_TOKEN"), Patience: 10 * time.Second})
	if err != nil {
		return err
	}
	defer c.Close()

	timeout := client.NewMessage{Key: "order-17", Payload: []byte(`{"order":17}`), Delay: time.Second}
	result, err := c.Schedule(ctx, "example-orders", timeout, nil)
	if err != nil {
		return err
	}
	fmt.Println(result.Outcome, timeout.Key)

	return c.Work(ctx, "example-orders", func(_ context.Context, m *client.Message) error {
		fmt.Printf("due: %s\n", m.Payload)
		stop() // a service would go on
		return nil
	}, nil)
}

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/morrow/morrow/client"
)

const payloadStart = `{"order":`

// appendPayload depends on the order's number alone, so that a delivery can be checked byte for byte.
func appendPayload(to []byte, order int) []byte {
	return fmt.Appendf(to, payloadStart+`%d,"customer":"customer-%d","totalCents":%d,"currency":"EUR","action":"close if unpaid"}`,
		order, order*7919%100_000, 500+order*31%20_000)
}

// orderOf returns -1 for a payload that the shop cannot have written.
func orderOf(payload []byte) int {
	number, _, _ := bytes.Cut(bytes.TrimPrefix(payload, []byte(payloadStart)), []byte(","))
	order, err := strconv.Atoi(string(number))
	if err != nil || !bytes.Equal(payload, appendPayload(make([]byte, 0, len(payload)), order)) {
		return -1
	}
	return order
}

// delay mixes timeouts that are due almost at once with ones that outlast the election.
func (s *shop) delay() time.Duration {
	return rand.N(1 + s.MaxDelay/[]time.Duration{1, 1, 4, 20}[rand.N(4)])
}

// place schedules every step-th order through one node, and waits for it while it is
// down. The messages have no keys, which would hide a double.
func (s *shop) place(ctx context.Context, address string, first, step int) error {
	c, err := client.New(client.Config{Addresses: []string{address}})
	if err != nil {
		return err
	}
	defer c.Close()
	producer := c.NewProducer(topic, nil)

	type placed struct {
		client.Pending
		order     int
		notBefore time.Time
	}
	// A window of a tenth of the orders at most leaves some to be placed when the leader is killed.
	underWay, counted := make(chan placed, min(s.Orders/10/step, 5000)), make(chan struct{})
	go func() {
		defer close(counted)
		for p := range underWay {
			if result, err := p.Wait(ctx); err == nil { // Close reports the others
				s.tally.scheduled(p.order, result, p.notBefore, time.Now())
			}
		}
	}()
	var payload []byte
	for order := first; order < s.Orders && err == nil; order += step {
		payload = appendPayload(payload[:0], order)
		delay := s.delay()
		p := placed{order: order, notBefore: time.Now().Add(delay)}
		if p.Pending, err = producer.Send(ctx, client.NewMessage{Payload: payload, Delay: delay}); err == nil {
			underWay <- p
		}
	}
	close(underWay)
	<-counted
	return errors.Join(err, producer.Close(ctx))
}

// expire polls and acks by hand, since the tally must know which acks succeeded.
func (s *shop) expire(ctx, open context.Context, c *client.Client) error {
	for open.Err() == nil {
		asked := time.Now()
		messages, err := c.Poll(ctx, topic, &client.PollOptions{Max: 2000, Wait: 500 * time.Millisecond, Lease: lease})
		if err != nil {
			return err
		}
		received, orders := time.Now(), make([]int, len(messages))
		for i, m := range messages {
			orders[i] = orderOf(m.Payload)
			s.tally.delivered(orders[i], m, asked, received)
		}
		lost, err := c.Ack(ctx, messages...)
		if err != nil {
			return err
		}
		acked := time.Now()
		for i, m := range messages {
			if !slices.Contains(lost, m) {
				s.tally.acked(orders[i], m, acked)
			}
		}
	}
	return nil
}

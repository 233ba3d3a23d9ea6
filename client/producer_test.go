package client_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/client"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// oneBatch sends messages while an earlier one is held up, so that they share a batch.
func (f *fixture) oneBatch(messages ...client.NewMessage) (errs []error, closing error) {
	p := f.c.NewProducer(f.topic, nil)
	arrived, resume := f.hold("Schedule")
	must(p.Send(f.ctx, client.NewMessage{Key: "first"}))
	receive(f, arrived)
	var pending []client.Pending
	for _, m := range messages {
		pending = append(pending, must(p.Send(f.ctx, m)))
	}
	resume()
	closing = p.Close(f.ctx)
	for _, each := range pending {
		_, err := each.Wait(f.ctx)
		errs = append(errs, err)
	}
	return errs, closing
}

func TestEachGoroutinesMessagesAreStoredOnceInOrderWithTheirOwnResults(t *testing.T) {
	f := setUp(t)
	f.proxy.on("Schedule", loseReply, nil, loseReply)
	const senders, each = 8, 300
	p, at := f.c.NewProducer(f.topic, &client.ProducerOptions{BufferBytes: 32 << 10}), time.Now()
	var pending [senders][each]client.Pending
	var all sync.WaitGroup
	for sender := range senders {
		all.Go(func() {
			var payload []byte // Send must have copied it
			for i := range each {
				payload = fmt.Append(payload[:0], sender, i)
				pending[sender][i] = must(p.Send(f.ctx, client.NewMessage{Payload: payload, DeliverAt: at}))
			}
		})
	}
	all.Wait()
	if err := p.Close(f.ctx); err != nil {
		t.Fatal(err)
	}
	var next [senders]int
	for m, err := range f.c.Peek(f.ctx, f.topic, nil) {
		var sender, i int
		must(fmt.Sscan(string(must(m, err).Payload), &sender, &i))
		if i != next[sender] || must(pending[sender][i].Wait(f.ctx)).ID != m.ID {
			t.Fatalf("%+v, when %d is next", m, next[sender])
		}
		next[sender]++
	}
	if slices.Min(next[:]) != each {
		t.Error(next)
	}
	if _, err := p.Send(f.ctx, client.NewMessage{}); !errors.Is(err, client.ErrClosed) {
		t.Error(err)
	}
}

func TestBadMessagesFailAlone(t *testing.T) {
	f := setUp(t)
	errs, closing := f.oneBatch(
		client.NewMessage{Key: "a"}, client.NewMessage{Delay: -1},
		client.NewMessage{Key: "b"}, client.NewMessage{Key: "no text \xff"},
		client.NewMessage{Key: "c"}, client.NewMessage{ID: "1:1"},
		client.NewMessage{Key: "d"}, client.NewMessage{Payload: make([]byte, 2<<20)},
		client.NewMessage{Key: "e"},
	)
	for i, err := range errs {
		if (err != nil) != (i%2 == 1) {
			t.Errorf("message %d: %v", i, err)
		}
	}
	if keys := strings.Join(f.heldKeys(), " "); keys != "first a b c d e" || !errors.Is(errs[7], client.ErrPayloadTooLarge) {
		t.Error(keys, errs[7])
	}
	if !errors.Is(closing, client.ErrInvalidArgument) || !strings.HasPrefix(closing.Error(), "4 of") {
		t.Error(closing)
	}
}

func TestEachMessageThatARefusalNamesCostsOneCall(t *testing.T) {
	for _, bad := range [][]int{{700}, {0, 1, 999}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 600}} {
		t.Run(fmt.Sprint(bad), func(t *testing.T) {
			f := setUp(t)
			messages, want := make([]client.NewMessage, 1000), []string{"first"}
			for i := range messages {
				if messages[i].Key = fmt.Sprint(i); slices.Contains(bad, i) {
					messages[i].Delay = -1
				} else {
					want = append(want, messages[i].Key)
				}
			}
			errs, _ := f.oneBatch(messages...)
			_, alone := server.Client.Schedule(f.ctx, f.topic, messages[bad[0]], nil)
			for i, err := range errs {
				if (err != nil) != slices.Contains(bad, i) || err != nil && err.Error() != alone.Error() {
					t.Errorf("message %d: %v", i, err)
				}
			}
			if keys := f.heldKeys(); !slices.Equal(keys, want) {
				t.Error(keys)
			}
			// One call is for the message before the batch. Many refusals halve the batch.
			if calls := f.proxy.count("Schedule"); calls != 2+len(bad)+len(bad)/8 {
				t.Error(calls, "calls")
			}
		})
	}
}

func TestAQuotaLetsInWhatFitsAndFailsTheRestInFewCalls(t *testing.T) {
	f := setUp(t)
	must(f.c.Admin().PutTopic(f.ctx, &morrowv1.PutTopicRequest{Topic: f.topic, Config: &morrowv1.TopicConfig{MaxPending: new(int64(11))}}))
	errs, _ := f.oneBatch(make([]client.NewMessage, 1000)...)
	for i, err := range errs {
		if errors.Is(err, client.ErrQuotaExceeded) != (i >= 10) {
			t.Fatalf("message %d: %v", i, err)
		}
	}
	if calls := f.proxy.count("Schedule"); calls > 25 {
		t.Error(calls, "calls")
	}
}

func TestAFullBufferHoldsSendBackAndCloseCanGiveUp(t *testing.T) {
	f := setUp(t)
	p := f.c.NewProducer(f.topic, &client.ProducerOptions{BufferBytes: 1000})
	arrived, resume := f.hold("Schedule")
	defer resume()
	pending := must(p.Send(f.ctx, client.NewMessage{Payload: make([]byte, 5000)}))
	receive(f, arrived)
	short, cancel := context.WithTimeout(f.ctx, 50*time.Millisecond)
	defer cancel()
	if _, err := p.Send(short, client.NewMessage{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Send: %v", err)
	}
	closing := p.Close(short)
	if _, err := pending.Wait(short); !errors.Is(err, client.ErrOutcomeUnknown) || !errors.Is(closing, client.ErrOutcomeUnknown) {
		t.Error(err, closing)
	}
}

// BenchmarkProducer schedules the same messages by hand in batches of 500 and one at a
// time through a producer, in turns, and reports the ratio of the rates.
func BenchmarkProducer(b *testing.B) {
	const round, batch = 100_000, 500
	c, ctx, payload := server.Client, b.Context(), make([]byte, 100)
	byHand := func(topic string, count int) {
		for range count / batch {
			messages := make([]*morrowv1.NewMessage, batch)
			for i := range messages {
				messages[i] = &morrowv1.NewMessage{Payload: payload, Delay: durationpb.New(time.Hour)}
			}
			must(c.Queue().Schedule(ctx, &morrowv1.ScheduleRequest{Topic: topic, Messages: messages}))
		}
	}
	for _, callers := range []int{1, 4} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			together := func(work func()) time.Duration {
				began := time.Now()
				var all sync.WaitGroup
				for range callers {
					all.Go(work)
				}
				all.Wait()
				return time.Since(began)
			}
			var hand, producer time.Duration
			for b.Loop() {
				topics := []string{rand.Text(), rand.Text()}
				hand += together(func() { byHand(topics[0], round/callers) })
				p := c.NewProducer(topics[1], nil)
				producer += together(func() {
					var last client.Pending
					for range round / callers {
						last = must(p.Send(ctx, client.NewMessage{Payload: payload, Delay: time.Hour}))
					}
					must(last.Wait(ctx))
				})
				if err := p.Close(ctx); err != nil {
					b.Fatal(err)
				}
				for _, topic := range topics {
					must(c.Admin().DeleteTopic(ctx, &morrowv1.DeleteTopicRequest{Topic: topic}))
				}
			}
			b.ReportMetric(float64(b.N*round)/hand.Seconds(), "hand-msgs/s")
			b.ReportMetric(float64(b.N*round)/producer.Seconds(), "producer-msgs/s")
			b.ReportMetric(hand.Seconds()/producer.Seconds(), "producer/hand")
		})
	}
}

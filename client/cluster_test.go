package client_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestAProducerAndAWorkerRunThroughAKilledLeaderAndARollingRestart(t *testing.T) {
	t.Parallel()
	nodes := testcluster.New(t, testcluster.Options{Nodes: 3})
	var config client.Config
	for _, n := range nodes.Nodes() {
		config.Addresses = append(config.Addresses, n.Address)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*testcluster.Patience)
	defer cancel()
	f := &fixture{T: t, c: connect(t, config), ctx: ctx, topic: "orders"}

	var mu sync.Mutex
	handled := map[string]string{} // the id under which each payload came
	var runs atomic.Int64
	_, stopWorker := f.work(client.WorkOptions{Concurrency: 50, Lease: 3 * time.Second}, func(_ context.Context, m *client.Message) error {
		mu.Lock()
		defer mu.Unlock()
		if id, again := handled[string(m.Payload)]; again && id != m.ID {
			t.Errorf("order %s was scheduled as %s and as %s", m.Payload, id, m.ID)
		}
		handled[string(m.Payload)] = m.ID
		runs.Add(1)
		return nil
	})

	// The messages have no keys, which would hide a double.
	p := f.c.NewProducer(f.topic, &client.ProducerOptions{BufferBytes: 1 << 10})
	sending, stopSending := context.WithCancel(ctx)
	defer stopSending()
	sent := make(chan []client.Pending, 1)
	go func() {
		var pending []client.Pending
		for pace := time.Tick(time.Millisecond); sending.Err() == nil; <-pace {
			one, err := p.Send(ctx, client.NewMessage{Payload: fmt.Append(nil, len(pending)), Delay: 20 * time.Millisecond})
			if err != nil {
				break // the test is over, and says why
			}
			pending = append(pending, one)
		}
		sent <- pending
	}()
	flowing := func() {
		t.Helper()
		enough := runs.Load() + 50
		f.until("messages flow", func() bool { return runs.Load() >= enough })
	}

	flowing()
	killed := nodes.Leader()
	killed.Kill()
	flowing()
	nodes.Start(killed)
	for _, n := range nodes.Nodes() {
		nodes.WaitWhole()
		nodes.Stop(n)
		flowing()
		nodes.Start(n)
	}

	stopSending()
	pending := receive(f, sent)
	if err := p.Close(ctx); err != nil {
		t.Fatal(err)
	}
	f.until("nothing is held", func() bool {
		topic, err := f.c.Admin().GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: f.topic})
		if err != nil {
			t.Fatal(err)
		}
		return topic.Held == 0
	})
	stopWorker()
	for i, one := range pending {
		if r, err := one.Wait(ctx); err != nil || r.Outcome != client.Scheduled || handled[fmt.Sprint(i)] != r.ID {
			t.Fatalf("order %d: %+v, %v, handled as %q", i, r, err, handled[fmt.Sprint(i)])
		}
	}
}

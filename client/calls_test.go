package client_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/morrow/morrow/client"
)

func TestAMessageComesBackAsItWasGiven(t *testing.T) {
	f := setUp(t)
	at := time.Date(2020, 2, 3, 4, 5, 6, 7e6, time.FixedZone("", 3600))
	r := f.schedule(client.NewMessage{Payload: []byte{0, 255}, Properties: map[string]string{"a": "b"}, Key: "k", OrderingKey: "o", DeliverAt: at})[0]
	m := f.poll(f.topic)[0]
	if !r.DeliverAt.Equal(at) || !m.DeliverAt.Equal(at) || m.ID != r.ID || string(m.Payload) != "\x00\xff" || m.Properties["a"] != "b" ||
		m.Key != "k" || m.OrderingKey != "o" || m.Attempt != 1 || m.LeaseExpiresAt.IsZero() {
		t.Fatalf("%+v %+v", r, m)
	}
	must(f.c.Extend(f.ctx, 2*time.Hour, m))
	got := must(f.c.Get(f.ctx, f.topic, client.ByID(m.ID)))
	if time.Until(got.LeaseExpiresAt) < time.Hour || got.Waiting {
		t.Errorf("%+v", got)
	}
	if _, err := f.c.Ack(f.ctx, &got.Message); !errors.Is(err, client.ErrInvalidArgument) {
		t.Errorf("acking what Get returned: %v", err)
	}
}

func TestEveryOutcomeHasItsName(t *testing.T) {
	f := setUp(t)
	later, key := client.NewMessage{Key: "k", DelayLevel: 18}, client.ByKey("k")
	got := []client.Outcome{
		f.schedule(later)[0].Outcome,
		f.schedule(later)[0].Outcome,
		must(f.c.Schedule(f.ctx, f.topic, later, &client.ScheduleOptions{Replace: true})).Outcome,
		must(f.c.Reschedule(f.ctx, f.topic, key, time.Now(), nil)).Outcome,
	}
	f.poll(f.topic)
	got = append(got,
		must(f.c.RescheduleIn(f.ctx, f.topic, key, time.Hour, nil)).Outcome,
		must(f.c.Cancel(f.ctx, f.topic, key, nil)).Outcome,
		must(f.c.Cancel(f.ctx, f.topic, key, nil)).Outcome,
		must(f.c.RescheduleIn(f.ctx, f.topic, key, time.Hour, nil)).Outcome,
	)
	want := []client.Outcome{
		client.Scheduled, client.Duplicate, client.Replaced, client.Rescheduled,
		client.AlreadyDelivered, client.CancelledAfterDelivery, client.NotFound, client.NotFound,
	}
	if !slices.Equal(got, want) {
		t.Error(got)
	}
	if _, err := f.c.Get(f.ctx, f.topic, key); !errors.Is(err, client.ErrMessageNotFound) || errors.Is(err, client.ErrTopicNotFound) {
		t.Error(err)
	}
}

func TestARepeatUnderARequestIDGetsTheFirstAnswer(t *testing.T) {
	f := setUp(t)
	ref := client.ByID(f.schedule(client.NewMessage{Delay: time.Hour})[0].ID)
	if held := must(f.c.Get(f.ctx, f.topic, ref)); !held.Waiting {
		t.Errorf("%+v", held)
	}
	for range 2 {
		moved := must(f.c.RescheduleIn(f.ctx, f.topic, ref, time.Minute, &client.RescheduleOptions{RequestID: "move"}))
		cancelled := must(f.c.Cancel(f.ctx, f.topic, ref, &client.CancelOptions{RequestID: "cancel"}))
		if moved.Outcome != client.Rescheduled || cancelled.Outcome != client.Cancelled {
			t.Error(moved, cancelled)
		}
	}
}

package integration

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// onTime is far above what a saturated machine adds, and far below the wait of a poll that nothing wakes.
const onTime = 20 * time.Second

func TestMessagesComeOnTime(t *testing.T) {
	t.Parallel()
	node := testcluster.New(t, testcluster.Options{}).Leader()
	scenarios := map[string]func(*topic){
		"one due time keeps the order of scheduling":    oneDueTimeKeepsOrder,
		"earlier messages are leased no later":          earlierMessagesAreLeasedNoLater,
		"cancelled records do not hide the next":        cancelledRecordsHideNothing,
		"a delay longer than the ttl is delivered":      delayOutlastsTTL,
		"a poll whose caller has left takes no message": func(q *topic) { deadPollTakesNothing(q, node.GRPC(), node.JSON()) },
	}
	for name, scenario := range map[string]func(*topic){
		"odd milliseconds wake a waiting poll": oddMillisecondsWakeAPoll,
		"a late timer hides no early one":      lateTimerHidesNoEarlyOne,
		"nothing is early":                     nothingIsEarly,
		"long delays do not overflow":          longDelaysAreHeld,
	} {
		scenarios[name] = scenario
		scenarios[name+", sealed"] = func(q *topic) { scenario(q.configure(bucketsOfOne)) }
	}
	together(t, node.GRPC(), scenarios)
}

// punctual checks messages that have just arrived.
func punctual(q *topic, messages []*morrowv1.Message) []*morrowv1.Message {
	q.Helper()
	for _, m := range messages {
		if late := time.Since(m.DeliverAt.AsTime()); late < 0 || late > onTime {
			q.Fatalf("%s came %v after its due time", m.Key, late)
		}
	}
	return messages
}

// meanwhile runs a part of a scenario beside the rest. What it returns waits for it.
func (q *topic) meanwhile(name string, part func(*topic)) (wait func()) {
	var running sync.WaitGroup
	beside := *q
	running.Go(func() {
		q.Run(name, func(t *testing.T) {
			beside.T = t
			part(&beside)
		})
	})
	return running.Wait
}

// awaitPoll waits until a first Poll, which creates the subscription, has reached the node.
func (q *topic) awaitPoll() {
	q.Helper()
	q.await("a poll", func(d *morrowv1.GetTopicResponse) bool { return len(d.Subscriptions) > 0 })
}

// The Lease of occurrences takes long to make, since it has their next due times. If the one after
// it passed it on the way to the log, a change of leader between the two would break the order.
func earlierMessagesAreLeasedNoLater(q *topic) {
	const each = 2000
	// Each poll acks one of these, which shows that it has arrived.
	q.schedule(dueNow("a", "b")...)
	signs := q.receive("a", "b")
	q.subscribe(`"paused":true`)
	messages := dueNow(numbered("m", 2*each)...)
	for _, m := range messages[:each] {
		m.Repeat = &morrowv1.Repeat{Cron: "0 0 29 2 *", TimeZone: "Europe/Berlin"}
		m.Delay, m.DeliverAt = nil, timestamppb.New(time.Date(2024, 2, 28, 23, 0, 0, 0, time.UTC))
	}
	q.schedule(messages...)
	var polled [2][]*morrowv1.Message
	var waits []func()
	for i := range polled {
		waits = append(waits, q.meanwhile("poll", func(q *topic) {
			polled[i] = do(q, q.Poll, longWait+`,"lease":"3600s","max":%d,"ack":[%q]`, each, signs[i].Receipt).Messages
			polled[i] = append(polled[i], q.take(each-len(polled[i]))...)
		}))
	}
	q.await("both polls", func(d *morrowv1.GetTopicResponse) bool { return d.Subscriptions[0].Leased == 0 })
	q.subscribe(`"paused":false`)
	for _, wait := range waits {
		wait()
	}
	ends := map[string]time.Time{}
	for _, m := range slices.Concat(polled[:]...) {
		ends[m.Key] = m.LeaseExpiresAt.AsTime()
	}
	if first, last := ends["m0"], ends[messages[2*each-1].Key]; first.After(last) {
		q.Fatalf("the first message was leased %v after the last", first.Sub(last))
	}
}

func oddMillisecondsWakeAPoll(q *topic) {
	names := numbered("m", 6)
	defer q.configure("").meanwhile("poll", func(q *topic) {
		for _, name := range names {
			punctual(q, q.receive(name))
		}
	})()
	q.awaitPoll()
	var messages []*morrowv1.NewMessage
	for i, millis := range []int{1, 7, 333, 1001, 1002, 2047} {
		messages = append(messages, dueIn(names[i], time.Duration(millis)*time.Millisecond))
	}
	q.schedule(messages...)
}

func lateTimerHidesNoEarlyOne(q *topic) {
	q.schedule(dueIn("late", 6*time.Hour))
	defer q.meanwhile("poll", func(q *topic) { punctual(q, q.receive("early")) })()
	q.awaitPoll()
	q.schedule(dueIn("early", time.Second), dueIn("later", 7*time.Hour))
}

func nothingIsEarly(q *topic) {
	start := time.Now().Add(300 * time.Millisecond)
	due := map[string]time.Time{}
	for i, name := range numbered("m", 20) {
		due[name] = start.Add(time.Duration(i) * 20_377 * time.Microsecond)
		q.schedule(dueAt(name, due[name]))
	}
	for len(due) > 0 && time.Since(start) < testcluster.Patience {
		for _, m := range do(q, q.Poll, `"lease":"3600s"`).Messages {
			// The lease's end shows the leader's clock at the grant, with no trip back added.
			if granted := m.LeaseExpiresAt.AsTime().Add(-time.Hour); granted.Before(due[m.Key]) {
				q.Fatalf("%s went out %v early", m.Key, due[m.Key].Sub(granted))
			}
			delete(due, m.Key)
		}
	}
	same(q, "messages that never came", len(due), 0)
}

func longDelaysAreHeld(q *topic) {
	var delays []time.Duration
	for _, edge := range []time.Duration{1 << 31 * time.Millisecond, 1 << 32 * time.Millisecond} {
		delays = append(delays, edge-time.Millisecond, edge, edge+time.Millisecond)
	}
	messages := dueNow("now")
	for _, delay := range append(delays, 3653*24*time.Hour) {
		messages = append(messages, dueIn(delay.String(), delay))
	}
	results := q.schedule(messages...)
	q.receive("now")
	q.schedule(dueIn("in a second", time.Second))
	punctual(q, q.receive("in a second"))
	q.receiveNothing()
	held := do(q, q.Peek, `"from":`+jsonTime(time.Now().Add(time.Hour))).Messages
	same(q, "held", len(held), len(messages)-1)
	for _, m := range held {
		delay, _ := time.ParseDuration(m.Key)
		if off := m.DeliverAt.AsTime().Sub(results[0].DeliverAt.AsTime()) - delay; off < 0 || off > time.Millisecond {
			q.Errorf("a delay of %v is off by %v", delay, off)
		}
	}
}

func oneDueTimeKeepsOrder(q *topic) {
	q.configure(bucketsOf(700, 100) + `,"maxNumBuckets":4`)
	names, due := numbered("m", 10_000), time.Now().Add(time.Second)
	defer q.meanwhile("poll", func(q *topic) { q.receive(names...) })()
	messages := make([]*morrowv1.NewMessage, len(names))
	for i, name := range names {
		messages[i] = dueAt(name, due)
	}
	q.schedule(messages[:5000]...)
	time.Sleep(time.Until(due))
	q.schedule(messages[5000:]...)
}

func cancelledRecordsHideNothing(q *topic) {
	q.configure(bucketsOf(12, 3))
	// Each segment of three is due a while after the one before, so that it is loaded on its own.
	names, start := numbered("m", 13), time.Now()
	var messages []*morrowv1.NewMessage
	for i, name := range names {
		messages = append(messages, dueAt(name, start.Add(time.Duration(i/3)*1200*time.Millisecond)))
	}
	q.schedule(messages...)
	q.receive("m0")
	q.cancel("m2")
	q.receive("m1")
	q.await("the next segment", func(d *morrowv1.GetTopicResponse) bool { return d.LoadedMessages > d.MutableMessages })
	q.cancel(names[3:9]...)
	q.receive(names[9:]...)
}

func delayOutlastsTTL(q *topic) {
	// A poll is waiting when the message comes due, so the ttl needs to cover only the lease's trip.
	defer q.configure(`"ttl":"4s"`).meanwhile("poll", func(q *topic) { q.receive("m") })()
	q.awaitPoll()
	q.schedule(dueIn("m", 4500*time.Millisecond))
}

func deadPollTakesNothing(q *topic, clients ...testcluster.Client) {
	for i, client := range clients {
		q := q.sibling(fmt.Sprint(i)).configure("")
		ctx, hangUp := context.WithCancel(q.Context())
		wait := q.meanwhile("poll", func(q *topic) {
			if got, err := client.Poll(ctx, &morrowv1.PollRequest{Topic: q.name, Wait: durationpb.New(time.Minute)}); err == nil {
				q.Errorf("a cancelled poll returned %v", got)
			}
		})
		q.awaitPoll()
		hangUp()
		wait()
		q.schedule(dueIn("m", time.Second))
		same(q, "the attempt", punctual(q, q.receive("m"))[0].Attempt, 1)
	}
}

package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the random histories")
	seedCount = flag.Uint64("seeds", 2, "how many random histories to run")
)

// history is a random use of one topic, beside a model of each subscription. Time moves in
// steps of an hour, by the node's clock, and every span ends half-way between two steps.
type history struct {
	*topic
	random  *rand.Rand
	node    *testcluster.Node
	ahead   time.Duration
	turn    int
	subs    map[string]*modelSubscription
	waiting map[string]bool
	holding map[string][]*morrowv1.Message // by subscription
}

var historySubscriptions = []string{"shared", "narrow", "keyed", "keyed-narrow"}

func TestRandomHistoriesDeliverAsTheModelDoes(t *testing.T) {
	t.Parallel()
	node := testcluster.New(t, testcluster.Options{Flags: []string{leastMemory}}).Leader()
	var ahead time.Duration
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{
				topic: newTopic(t, node.GRPC()), random: rand.New(rand.NewPCG(seed, 0)), node: node, ahead: ahead,
				subs: map[string]*modelSubscription{}, waiting: map[string]bool{}, holding: map[string][]*morrowv1.Message{},
			}
			defer func() { ahead = h.ahead }()
			h.changeBuckets()
			for i, name := range historySubscriptions {
				h.subs[name] = &modelSubscription{keyShared: i >= 2}
				h.as(name).subscribe(`"maxAttempts":-1,"type":"SUBSCRIPTION_TYPE_` + []string{"SHARED", "KEY_SHARED"}[i/2] + `"`)
				h.changeSubscription(name, false)
			}
			for range 600 {
				h.step()
			}
			h.drain()
		})
	}
}

func (h *history) now() time.Time { return time.Now().Add(h.ahead) }

func (h *history) span() time.Duration {
	return time.Duration(h.random.IntN(3))*time.Hour + 30*time.Minute
}

func (h *history) step() {
	name := historySubscriptions[h.random.IntN(len(historySubscriptions))]
	switch n := h.random.IntN(100); {
	case n < 10:
		h.scheduleSome()
	case n < 50:
		h.poll(name)
	case n < 70:
		h.settle(name, h.ackOne)
	case n < 85:
		h.settle(name, h.failOne)
	case n < 91:
		h.cancelOrMove(name)
	case n < 96:
		h.advance(time.Hour)
	case n < 98:
		h.changeSubscription(name, h.random.IntN(5) == 0)
	default:
		h.changeBuckets()
	}
}

func (h *history) advance(by time.Duration) {
	h.ahead += by
	if err := h.node.SetFaults(h.Context(), testcluster.Faults{ClockOffset: h.ahead}); err != nil {
		h.Fatal(err)
	}
}

func (h *history) changeBuckets() {
	h.configure(bucketsOf(1+h.random.IntN(12), 1+h.random.IntN(4)) + fmt.Sprint(`,"maxNumBuckets":`, 2+h.random.IntN(8)))
}

func (h *history) changeSubscription(name string, paused bool) {
	s := h.subs[name]
	if s.paused, s.maxLeased = paused, 1000; name == "narrow" || name == "keyed-narrow" {
		s.maxLeased = 2 + h.random.IntN(10)
	}
	h.as(name).subscribe(fmt.Sprintf(`"maxLeased":%d,"paused":%t`, s.maxLeased, s.paused))
}

func (h *history) scheduleSome() {
	var messages []*morrowv1.NewMessage
	for i := range 1 + h.random.IntN(6) {
		m := dueIn(fmt.Sprint("m", h.turn+i), time.Duration(h.random.IntN(2))*h.span())
		if h.random.IntN(5) == 0 {
			m = dueAt(m.Key, h.now().Add(-h.span()))
		}
		m.OrderingKey = []string{"", "a", "a", "b", "c", "d"}[h.random.IntN(6)]
		if h.random.IntN(25) == 0 {
			m.Payload = make([]byte, 300<<10)
		}
		messages = append(messages, m)
	}
	for i, result := range h.schedule(messages...) {
		h.turn++
		h.waiting[messages[i].Key] = true
		for _, s := range h.subs {
			s.backlog = append(s.backlog, &modelMessage{
				name: messages[i].Key, lane: messages[i].OrderingKey, due: result.DeliverAt.AsTime(), turn: h.turn, attempt: 1,
			})
		}
	}
}

func (h *history) poll(name string) {
	s, q, now := h.subs[name], h.as(name), h.now()
	free, blocked := s.free(now, nil)
	// A narrow subscription looks only so far past blocked keys, and counts cancelled messages for a moment longer.
	narrow, wait := name == "keyed-narrow", `"wait":"0s"`
	expected := len(free) > 0 && (blocked <= s.maxLeased || free[0].open || slices.Contains(s.out, free[0]))
	if narrow && expected {
		wait = `"wait":"20s"`
	}
	got := do(q, q.Poll, wait+`,"max":%d,"lease":"%.0fs"`, 1+h.random.IntN(6), h.span().Seconds()).Messages
	if expected && len(got) == 0 {
		h.Fatalf("%s got nothing, with %v free, %v out and %d blocked", name, free, s.out, blocked)
	}
	var taken []*modelMessage
	for _, delivered := range got {
		m := s.find(delivered.Key)
		free, _ = s.free(now, taken)
		// One poll may take several messages of a key, and need not.
		passed := slices.IndexFunc(free, func(each *modelMessage) bool {
			return each == m || !narrow && !slices.ContainsFunc(taken, func(t *modelMessage) bool { return s.keyShared && t.lane != "" && t.lane == each.lane })
		})
		if passed < 0 || free[passed] != m {
			h.Fatalf("%s got %v of %v, with %v free and %v out", name, m, keysOf(got), free, s.out)
		}
		s.lease(m, delivered.LeaseExpiresAt.AsTime())
		same(q, "the attempt of "+m.name, delivered.Attempt, m.attempt)
		taken = append(taken, m)
		delete(h.waiting, m.name)
		h.holding[name] = append(slices.DeleteFunc(h.holding[name], func(old *morrowv1.Message) bool { return old.Key == m.name }), delivered)
	}
}

// settle ends or extends a few deliveries, whose leases may have run out.
func (h *history) settle(name string, how func(*topic, *modelSubscription, *morrowv1.Message)) {
	for range min(len(h.holding[name]), 1+h.random.IntN(3)) {
		i := h.random.IntN(len(h.holding[name]))
		delivered := h.holding[name][i]
		h.holding[name] = slices.Delete(h.holding[name], i, i+1)
		if s, q := h.subs[name], h.as(name); s.find(delivered.Key) != nil {
			how(q, s, delivered)
		} else {
			same(q, "lost acks of a cancelled message", len(do(q, q.Ack, receiptsOf(delivered)).Lost), 1)
		}
	}
}

func (h *history) ackOne(q *topic, s *modelSubscription, delivered *morrowv1.Message) {
	q.ack(delivered)
	s.remove(delivered.Key)
}

func (h *history) failOne(q *topic, s *modelSubscription, delivered *morrowv1.Message) {
	switch m := s.find(delivered.Key); h.random.IntN(4) {
	case 0:
		q.nack(`"release":true`, delivered)
		m.end = time.Time{}
	case 1:
		extended := do(q, q.Extend, receiptsOf(delivered)+`,"lease":"%.0fs"`, h.span().Seconds())
		if len(extended.Lost) == 0 {
			m.end = extended.LeaseExpiresAt.AsTime()
		} else if !s.keyShared || m.end.After(h.now()) {
			h.Fatalf("%v could not be extended, though its key has gone to no one else", m)
		}
		h.holding[q.sub] = append(h.holding[q.sub], delivered)
	default:
		q.nack(fmt.Sprintf(`"delay":"%.0fs"`, float64(h.random.IntN(2))*h.span().Seconds()), delivered)
		states := do(q, q.Get, `"key":%q`, m.name).Subscriptions
		state := states[slices.IndexFunc(states, func(s *morrowv1.SubscriptionState) bool { return s.Name == q.sub })]
		h.turn++
		m.due, m.turn, m.attempt, m.open, m.end = state.DeliverAt.AsTime(), h.turn, m.attempt+1, false, time.Time{}
	}
}

func (h *history) cancelOrMove(name string) {
	backlog := h.subs[name].backlog
	if len(backlog) == 0 {
		return
	}
	key := backlog[h.random.IntN(len(backlog))].name
	if h.random.IntN(2) == 0 {
		same(h.topic, "cancelled before delivery", h.cancel(key)[0] == morrowv1.CancelOutcome_CANCEL_OUTCOME_CANCELLED, h.waiting[key])
		for _, s := range h.subs {
			s.remove(key)
		}
		return
	}
	moved := do(h.topic, h.Reschedule, `"key":%q,"delay":"%.0fs"`, key, float64(h.random.IntN(2))*h.span().Seconds())
	same(h.topic, "rescheduled", moved.Outcome == morrowv1.RescheduleOutcome_RESCHEDULE_OUTCOME_RESCHEDULED, h.waiting[key])
	if h.turn++; h.waiting[key] {
		for _, s := range h.subs {
			s.find(key).due, s.find(key).turn = moved.DeliverAt.AsTime(), h.turn
		}
	}
}

func (h *history) drain() {
	h.advance(3 * time.Hour)
	for _, name := range historySubscriptions {
		if h.subs[name].paused {
			h.changeSubscription(name, false)
		}
		for s := h.subs[name]; len(s.backlog) > 0; {
			before := len(s.backlog)
			for h.poll(name); len(h.holding[name]) > 0; {
				h.settle(name, h.ackOne)
			}
			if len(s.backlog) == before {
				h.Fatalf("%s is stuck with %v", name, s.backlog)
			}
		}
	}
	h.awaitDrained()
}

package state_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// take asks for records, and returns how many it got.
func (r *replica) take(sub *state.Subscription, consumer string, length int64, records ...record.Record) int {
	r.t.Helper()
	return len(r.do(leaseOf(r.Topic(orders), sub.Incarnation, consumer, length, records...)).Grants)
}

func (r *replica) at(millis int64) { r.nanos = (epoch + millis) * milli }

func TestDelaysRoundUpSoThatNothingIsEarly(t *testing.T) {
	for _, offset := range []int64{0, 1, milli / 2, milli - 1} {
		r := newReplica(t)
		sub := r.subscribe("billing", shared)
		r.nanos += offset
		r.do(schedule(message{when: 10}))
		asked := r.nanos + 10*milli
		if r.nanos = asked - 1; r.take(sub, "", 100, r.held(orders)...) != 0 {
			t.Errorf("scheduled %d ns into a millisecond: a nanosecond early", offset)
		}
		if r.nanos = asked + milli - 1; r.take(sub, "", 100, r.held(orders)...) != 1 {
			t.Errorf("scheduled %d ns into a millisecond: a whole millisecond late", offset)
		}
	}
}

func TestNoDelayIsDueAtOnce(t *testing.T) {
	r := newReplica(t)
	sub := r.subscribe("billing", shared)
	r.nanos += milli / 2
	r.do(schedule(message{}, message{kind: logv1.WhenKind_WHEN_KIND_LEVEL}, message{kind: logv1.WhenKind_WHEN_KIND_AT, when: epoch - 1000}))
	if got := r.take(sub, "", 100, r.held(orders)...); got != 3 {
		t.Errorf("%d of 3 are due", got)
	}
}

func TestLongDelaysAreHeldToTheMillisecond(t *testing.T) {
	const tenYears = 3653 * 24 * 3_600_000
	for _, delay := range []int64{1<<31 - 1, 1 << 31, 1<<31 + 1, 1<<32 - 1, 1 << 32, 1<<32 + 1, tenYears, settings.MaxAhead.Milliseconds()} {
		t.Run(fmt.Sprint(delay), func(t *testing.T) {
			r := newReplica(t)
			sub := r.subscribe("billing", shared)
			r.do(schedule(message{when: delay}))
			r.do(&logv1.Seal{})
			r.do(schedule(message{when: delay}))
			r = r.restored()
			for _, early := range []int64{0, delay % (1 << 31), delay - 1} {
				if r.at(early); early < delay && r.take(sub, "", 100, r.held(orders)...) != 0 {
					t.Fatalf("leased after %d ms", early)
				}
			}
			if r.at(delay); r.take(sub, "", 100, r.held(orders)...) != 2 {
				t.Fatal("not leased when due")
			}
		})
	}
}

func TestTTLCountsFromTheDueTime(t *testing.T) {
	r, s := newReplica(t), settings.DefaultTopic()
	s.Ttl = 100
	r.do(&logv1.PutTopic{Settings: s})
	sub := r.subscribe("billing", shared)
	r.do(schedule(message{when: 5000}, message{when: 5000}))
	held := r.held(orders)
	if r.at(5099); r.take(sub, "", 100, held[0]) != 1 {
		t.Error("dropped before its ttl")
	}
	if r.at(5100); r.take(sub, "", 100, held[1]) != 0 || r.Topic(orders).Expired != 1 {
		t.Error("not dropped and counted at its ttl")
	}
	if r.at(9000); r.take(sub, "", 100, held[0]) != 1 {
		t.Error("the ttl took a message that had gone out")
	}
}

func TestARepeatedAckSucceedsForTenMinutesAndIsThenForgotten(t *testing.T) {
	r := newReplica(t)
	sub := r.subscribe("billing", shared)
	r.do(schedule(make([]message, 30)...))
	held := r.held(orders)
	r.take(sub, "", 100, held...)
	// One ack a minute, so that they fall at every point of the memory's periods.
	for minute := range held {
		r.at(int64(minute) * 60_000)
		lost := r.do(&logv1.Ack{Deliveries: firstDeliveries(sub, held[:minute+1]...)}).Lost
		for acked := range minute + 1 {
			if age, forgotten := minute-acked, slices.Contains(lost, acked); age <= 10 && forgotten || age > 15 && !forgotten {
				t.Fatalf("an ack of %d minutes ago: forgotten is %t", age, forgotten)
			}
		}
	}
}

func (r *replica) repeats(requestID string) bool {
	c := command(orders, schedule(message{}))
	c.Request = &logv1.Request{Id: requestID}
	results, _ := r.apply(c)
	must(r.t, results[0].Err)
	return results[0].Repeat
}

func TestARequestIDIsRememberedForTenMinutes(t *testing.T) {
	r := newReplica(t)
	r.repeats("first")
	r = r.restored()
	if r.at(600_000); !r.repeats("first") || r.Topic(orders).Held != 1 {
		t.Error("forgotten at ten minutes")
	}
	if r.at(600_001); r.repeats("first") || r.Topic(orders).Held != 2 {
		t.Error("remembered after ten minutes")
	}
}

func TestTheOldestRequestIDsGoWhenTheirBudgetIsFull(t *testing.T) {
	r := newReplica(t)
	r.limits.RequestBytes = 2500
	for i := range int64(100) {
		r.at(i * 1000)
		r.repeats(fmt.Sprint(i))
	}
	r.apply()
	var kept []int
	for i := range 100 {
		if r.Remembers(r.Topic(orders), fmt.Sprint(i)) {
			kept = append(kept, i)
		}
	}
	if len(kept) < 5 || len(kept) > 12 || kept[0] != 100-len(kept) {
		t.Fatalf("kept %v, want the last ten or so", kept)
	}
	if got, want := r.RequestWindow(), int64(len(kept))*1000; got != want {
		t.Errorf("the window is reported as %d ms, want %d", got, want)
	}
}

func TestALeaseThatEndsEarlyKeepsOtherConsumersOutNoLonger(t *testing.T) {
	const hour = 3_600_000
	for name, end := range map[string]func(*logv1.Deliveries) *logv1.Command{
		"ack":     func(d *logv1.Deliveries) *logv1.Command { return command(orders, &logv1.Ack{Deliveries: d}) },
		"release": func(d *logv1.Deliveries) *logv1.Command { return command(orders, &logv1.Release{Deliveries: d}) },
		"extend": func(d *logv1.Deliveries) *logv1.Command {
			return command(orders, &logv1.Extend{Deliveries: d, Length: 100})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplica(t)
			sub := r.subscribe("billing", failover)
			r.do(schedule(message{}, message{}))
			held := r.held(orders)
			r.take(sub, "ann", 1000, held[0])
			r.take(sub, "ann", hour, held[1])
			r.apply(end(firstDeliveries(sub, held[1])))
			if r.at(1000 + sub.Settings.Lease - 1); r.take(sub, "bob", 100, held[0]) != 0 {
				t.Error("bob took over within a lease's length of ann's last lease")
			}
			if r.at(1000 + sub.Settings.Lease); r.take(sub, "bob", 100, held[0]) != 1 {
				t.Error("bob is kept out by a lease that has ended")
			}
		})
	}
}

func TestAReplacedHolderCannotReviveItsLeases(t *testing.T) {
	for _, kind := range []logv1.SubscriptionType{exclusive, failover, keyShared} {
		r := newReplica(t)
		sub := r.subscribe("billing", kind)
		m := message{Content: record.Content{OrderingKey: "customer-1"}}
		r.do(schedule(m, m))
		held := r.held(orders)
		r.take(sub, "ann", 100, held...)
		if r.at(60_000); r.take(sub, "bob", 100, held[0]) != 1 {
			t.Fatalf("%v: bob cannot take over", kind)
		}
		if lost := r.do(&logv1.Extend{Deliveries: firstDeliveries(sub, held[1])}).Lost; len(lost) != 1 {
			t.Errorf("%v: ann holds a lease beside bob", kind)
		}
		if acked := r.do(&logv1.Ack{Deliveries: firstDeliveries(sub, held[1])}).Removed; acked != 1 {
			t.Errorf("%v: ann cannot ack what no one else has had", kind)
		}
	}
}

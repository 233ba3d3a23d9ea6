package state_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func (r *replica) upgradeTo(v format.Version) *replica {
	results, _ := r.apply(command("", &logv1.UpgradeFormat{Format: uint32(v)}))
	must(r.t, results[0].Err)
	return r
}

// try schedules one message. A repeat gives its first try in milliseconds after the epoch.
func (r *replica) try(topic, id string, firstTry ...int64) state.Result {
	c := command(topic, schedule(message{}))
	c.Request = &logv1.Request{Id: id}
	for _, at := range firstTry {
		c.Request.FirstTry = epoch + at
	}
	results, _ := r.apply(c)
	return results[0]
}

func forgotten(r state.Result) bool {
	return refusal.Reason(r.Err) == morrowv1.Reason_REASON_REQUEST_ID_FORGOTTEN
}

func (r *replica) remembered(topic string, ids int) (n int) {
	for i := range ids {
		if r.Remembers(r.Topic(topic), fmt.Sprint(i)) {
			n++
		}
	}
	return n
}

func TestRequestIDsAreEvictedFromTheTenantAndTopicThatUseMost(t *testing.T) {
	r := newReplicaAt(t, format.V2)
	r.limits.RequestBytes = 60_000
	const quiet, neighbour, rival = "mail/eu/digests", "shop/eu/refunds", "bank/eu/transfers"
	busy := []string{orders, "shop/us/orders", "shop/us/carts"}
	for i := range 2000 {
		r.at(int64(i) * 10)
		if i < 20 {
			r.try(quiet, fmt.Sprint(i))
			r.try(neighbour, fmt.Sprint(i))
		}
		for _, topic := range append(busy, rival) {
			r.try(topic, fmt.Sprint(i))
		}
	}
	if a, b := r.remembered(quiet, 20), r.remembered(neighbour, 20); a != 20 || b != 20 {
		t.Errorf("a quiet tenant keeps %d of 20 ids, and a quiet topic of a busy tenant %d", a, b)
	}
	whole := r.remembered(rival, 2000)
	if whole < 450 || whole > 550 {
		t.Errorf("a busy tenant keeps %d ids in half of the budget", whole)
	}
	for _, topic := range busy {
		if n := r.remembered(topic, 2000); n < whole/4 || n > whole/3+10 {
			t.Errorf("%s, one of its tenant's three busy topics, keeps %d ids, and the other tenant %d", topic, n, whole)
		}
	}
	if got, want := r.RequestWindow(), int64(r.remembered(orders, 2000))*10; got < want-20 || got > want+20 {
		t.Errorf("the window is reported as %d ms, want %d", got, want)
	}
	if result := r.try(quiet, "never arrived", 0); result.Err != nil {
		t.Errorf("the evictions of others refuse a quiet topic's repeat: %v", result.Err)
	}
}

func TestARestoredReplicaEvictsTheSameRequestIDs(t *testing.T) {
	r := newReplicaAt(t, format.V2)
	r.limits.RequestBytes, r.limits.Memory = 6000, 5000
	random, twin := rand.New(rand.NewPCG(1, 2)), r.restored()
	for step := range 3000 {
		r.nanos += oneOf[int64](random, -300, 0, 0, 0, 0, 10, 50, 400) * milli
		twin.nanos = r.nanos
		topic, id := fmt.Sprintf("t%d/n/%d", random.IntN(3), random.IntN(1+random.IntN(4))), fmt.Sprint(random.IntN(200))
		firstTry := r.nanos/milli - epoch - random.Int64N(4000)
		if a, b := r.try(topic, id, firstTry), twin.try(topic, id, firstTry); !sameResult(a, b) {
			t.Fatalf("step %d gives %+v, and after a restore %+v", step, a, b)
		}
		if step%100 == 99 {
			if !bytes.Equal(r.image(), twin.image()) {
				t.Fatal("the restored replica has another snapshot")
			}
			twin = r.restored()
		}
	}
}

func TestARepeatThatStatesItsFirstTryNeverRunsTwice(t *testing.T) {
	flood := func(r *replica) {
		for i := range 200 {
			r.try(orders, fmt.Sprint(i))
		}
	}
	for name, forget := range map[string]func(*replica){
		"expired": func(r *replica) { r.at(602_000) },
		"evicted": flood,
		"deleted": func(r *replica) { r.do(&logv1.DeleteTopic{}) },
		"deleted long ago": func(r *replica) {
			r.do(&logv1.DeleteTopic{})
			r.at(700_000)
		},
	} {
		for _, first := range []format.Version{format.V1, format.V2} {
			t.Run(fmt.Sprint(name, " at format ", first), func(t *testing.T) {
				r := newReplicaAt(t, first)
				r.limits.RequestBytes = 5000
				r.at(1000)
				must(t, r.try(orders, "first").Err)
				r.at(2000)
				forget(r)
				r = r.restored().upgradeTo(format.V2).restored()
				r.apply()
				before := r.image()
				if result := r.try(orders, "first", 1000); !forgotten(result) {
					t.Fatalf("the repeat gives %+v", result)
				}
				if !bytes.Equal(r.image(), before) {
					t.Error("the refused repeat left a trace")
				}
				if result := r.try(orders, "later", r.nanos/milli-epoch+1); result.Err != nil || result.Repeat {
					t.Errorf("the repeat of a later try, which never arrived, gives %+v", result)
				}
			})
		}
	}
}

func TestRequestIDsOutlastTheUpgrade(t *testing.T) {
	r := newReplica(t)
	r.nanos += 123
	old := r.try(orders, "old")
	r.at(300_000)
	twin := r.restored().upgradeTo(format.V2)
	if r.upgradeTo(format.V2); !bytes.Equal(r.image(), twin.image()) {
		t.Fatal("a restored replica upgrades to another state")
	}
	if result := r.try(orders, "never arrived", -1000); result.Err != nil {
		t.Errorf("nothing was forgotten, and a repeat from before the upgrade gives %v", result.Err)
	}
	r = r.restored()
	r.at(600_000)
	if again := r.try(orders, "old", 0); !again.Repeat || !proto.Equal(again.Answer, old.Answer) {
		t.Errorf("the repeat gives %+v, and the first try gave %+v", again, old)
	}
	if r.at(601_000); !forgotten(r.try(orders, "old", 0)) {
		t.Error("its ten minutes count from the upgrade")
	}
}

func TestAnUpgradeWithoutATimeVouchesForNoExpiredRequestID(t *testing.T) {
	r := newReplica(t)
	r.try(orders, "first")
	r.at(700_000)
	r.apply()
	r.nanos = 0
	r.upgradeTo(format.V2).at(701_000)
	if result := r.try(orders, "first", 0); !forgotten(result) {
		t.Errorf("the repeat gives %+v", result)
	}
}

func TestFormatOneDisregardsTheFirstTry(t *testing.T) {
	r := newReplica(t)
	r.try(orders, "first")
	if r.at(700_000); r.try(orders, "first", 0).Err != nil || r.Topic(orders).Held != 2 {
		t.Error("it does not do as the release does")
	}
}

func TestRequestIDsTakeAboutTheMemoryThatTheyAreCharged(t *testing.T) {
	const budget, calls = 4 << 20, 150_000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	r := newReplicaAt(t, format.V2)
	r.limits.RequestBytes = budget
	before := heap()
	for i := range calls {
		r.try(orders, fmt.Sprint(i))
	}
	r.do(&logv1.Purge{})
	used, kept := heap()-before, int64(r.remembered(orders, calls))
	t.Logf("%d ids, each charged %d bytes, with %d on the heap and %d in a snapshot", kept, budget/kept, used/kept, int64(len(r.image()))/kept)
	if kept < budget/64 || used > budget*3/2 {
		t.Errorf("a budget of %d keeps %d ids in %d bytes", budget, kept, used)
	}
	r.at(300_000)
	r.try(orders, "one that stays")
	r.at(602_000)
	if r.apply(); heap()-before > budget/8 || !r.Remembers(r.Topic(orders), "one that stays") {
		t.Error("ids that have expired still take memory")
	}
}

package backlog

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/internal/storage/ledgerstore/storagetest"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// overdue is the one step of ListTopics.
var overdue = Steps{From: now + 1, Length: 1}

func at(due int64) func(int) (int64, int) { return func(int) (int64, int) { return due, 10 } }

func (r *replica) expectForecast(steps Steps, want ...int64) {
	r.t.Helper()
	got, err := r.Forecast(r.t.Context(), orders, steps, now)
	if must(r.t, err); !slices.Equal(got, want) {
		r.t.Fatalf("the forecast for %+v is %v, want %v", steps, got, want)
	}
}

func (r *replica) naiveForecast(steps Steps, all []record.Record) []int64 {
	counts := make([]int64, steps.Count+2)
	for _, each := range all {
		if r.topic().Holds(each.Slot) {
			counts[steps.index(each.Due)]++
		}
	}
	return counts
}

func TestCancellingLaterMessagesLeavesTheOverdueOnes(t *testing.T) {
	r := newReplica(t, 8<<20)
	r.schedule(5000, at(now-10*minute))
	later := r.schedule(50_000, at(now+2*hour))
	r.seal()
	r.remove(later[:10_000]...)
	r.expectForecast(overdue, 5000, 40_000)
}

func TestADayThatWasCancelledIsForecastEmpty(t *testing.T) {
	r := newReplica(t, 8<<20)
	tomorrow := r.schedule(10_000, func(i int) (int64, int) { return now + day + int64(i)*1000, 10 })
	r.schedule(45_000, func(i int) (int64, int) { return now + 2*day + int64(i)*1000, 10 })
	r.seal()
	r.remove(tomorrow...)
	r.expectForecast(Steps{From: now, Length: day, Count: 3}, 0, 0, 0, 45_000, 0)
}

func TestStepsThatCutASegmentAreExactAndReadItOnce(t *testing.T) {
	r := newReplica(t, 8<<20)
	first := r.schedule(1000, at(now))
	r.schedule(7, at(now+minute))
	r.schedule(3000, at(now+4*minute))
	r.seal()
	steps := Steps{From: now, Length: minute, Count: 5}
	r.expectForecast(steps, 0, 1000, 7, 0, 0, 3000, 0)
	r.reads.Store(0)
	r.remove(first[:600]...)
	r.expectForecast(steps, 0, 400, 7, 0, 0, 3000, 0)
	if reads := r.reads.Load(); reads > 0 {
		t.Errorf("the second forecast took %d reads", reads)
	}
}

func TestADamagedSegmentIsSpreadEvenly(t *testing.T) {
	r := newReplica(t, 8<<20)
	r.schedule(500, at(now))
	r.schedule(100, at(now+2*minute-1))
	r.seal()
	name := ledgerstore.FileName(r.topic().Buckets[0].ID)
	content := r.folder.Content(name)
	content[2000]++
	r.folder.Overwrite(name, content)
	r.expectForecast(Steps{From: now, Length: minute, Count: 2}, 0, 300, 300, 0)
}

func TestAForecastIsExactThroughRemovalsSealsAndMerges(t *testing.T) {
	for seed := range uint64(6) {
		rng, r, built := rand.New(rand.NewPCG(seed, 0)), newReplica(t, 1<<20), seed%2 == 0
		if !built {
			r.folder.Before(func(storagetest.Step, string) error { return errors.New("the disk is away") })
		}
		var all []record.Record
		for round := range 12 {
			spread := []int64{10, 10 * minute, 2 * day}[rng.IntN(3)]
			all = append(all, r.schedule(1+rng.IntN(6000), func(int) (int64, int) { return now - spread/4 + rng.Int64N(spread), rng.IntN(100) })...)
			r.do(&logv1.Command{Op: &logv1.Command_Seal{Seal: &logv1.Seal{}}})
			if b := r.topic().Buckets; round%3 == 2 && len(b) > 1 {
				r.do(&logv1.Command{Op: &logv1.Command_Merge{Merge: &logv1.Merge{Runs: []*logv1.Merge_Run{{Buckets: []uint64{b[0].ID, b[1].ID}}}}}})
			}
			if built {
				r.awaitLedgers()
			}
			from, odds := now+rng.Int64N(spread)-spread/2, 1+rng.IntN(4)
			r.remove(slices.DeleteFunc(slices.Clone(all), func(each record.Record) bool {
				return each.Due < from || each.Due > from+spread/3 || rng.IntN(odds) > 0
			})...)
			for _, steps := range []Steps{overdue, {From: now - rng.Int64N(spread), Length: 1 + spread/20, Count: 1 + rng.IntN(30)}} {
				r.expectForecast(steps, r.naiveForecast(steps, all)...)
			}
		}
	}
}

func TestAForecastPastItsBudgetAddsUpAndBecomesExact(t *testing.T) {
	r := newReplica(t, 8<<20)
	all := r.schedule(60_000, func(i int) (int64, int) { return now + int64(i-20_000)*100, 10 })
	r.seal()
	steps := Steps{From: now, Length: 10 * minute, Count: 7}
	ask := func() (counts []int64, spent budget) {
		f := &forecast{Steps: steps, now: now, counting: 1, splitting: fullBudget}
		counts, err := r.forecast(t.Context(), orders, f)
		must(t, err)
		total := int64(0)
		for _, n := range counts {
			total += n
		}
		if total != r.topic().Held {
			t.Fatalf("%v does not add up to %d", counts, r.topic().Held)
		}
		return counts, 1 - f.counting
	}

	r.remove(all[:15_000]...)
	if counts, _ := ask(); !slices.Equal(counts, r.naiveForecast(steps, all)) {
		t.Errorf("after deliveries in order the estimate is %v, want %v", counts, r.naiveForecast(steps, all))
	}
	r.remove(all[40_000:55_000]...)
	calls := 0
	for counts, spent := ask(); spent > 0; counts, spent = ask() {
		if calls++; spent > 6000*slotCost || calls > 20 {
			t.Fatalf("call %d spent %d and gave %v", calls, spent, counts)
		}
	}
	if counts, _ := ask(); calls < 2 || !slices.Equal(counts, r.naiveForecast(steps, all)) {
		t.Errorf("after %d calls the forecast is %v, want %v", calls, counts, r.naiveForecast(steps, all))
	}
}

func TestTalliesStayWithinTheirBound(t *testing.T) {
	var ts tallies
	for i := range uint64(3 * maxCachedParts / maxParts) {
		key := held.keyOf(i / 2)
		ts.put(key, tally{parts: make([]part, maxParts)})
		if _, ok := ts.get(key); !ok || len(ts.known)*maxParts != ts.parts || ts.parts > maxCachedParts {
			t.Fatalf("%d tallies count as %d parts; the last is there: %v", len(ts.known), ts.parts, ok)
		}
	}
}

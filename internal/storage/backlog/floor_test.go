package backlog

import (
	"testing"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const allDue = now + 100_000

// partlyDrained has one subscription and one bucket, whose first records are gone.
func partlyDrained(t *testing.T, version format.Version, gone int) (r *replica, left []record.Record) {
	r = newReplica(t, 1)
	_, err := r.Propose(t.Context(), &logv1.Command{Op: &logv1.Command_UpgradeFormat{UpgradeFormat: &logv1.UpgradeFormat{Format: uint32(version)}}})
	must(t, err)
	left = r.bucket(100_000, func(i int) (int64, int, bool) { return now + int64(i), 0, i < gone })
	small := settings.DefaultTopic()
	small.MinIndexCountPerBucket = 1000
	r.do(&logv1.Command{Op: &logv1.Command_PutTopic{PutTopic: &logv1.PutTopic{Revision: r.topic().Revision, Settings: small}}})
	r.do(&logv1.Command{Op: &logv1.Command_PutSubscription{PutSubscription: &logv1.PutSubscription{Name: "work", Settings: &logv1.SubscriptionSettings{}}}})
	return r, left
}

func (r *replica) readsOfANewLeader(set Set, want record.Position) int64 {
	r.t.Helper()
	before := r.reads.Load()
	if got, err := NewReader(r).Oldest(r.t.Context(), set); err != nil || got != want {
		r.t.Fatalf("the oldest is %v, want %v: %v", got, want, err)
	}
	return r.reads.Load() - before
}

func TestAFloorSparesANewLeaderWhatHasBeenDelivered(t *testing.T) {
	r, left := partlyDrained(t, format.V2, 95_000)
	sets := []Set{{Topic: orders}, {Topic: orders, Kind: Waiting}, {Topic: orders, Subscription: r.topic().Subscriptions[0].Incarnation}}
	without := r.readsOfANewLeader(sets[0], left[0].Position)
	r.FloorRaiser(r).Run(t.Context(), allDue)
	for _, set := range sets {
		if with := r.readsOfANewLeader(set, left[0].Position); with > without/2 {
			t.Errorf("%+v takes %d reads with a floor, and %d without", set, with, without)
		}
	}

	overdue := r.schedule(1, func(int) (int64, int) { return now - 1000, 0 })[0]
	r.seal()
	merge := &logv1.Merge_Run{Buckets: []uint64{r.topic().Buckets[0].ID, r.topic().Buckets[1].ID}}
	for _, then := range []*logv1.Merge{{}, {Runs: []*logv1.Merge_Run{merge}}} {
		r.do(&logv1.Command{Op: &logv1.Command_Merge{Merge: then}})
		r.awaitLedgers()
		for _, set := range sets {
			r.readsOfANewLeader(set, overdue.Position)
		}
	}
}

func TestNoFloorIsRaisedForAFewRecordsOrAtFormat1(t *testing.T) {
	for version, gone := range map[format.Version]int{format.V1: 95_000, format.V2: 7999} {
		r, _ := partlyDrained(t, version, gone)
		before := r.reads.Load()
		r.FloorRaiser(r).Run(t.Context(), allDue)
		if floor, reads := r.topic().Subscriptions[0].Floor, r.reads.Load()-before; floor != (state.Floor{}) || reads > 0 {
			t.Errorf("at format %d the floor is %+v, after %d reads", version, floor, reads)
		}
	}
}

func TestAFloorThatCannotRiseIsSearchedForOnce(t *testing.T) {
	r, _ := partlyDrained(t, format.V2, 95_000)
	r.FloorRaiser(r).Run(t.Context(), allDue)
	next := NewReader(r).FloorRaiser(r)
	next.Run(t.Context(), allDue)
	next.reader = NewReader(r) // or its cache would hide a search
	before := r.reads.Load()
	if next.Run(t.Context(), allDue); r.reads.Load() > before {
		t.Error("a round read ledgers, though no record had gone since the last")
	}
}

func TestAFloorStaysOutOfTheFuture(t *testing.T) {
	r, _ := partlyDrained(t, format.V2, 95_000)
	r.FloorRaiser(r).Run(t.Context(), now+5)
	if floor := r.topic().Subscriptions[0].Floor; floor.Due != now+5 {
		t.Errorf("the floor is %+v", floor)
	}
}

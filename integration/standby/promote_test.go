package standby

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestAStandbyOnlyReadsUntilItTakesTheOldClustersPlace(t *testing.T) {
	for _, groups := range []int{0, 3} {
		t.Run(fmt.Sprint(groups, " groups"), func(t *testing.T) {
			w := newWorld(t)
			// It starts first, and so follows the cluster from before it has groups.
			second := w.stopped("--standby")
			w.must(second.first.Start())
			if view := second.describe(); !view.Standby || view.ShippedAt != nil || view.Nodes[0].CaughtUp {
				t.Fatalf("with nothing to follow, it says %v", view)
			}
			_, err := second.promote(true)
			w.expectRefusal(err, morrowv1.Reason_REASON_NOT_PROMOTABLE)
			first := w.start(3, 0)
			stock := first.stock("stock")
			if second.caughtUp(); groups > 0 {
				first.SetGroups(groups, 0)
				_, err := first.api().PutTopic(w.ctx(), &morrowv1.PutTopicRequest{Topic: orders, Config: &morrowv1.TopicConfig{Partitions: new(int32(groups))}})
				w.must(err)
			}
			first.order("acked")
			first.delivers("acked")
			first.order("a", "b", "c", "d")

			// A new leader goes on with the same generation, and a standby with what it has.
			leader := first.Leader()
			leader.Kill()
			second.first.Kill()
			first.Start(leader)
			first.order("e")
			second.Start(second.first)
			second.caughtUp()
			if bases := w.keys(`group-0/.*base`); len(bases) != 1 {
				t.Fatalf("the bases are %v", bases)
			}
			second.has(stock)
			second.holds("a", "b", "c", "d", "e")
			second.refusesChanges(morrowv1.Reason_REASON_STANDBY)
			second.awaitMetric("morrow_standby", 1, 1)
			_, err = first.promote(false)
			w.expectRefusal(err, morrowv1.Reason_REASON_NOT_PROMOTABLE)

			old := first.describe().ClusterId
			first.order("f")
			written := time.Now()
			promoted, err := second.promote(false)
			w.must(err)
			if promoted.MayHaveLost.AsDuration() > 0 && promoted.ShippedAt.AsTime().Before(written) {
				second.order("f") // a machine that stalls has the right to lose it
			}
			if view := second.describe(); view.Standby || !promoted.Fenced || view.ClusterId != promoted.ClusterId || view.SourceClusterId != old {
				t.Fatalf("after %v, it says %v", promoted, view)
			}
			second.delivers("a", "b", "c", "d", "e", "f")
			_, err = second.promote(false)
			w.expectRefusal(err, morrowv1.Reason_REASON_NOT_PROMOTABLE)

			first.awaitFence(promoted.ClusterId)
			first.has(stock)
			first.kill()

			second.Add()
			second.order("g")
			second.Stop(second.first)
			second.Start(second.first) // still with --standby
			second.has(stock)
			second.holds("g")
			second.WaitAgreed()
		})
	}
}

func (r region) refusesChanges(reason morrowv1.Reason) {
	r.t.Helper()
	_, err := r.api().Schedule(r.ctx(), order("refused"))
	r.expectRefusal(err, reason)
	_, err = r.api().Poll(r.ctx(), &morrowv1.PollRequest{Topic: orders})
	r.expectRefusal(err, reason)
	_, err = r.first.JSON().PurgeTopic(r.ctx(), &morrowv1.PurgeTopicRequest{Topic: orders})
	r.expectRefusal(err, reason)
	_, err = r.api().SetGroups(r.ctx(), &morrowv1.SetGroupsRequest{Groups: 5})
	r.expectRefusal(err, reason)
}

func (r region) awaitFence(successor string) {
	r.t.Helper()
	for _, n := range r.Nodes() {
		region{r.Test, r.world, n}.awaitMetric("morrow_fenced", 1, 1)
	}
	if view := r.describe(); view.FencedBy != successor {
		r.t.Fatalf("it says %v, and not that %s has fenced it", view, successor)
	}
	r.refusesChanges(morrowv1.Reason_REASON_FENCED)
}

func TestARegionThatComesBackIsFencedFromItsStartAndCanTakeOverAgain(t *testing.T) {
	w := newWorld(t)
	first := w.start(1, 0)
	first.order("shipped")
	second, third := w.standby(), w.standby()
	second.caughtUp()
	third.caughtUp()
	w.SetFault(down)
	cut := time.Now()
	first.order("lost")
	first.kill()
	w.SetFault(up)

	promoted, err := second.promote(false)
	w.must(err)
	if at := promoted.ShippedAt.AsTime(); at.After(cut) || at.Add(promoted.MayHaveLost.AsDuration()).Before(cut) {
		t.Fatalf("the store was cut off at %s, and Promote says %v", cut, promoted)
	}
	second.holds("shipped")
	_, err = third.promote(false)
	w.expectError(err, promoted.ClusterId, "already been promoted")
	third.kill()

	first.Start(first.first)
	first.awaitFence(promoted.ClusterId)
	first.holds("lost", "shipped")
	first.kill()
	w.SetFault(down)
	first.Start(first.first)
	first.refusesChanges(morrowv1.Reason_REASON_FENCED)
	first.kill()
	w.SetFault(up)

	first.first.SetFlags("--standby")
	first.refusesToStart("give an empty folder")
	first.Wipe(first.first)
	first.Start(first.first)
	second.order("later")
	// The fence is written ahead, so that no stall of this machine can outlast Promote's wait for the last write.
	fence := fmt.Appendf(nil, `{"successor":%q}`, first.describe().ClusterId)
	w.must(w.Bucket.WriteAll(w.ctx(), promoted.ClusterId+"/fence", fence, nil))
	second.awaitFence(first.describe().ClusterId)
	second.caughtUp()
	if promoted, err = first.promote(false); err != nil || promoted.MayHaveLost == nil || promoted.MayHaveLost.AsDuration() != 0 {
		t.Fatalf("a planned move gives %v, %v", promoted, err)
	}
	first.delivers("later", "shipped")
}

func TestAPollThatWaitsGetsNothingOnceTheClusterIsFenced(t *testing.T) {
	w := newWorld(t)
	first := w.start(1, 0)
	request := order("tomorrow")
	request.Messages[0].Delay = durationpb.New(24 * time.Hour)
	_, err := first.api().Schedule(w.ctx(), request)
	w.must(err)
	second := w.standby()
	polled := make(chan error, 1)
	go func() {
		response, err := first.api().Poll(t.Context(), &morrowv1.PollRequest{Topic: orders, Wait: durationpb.New(time.Minute)})
		if err == nil {
			err = fmt.Errorf("the poll has got %v", response)
		}
		polled <- err
	}()
	second.caughtUp()
	promoted, err := second.promote(false)
	w.must(err)
	first.awaitFence(promoted.ClusterId)
	first.SetFaults(first.first, testcluster.Faults{ClockOffset: 25 * time.Hour})
	w.expectRefusal(<-polled, morrowv1.Reason_REASON_FENCED)
}

func TestWithoutTheStoreOnlyForcePromotesAndTheFenceFollows(t *testing.T) {
	w := newWorld(t)
	first := w.start(1, 0)
	first.order("a")
	second := w.standby()
	second.caughtUp()
	w.SetFault(down)
	second.kill()
	second.first.SetFlags()
	second.refusesToStart("start it with --standby")
	w.expectError(second.first.Offline(w.ctx(), "recover", "--force"), "promote")
	second.first.SetFlags("--standby")
	w.must(second.first.Start())
	second.awaitMetric("morrow_standby_lag_seconds", math.Inf(1), math.Inf(1))
	second.holds("a")

	_, err := second.promote(false)
	w.expectRefusal(err, morrowv1.Reason_REASON_STORE_UNAVAILABLE)
	promoted, err := second.promote(true)
	if w.must(err); promoted.Fenced || promoted.ShippedAt != nil || promoted.MayHaveLost != nil {
		t.Fatalf("Promote says %v", promoted)
	}
	second.delivers("a")
	first.delivers("a")

	second.kill()
	second.Start(second.first)
	second.awaitMetric("morrow_fence_owed", 1, 1)
	w.SetFault(up)
	first.awaitFence(promoted.ClusterId)
	second.awaitMetric("morrow_fence_owed", 0, 0)
}

// A crash may leave any of the replicas seceded, in a folder that is still a standby's.
func TestAPromotionThatWasCutShortCanBeRepeated(t *testing.T) {
	w := newWorld(t)
	first := w.start(1, 2)
	stock := first.stock("stock")
	first.order("a")
	second := w.standby()
	second.caughtUp()
	first.kill()
	second.kill()
	// A restore leaves its replicas as Promote does.
	seceded := w.stopped()
	w.must(seceded.first.Offline(w.ctx(), "restore", w.URL))
	w.must(os.RemoveAll(filepath.Join(seceded.first.Dir, "group-1")))
	w.must(os.CopyFS(filepath.Join(seceded.first.Dir, "group-1"), os.DirFS(filepath.Join(second.first.Dir, "group-1"))))
	path := filepath.Join(seceded.first.Dir, "node.json")
	identity, err := os.ReadFile(path)
	w.must(err)
	w.must(os.WriteFile(path, bytes.Replace(identity, []byte("{"), []byte(`{"standby":true,`), 1), 0o600))

	for _, force := range []bool{false, true} {
		third := w.stopped("--standby")
		w.must(os.CopyFS(third.first.Dir, os.DirFS(seceded.first.Dir)))
		if force {
			w.SetFault(down)
		}
		w.must(third.first.Start())
		if third.describe(); !force {
			w.must(third.first.WaitReady(w.ctx()))
		}
		_, err := third.promote(force)
		w.must(err)
		third.has(stock)
		third.delivers("a")
		third.kill()
	}
}

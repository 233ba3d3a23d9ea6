package standby

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/teststore"
	"github.com/morrow/morrow/integration/rig/workload"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestWhileTheStoreFailsTheClusterWorksAndShowsItsLagAndThenResumes(t *testing.T) {
	w := newWorld(t)
	first := w.start(1, 0)
	second := w.standby()
	for name, fault := range map[string]teststore.Fault{"503": {Status: 503}, "stall": {Stall: true}, "drop": {Drop: true}} {
		w.SetFault(fault)
		first.order("acked after " + name)
		first.delivers("acked after " + name)
		first.awaitMetric(`morrow_ship_lag_seconds{group="0"}`, 0.5, math.MaxFloat64)
		second.awaitMetric("morrow_standby_lag_seconds", 0.5, math.MaxFloat64)
		w.SetFault(up)
		second.caughtUp()
		second.holds()
	}
	if bases := w.keys(`\.base$`); len(bases) != 1 {
		t.Fatalf("the bases are %v", bases)
	}
	w.SetFault(teststore.Fault{Stall: true})
	first.order("unshipped")
	first.awaitMetric(`morrow_ship_lag_seconds{group="0"}`, 0.5, math.MaxFloat64)
	first.Stop(first.first)
	second.Stop(second.first)
}

func TestAGapInTheLogBeginsAGenerationThatTheStandbyTakesUp(t *testing.T) {
	w := newWorld(t, "--snapshot-after=1KiB", "--log-keep=1B")
	first := w.start(1, 0)
	first.order("a")
	second := w.standby()
	second.caughtUp()
	before := moment()
	first.caughtUp()

	first.Stop(first.first)
	first.first.SetFlags("--ship-every=0s")
	first.Start(first.first)
	stock := first.stock("stock")
	first.Eventually(func(ctx context.Context) error {
		// The log keeps its last entry before the snapshot, and so a small one must follow the stock.
		_, err := first.api().PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: orders})
		return errors.Join(err, first.checkMetric(ctx, "morrow_raft_log_bytes", 0, 5000))
	})
	first.Stop(first.first)
	first.first.SetFlags()
	first.Start(first.first)
	first.awaitLog("shipping begins again")
	first.order("b")

	second.caughtUp()
	second.has(stock)
	second.holds("a", "b")
	w.restore("--to", before).holds("a")
}

func TestAStandbyThatWasAwayForLongerThanIsKeptStartsFromABase(t *testing.T) {
	w := newWorld(t, "--ship-keep=1s")
	first := w.start(1, 0)
	second := w.standby()
	second.kill()
	stock := first.stock("stock")
	first.caughtUp()
	missed := w.keys(`\.log$`)
	first.Eventually(func(context.Context) error {
		if left := w.keys(`\.log$`); slices.ContainsFunc(missed, func(key string) bool { return slices.Contains(left, key) }) {
			return fmt.Errorf("the store still has %v", left)
		}
		return nil
	})
	second.Start(second.first)
	second.caughtUp()
	second.has(stock)
}

// The node is killed as it sends each kind of request, which the store then carries out or does not.
func TestACrashAtEachStepLosesNothingShippedAndLeavesNoObjectForGood(t *testing.T) {
	for _, outcome := range []teststore.Fault{down, {Drop: true}} {
		t.Run(fmt.Sprint("carried out: ", outcome.Drop), func(t *testing.T) {
			w := newWorld(t, "--ship-keep=1s", "--object-grace=1s")
			source := w.stopped()
			// Until the first head there is nothing to restore.
			for _, step := range []string{"PUT clusters/", "PUT .base", "PUT /head"} {
				source.crashAt(step, outcome, func() { w.must(source.first.Start()) })
			}
			var orders []string
			var stock workload.Stock
			for i, step := range []string{"PUT .log", "PUT /head", "PUT .ledger", "PUT .base", "DELETE .base", "DELETE .log", "DELETE .ledger"} {
				source.Start(source.first)
				orders = append(orders, fmt.Sprint("order ", i))
				source.order(orders[i])
				older := stock
				stock = source.stock(fmt.Sprint("stock-", i))
				source.caughtUp()
				source.crashAt(step, outcome, func() {
					// Either may meet the crash.
					_, _ = source.api().DeleteTopic(w.ctx(), &morrowv1.DeleteTopicRequest{Topic: older.Topic})
					source.keepWriting()
				})
				restored := w.restore()
				restored.holds(orders...)
				restored.has(stock)
				restored.kill()
			}

			source.Start(source.first)
			topics, err := source.api().ListTopics(w.ctx(), &morrowv1.ListTopicsRequest{})
			w.must(err)
			for _, topic := range topics.Topics {
				_, err := source.api().DeleteTopic(w.ctx(), &morrowv1.DeleteTopicRequest{Topic: topic.Topic})
				w.must(err)
			}
			source.Eventually(func(context.Context) error {
				if keys := w.keys(""); len(keys) != 3 || len(w.keys(`^clusters/|/head$|\.base$`)) != 3 {
					return fmt.Errorf("the store has %v", keys)
				}
				return nil
			})
		})
	}
}

// keepWriting makes new ledgers until the node is gone.
func (r region) keepWriting() {
	_, _ = r.api().PutTopic(r.ctx(), &morrowv1.PutTopicRequest{Topic: "filler", Config: workload.SmallBuckets()})
	request := &morrowv1.ScheduleRequest{Topic: "filler", Messages: slices.Repeat([]*morrowv1.NewMessage{{}}, 30)}
	for ctx := r.ctx(); r.first.Running() && ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		_, _ = r.api().Schedule(ctx, request)
	}
}

// crashAt takes a method and a part of a key.
func (r region) crashAt(step string, outcome teststore.Fault, provoke func()) {
	r.t.Helper()
	method, part, _ := strings.Cut(step, " ")
	crashed, ctx := make(chan struct{}), r.ctx()
	var once sync.Once
	outcome.Only = func(request *http.Request) (chosen bool) {
		if request.Method == method && strings.Contains(request.URL.Path, part) {
			once.Do(func() {
				body, _ := io.ReadAll(request.Body)
				request.Body, chosen = io.NopCloser(bytes.NewReader(body)), true
				r.first.Kill()
				close(crashed)
			})
		}
		return chosen
	}
	r.SetFault(outcome)
	provoke()
	select {
	case <-crashed:
	case <-ctx.Done():
		r.t.Fatalf("the node never came to %s", step)
	}
	r.SetFault(up)
}

func TestAStandbyLetsGoOfTheColdPayloadsThatItHasFetched(t *testing.T) {
	w := newWorld(t)
	source, second := w.start(1, 0), w.standby()
	stock := source.stock("stock")
	source.offload(stock.Topic)
	_, err := source.api().PutTopic(w.ctx(), &morrowv1.PutTopicRequest{Topic: stock.Topic, Config: &morrowv1.TopicConfig{OffloadBeyond: durationpb.New(5 * 365 * 24 * time.Hour)}})
	w.must(err)
	second.awaitMetric("morrow_cold_fetched_bytes", 1, math.Inf(1))
	_, err = source.api().PurgeTopic(w.ctx(), &morrowv1.PurgeTopicRequest{Topic: stock.Topic})
	w.must(err)
	second.awaitMetric("morrow_cold_fetched_bytes", 0, 0)
}

func TestTheNextBaseReplacesALedgerThatTheStoreHasLost(t *testing.T) {
	w := newWorld(t, "--ship-keep=2s")
	source := w.start(1, 0)
	stock := source.stock("stock")
	var ledgers []string
	awaitLedgers := func(enough func() bool) {
		source.Eventually(func(ctx context.Context) error {
			_, err := source.api().PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: orders}) // an idle group ships no base
			if ledgers = w.keys(`\.ledger$`); !enough() {
				return fmt.Errorf("the store has %v (%w)", ledgers, err)
			}
			return nil
		})
	}
	described, err := source.api().GetTopic(w.ctx(), &morrowv1.GetTopicRequest{Topic: stock.Topic})
	w.must(err)
	last := "/" + described.Buckets[len(described.Buckets)-1].Id + ".ledger"
	has := func() bool {
		return slices.ContainsFunc(ledgers, func(key string) bool { return strings.HasSuffix(key, last) })
	}
	awaitLedgers(has)
	bases := w.keys(`base`)
	awaitLedgers(func() bool { return !slices.Equal(w.keys(`base`), bases) })
	for _, key := range ledgers {
		w.must(w.Bucket.Delete(w.ctx(), key))
	}
	awaitLedgers(has)
}

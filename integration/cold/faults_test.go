package cold

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/morrow/morrow/integration/rig/teststore"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// waitForFault waits until the store's fault has met one more request.
func (c trial) waitForFault() {
	c.t.Helper()
	before := c.store.Counts().Faulted
	c.Eventually(func(context.Context) error {
		if c.store.Counts().Faulted == before {
			return errors.New("the store has not been asked")
		}
		return nil
	})
}

func TestWhileTheStoreFailsOrNeverAnswersTheLocalCopyStaysAndAMetricShowsTheLag(t *testing.T) {
	c := newTrial(t, 1)
	c.store.SetFault(teststore.Fault{Stall: true})
	c.schedule()
	c.waitForMetric(c.Leader(), "morrow_cold_offload_pending_bytes", above(payloadBytes))
	c.peek(span(0, 30))
	c.store.SetFault(teststore.Fault{Status: http.StatusServiceUnavailable})
	c.waitForMetric(c.Leader(), `morrow_store_failures_total{op="head"}`, above(0))
	c.waitUntilCold(false)
	c.peek(span(0, 30))

	c.store.SetFault(teststore.Fault{})
	c.waitUntilCold(true)
	c.waitForMetric(c.Leader(), "morrow_cold_offload_pending_bytes", is(0))
	c.peek(span(0, 30))
}

func TestWhatWasFetchedAheadOutlivesTheStoreAndTheRestIsLateAndNeverSkipped(t *testing.T) {
	c := newTrial(t, 1)
	c.scheduleCold()
	n := c.Leader()
	c.moveTo(firstDay)
	c.waitForMetric(n, "morrow_cold_fetched_bytes", is(3*256<<10))

	c.store.SetFault(teststore.Fault{Stall: true})
	n.Kill()
	c.Start(n)
	c.moveTo(firstDay + 1)
	c.consume([]int{0, 1})

	// The first chunk of each object ends within its fifth message.
	c.moveTo(firstDay + 11)
	if notice := c.waitForMetric(n, "morrow_cold_unfetched_due_seconds", func(s float64) bool { return s < day.Seconds() }); notice < 0 {
		t.Fatalf("the metric gives notice of %v s", notice)
	}
	c.consume(span(2, 11))
	c.moveTo(firstDay + 30)
	_, err := c.api().Poll(c.ctx(), &morrowv1.PollRequest{Topic: topic})
	c.expectRefusal(err, morrowv1.Reason_REASON_LEDGER_DAMAGED)

	// Other topics go on, and a read that hangs does not keep the node from stopping.
	_, err = c.api().Schedule(c.ctx(), &morrowv1.ScheduleRequest{Topic: "local", Messages: []*morrowv1.NewMessage{{}}})
	c.must(err)
	if polled, err := c.api().Poll(c.ctx(), &morrowv1.PollRequest{Topic: "local"}); len(polled.GetMessages()) != 1 {
		t.Fatalf("another topic gave %v, %v", polled, err)
	}
	c.Stop(n)
	c.Start(n)
	c.waitForFault()
	c.store.SetFault(teststore.Fault{})
	c.consume(span(12, 30))
}

func TestADamagedOrMissingObjectIsReportedAndADamagedCopyOfOneReplaced(t *testing.T) {
	c := newTrial(t, 1)
	c.scheduleCold()
	n, first := c.Leader(), c.waitForObjects(3)[0]
	sound, err := c.store.Bucket.ReadAll(c.ctx(), first)
	c.must(err)
	put := func(content []byte) { c.must(c.store.Bucket.WriteAll(c.ctx(), first, content, nil)) }

	c.must(c.store.Bucket.Delete(c.ctx(), first))
	c.waitForMetric(n, "morrow_ledgers_damaged", is(1))
	_, err = c.get(0)
	c.expectRefusal(err, morrowv1.Reason_REASON_LEDGER_DAMAGED)
	put(sound)
	c.waitForMetric(n, "morrow_ledgers_damaged", is(0))

	flipped := slices.Clone(sound)
	flipped[payloadBytes/2]++
	put(flipped)
	c.moveTo(firstDay - 1) // no call reads it
	c.waitForMetric(n, "morrow_ledgers_damaged", is(1))
	_, err = n.Backup(c.ctx())
	c.expectRefusal(err, morrowv1.Reason_REASON_LEDGER_DAMAGED)
	c.Eventually(func(context.Context) error {
		if log := n.Log(); !strings.Contains(log, "an object is damaged") || !strings.Contains(log, first) || !strings.Contains(log, "10 messages of topic") {
			return errors.New("the log does not name the object and its messages")
		}
		return nil
	})
	c.waitForMetric(n, "morrow_snapshots_taken_total", above(0))
	c.waitForDisk(n, "ledgers", payloadBytes) // so the snapshot has the offloads
	c.Stop(n)
	c.must(n.Offline(c.ctx(), "check"))
	if err := n.Offline(c.ctx(), "check", "--object-store", c.store.URL); err == nil || !strings.Contains(err.Error(), "2 of 3 sound") {
		t.Fatalf("check gave %v", err)
	}

	put(sound)
	copies, _ := filepath.Glob(filepath.Join(n.Dir, "group-0", "fetched", "*"))
	for _, path := range copies {
		c.must(os.WriteFile(path, []byte("rubbish"), 0o600))
	}
	c.Start(n)
	c.waitForMetric(n, "morrow_cold_fetched_bytes", above(payloadBytes))
	c.moveTo(firstDay + 30)
	c.consume(span(0, 30))
}

func TestANodeThatIsKilledAtEachRequestLosesNothingAndLeavesNoObject(t *testing.T) {
	c := newTrial(t, 1)
	n := c.Leader()
	// The store carries the request out once its sender is dead.
	killAt := func(kind string, cause func()) {
		var fired atomic.Bool
		killed := make(chan struct{})
		caused := make(chan struct{})
		c.store.SetFault(teststore.Fault{Drop: true, Only: func(r *http.Request) bool {
			if teststore.Kind(r) != kind || fired.Swap(true) {
				return false
			}
			<-caused
			n.Kill()
			close(killed)
			return true
		}})
		cause()
		close(caused)
		select {
		case <-killed:
		case <-c.ctx().Done():
			t.Fatalf("there was no %s", kind)
		}
	}
	restart := func() { c.must(n.Start()) }
	killAt(http.MethodHead, c.schedule)
	killAt(http.MethodPut, restart)
	killAt(http.MethodGet, restart)
	c.Start(n)
	c.waitUntilCold(true)
	c.peek(span(0, 30))
	c.waitForObjects(3)

	killAt(http.MethodGet, func() { c.configure(nil, "offloadBeyond") })
	killAt(http.MethodDelete, restart)
	c.Start(n)
	c.waitForObjects(0)
	c.peek(span(0, 30))
}

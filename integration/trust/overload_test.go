package trust

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// request gives the status 0 if no answer came.
func request(ctx context.Context, n *testcluster.Node, method, path string, body []byte) (status int, answer []byte) {
	r, err := http.NewRequestWithContext(ctx, method, n.URL()+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil
	}
	r.Header.Set("Content-Type", "application/proto")
	// As curl does, it sends a large body only once the node has made room for it.
	r.Header.Set("Expect", "100-continue")
	response, err := (&http.Transport{ExpectContinueTimeout: testcluster.Patience, DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	answer, _ = io.ReadAll(response.Body)
	return response.StatusCode, answer
}

// metric is -Inf if the node does not give it.
func metric(ctx context.Context, n *testcluster.Node, name string) float64 {
	_, page := request(ctx, n, http.MethodGet, "/metrics", nil)
	if sample := regexp.MustCompile(`(?m)^` + name + `(?:\{.*\})? (\S+)$`).FindSubmatch(page); sample != nil {
		if value, err := strconv.ParseFloat(string(sample[1]), 64); err == nil {
			return value
		}
	}
	return math.Inf(-1)
}

func TestANearlyFullDiskRefusesSchedulesAndLetsTheRestFreeIt(t *testing.T) {
	c := newTrial(t, 3)
	stock, full := c.stock(140), c.Follower()
	c.Eventually(func(context.Context) error {
		if files := full.Ledgers(); len(files) != 6 {
			return fmt.Errorf("%s has the ledgers %v", full.ID, files)
		}
		return nil
	})
	waitForSchedule := func(want morrowv1.Reason) {
		t.Helper()
		c.Eventually(func(ctx context.Context) error {
			_, err := c.api().Schedule(ctx, &morrowv1.ScheduleRequest{Topic: "more", Messages: []*morrowv1.NewMessage{{}}})
			if refusal.Reason(err) != want {
				return fmt.Errorf("want %v, got %w", want, err)
			}
			return nil
		})
	}
	c.SetFaults(full, testcluster.Faults{FreeDiskBytes: 1 << 20})
	waitForSchedule(morrowv1.Reason_REASON_DISK_FULL)

	cancelled, err := c.api().Cancel(c.ctx(), &morrowv1.CancelRequest{Topic: stock.Topic, Keys: []string{stock.Key(139)}})
	if c.must(err); cancelled.Outcomes[0] != morrowv1.CancelOutcome_CANCEL_OUTCOME_CANCELLED {
		t.Errorf("the cancel got %v", cancelled)
	}
	c.ack(stock.Topic, c.take(stock.Topic, 139))
	c.Eventually(func(context.Context) error {
		if files := full.Ledgers(); len(files) > 0 {
			return fmt.Errorf("%s still has %v", full.ID, files)
		}
		return nil
	})
	c.SetFaults(full, testcluster.Faults{})
	waitForSchedule(morrowv1.Reason_REASON_UNSPECIFIED)
}

func TestTenTimesTooMuchLoadIsRefusedAndCausesNoElection(t *testing.T) {
	// A node lets in 48 MiB of large Schedules at once.
	const size, offered = 1 << 20, 10 * 48
	c := newTrial(t, 3, "--snapshot-after=32MiB", "--log-keep=16MiB", "--election-timeout=3s")
	stock, leader, term := c.stock(70), c.Leader(), c.view().Term
	body, err := proto.Marshal(&morrowv1.ScheduleRequest{Topic: "flood", Messages: []*morrowv1.NewMessage{{Payload: make([]byte, size)}}})
	c.must(err)

	var (
		mu       sync.Mutex
		statuses = map[int]int64{}
		calls    sync.WaitGroup
		ctx      = c.ctx()
	)
	for range offered {
		calls.Go(func() {
			status, _ := request(ctx, leader, http.MethodPost, morrowv1connect.QueueServiceScheduleProcedure, body)
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	c.ack(stock.Topic, c.take(stock.Topic, stock.Messages))
	calls.Wait()

	stored, refused := statuses[http.StatusOK], statuses[http.StatusTooManyRequests]
	if stored == 0 || refused == 0 || stored+refused != offered {
		t.Errorf("the calls by status: %v", statuses)
	}
	if held := c.describe("flood").Held; held != stored {
		t.Errorf("%d calls succeeded, and %d messages are held", stored, held)
	}
	// Each byte that is let in is copied many times on its way, so without the bound the heap would reach several GiB.
	if heap := metric(ctx, leader, "go_memstats_heap_sys_bytes"); heap <= 0 || heap > 3*size*offered {
		t.Errorf("the leader's heap grew to %.0f bytes", heap)
	}
	if now := c.view().Term; now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
}

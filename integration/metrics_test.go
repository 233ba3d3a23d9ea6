package integration

import (
	"bufio"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const pulsarMetric = "pulsar_delayed_message_index_"

// series has a value for each name and labels, as a scrape spells them.
type series map[string]float64

func scrapeOf(q *topic, n *testcluster.Node) series {
	q.Helper()
	response, err := n.HTTP().Get(n.URL() + "/metrics")
	if err != nil {
		q.Fatal(err)
	}
	defer response.Body.Close()
	same(q, "the scrape's status", response.StatusCode, http.StatusOK)
	all := series{}
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if line := lines.Text(); !strings.HasPrefix(line, "#") {
			space := strings.LastIndexByte(line, ' ')
			if all[line[:space]], err = strconv.ParseFloat(line[space+1:], 64); err != nil {
				q.Fatal(err)
			}
		}
	}
	return all
}

func (s series) matching(name string, labels ...string) (values []float64) {
	for key, value := range s {
		if named, _, _ := strings.Cut(key, "{"); named == name && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(key, label) }) {
			values = append(values, value)
		}
	}
	return values
}

func (s series) sum(name string, labels ...string) (total float64) {
	for _, value := range s.matching(name, labels...) {
		total += value
	}
	return total
}

func TestMetricsKeepPulsarsShapeAndStayBounded(t *testing.T) {
	t.Parallel()
	node := testcluster.New(t, testcluster.Options{}).Leader()
	q := newTopic(t, node.GRPC()).configure(bucketsOf(2, 1) + `,"maxNumBuckets":2`)
	q.schedule(append(dueNow("a", "b", "c", "d"), dueIn("e", time.Hour), dueIn("f", time.Hour), dueIn("g", time.Hour))...)
	q.await("a merge", func(d *morrowv1.GetTopicResponse) bool { return len(d.Buckets) == 2 && d.Buckets[0].SizeBytes > 0 })
	got := q.receive("a", "b", "c", "d")
	q.ack(got[0])
	q.ackAndTake(`"max":1`, got[1])
	q.nack(`"deadLetter":true`, got[2])
	q.cancel("d")

	ours := []string{
		fmt.Sprintf("cluster=%q", do(q, q.GetCluster, "").ClusterId), fmt.Sprintf("namespace=%q", path.Dir(q.name)), fmt.Sprintf(`topic="persistent://%s"`, q.name),
	}
	var s series
	of := func(name string, labels ...string) []float64 { return s.matching(name, slices.Concat(ours, labels)...) }
	q.eventually(func() error {
		if s = scrapeOf(q, node); slices.Max(of(pulsarMetric+"bucket_op_count", `type="delete"`)) == 0 {
			return fmt.Errorf("no ledger of %s has been deleted", q.name)
		}
		return nil
	})
	for name, want := range map[string]float64{
		pulsarMetric + "bucket_total": 2, pulsarMetric + "loaded": 1,
		pulsarMetric + "bucket_snapshot_size_bytes": float64(q.describe().Buckets[0].SizeBytes),
		"morrow_messages_scheduled_total":           7, "morrow_messages_delivered_total": 4, "morrow_messages_acked_total": 2,
		"morrow_messages_dead_lettered_total": 1, "morrow_messages_cancelled_total": 1, "morrow_messages_held": 3,
	} {
		sameList(q, name, of(name), []float64{want})
	}
	for _, op := range []string{"create", "load", "delete", "merge"} {
		kind := fmt.Sprintf("type=%q", op)
		count := func(state string) float64 { return of(pulsarMetric+"bucket_op_count", kind, `state="`+state+`"`)[0] }
		var timed float64
		for _, bound := range []string{"50", "100", "500", "1000", "5000", "30000", "60000", "overflow"} {
			timed += of(pulsarMetric+"bucket_op_latency_ms", kind, `quantile="`+bound+`"`)[0]
		}
		same(q, op+" has succeeded", count("succeed") > 0, true)
		same(q, "all of "+op, count("all"), count("succeed")+count("failed"))
		sameList(q, "the intervals of "+op, of(pulsarMetric+"bucket_op_latency_ms_count", kind), []float64{timed})
		same(q, "sums of "+op, len(of(pulsarMetric+"bucket_op_latency_ms_sum", kind)), 1)
	}

	for _, name := range numbered("many", 260) {
		q.sibling(name).schedule(dueIn("m", time.Hour))
	}
	s = scrapeOf(q, node)
	same(q, "series for 262 topics", len(s.matching("morrow_messages_held")), 201)
	same(q, "held in all of them", s.sum("morrow_messages_held"), 264)
	same(q, "scheduled in all of them", s.sum("morrow_messages_scheduled_total"), 267)
}

func TestEachSubscriptionHasMetricsOfItsOwnUpToABound(t *testing.T) {
	t.Parallel()
	node := testcluster.New(t, testcluster.Options{}).Leader()
	q := newTopic(t, node.GRPC()).configure(bucketsOf(4, 2))
	shared := fmt.Sprintf(`"deadLetterTopic":%q`, q.sibling("letters").name)
	fast, slow := q.as("fast").subscribe(shared), q.as("slow").subscribe(shared)
	// Each bucket has messages that are due, and some that are not.
	for _, name := range numbered("m", 5) {
		q.schedule(dueAt(name, time.Now().Add(-time.Hour)), dueIn(name+"-later", time.Hour))
	}
	q.await("two ledgers", func(d *morrowv1.GetTopicResponse) bool { return len(d.Buckets) == 2 && d.Buckets[1].SizeBytes > 0 })
	expect := func(sub *topic, backlog, due, leased, deadLetters, delivered float64, late bool) {
		t.Helper()
		s := scrapeOf(q, node)
		of := func(name string) []float64 {
			return s.matching("morrow_subscription_"+name, fmt.Sprintf("subscription=%q", sub.sub), q.name+`"`)
		}
		sameList(q, sub.sub+"'s backlog, due, leased, dead letters and deliveries",
			slices.Concat(of("backlog"), of("due"), of("leased"), of("dead_letters"), of("lateness_seconds_count")), []float64{backlog, due, leased, deadLetters, delivered})
		same(q, sub.sub+" is an hour late", of("oldest_overdue_seconds")[0] > 3599, late)
		same(q, sub.sub+"'s deliveries were an hour late", of("lateness_seconds_sum")[0] >= 3599*delivered, true)
	}
	expect(fast, 10, 5, 0, 0, 0, true)
	got := fast.take(4)
	fast.ack(got[0], got[2])
	fast.nack(`"deadLetter":true`, got[1])
	expect(fast, 7, 1, 1, 1, 4, true)
	expect(slow, 10, 5, 0, 0, 0, true)
	fast.ack(got[3], fast.take(1)[0])
	expect(fast, 5, 0, 0, 1, 5, false)
	expect(slow, 10, 5, 0, 0, 0, true)

	var creating sync.WaitGroup
	for _, name := range numbered("many", 11) {
		wide := q.sibling(name)
		wide.schedule(dueIn("m", time.Hour))
		creating.Go(func() {
			for _, sub := range numbered("s", 51) {
				if _, err := try(wide.as(sub), wide.PutSubscription, ""); err != nil {
					t.Error(err)
				}
			}
		})
	}
	creating.Wait()
	s := scrapeOf(q, node)
	same(q, "subscriptions with labels of their own", len(s.matching("morrow_subscription_due")), 500)
	same(q, "topics with others", len(s.matching("morrow_subscription_backlog", `subscription="(other)"`)), 11)
	same(q, "the backlog of all", s.sum("morrow_subscription_backlog"), 15+11*51)
	same(q, "calls", s.sum("morrow_calls_total", `door="api"`, `call="PutSubscription"`, `code="ok"`), 2+11*51)
	same(q, "timed calls", s.sum("morrow_call_duration_seconds_count", `call="PutSubscription"`), 2+11*51)

	do(slow, q.DeleteSubscription, "")
	s = scrapeOf(q, node)
	same(q, "labels once one is free", len(s.matching("morrow_subscription_due")), 500)
	same(q, "series of a deleted subscription", len(s.matching("morrow_subscription_backlog", `subscription="slow"`)), 0)
}

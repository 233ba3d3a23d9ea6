package baseline

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/morrow/morrow/integration/baseline/frozen"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Queries spell out the values of every label but these, which differ from cluster to cluster, or with its callers.
var localLabels = []string{"call", "code", "cluster", "member", "node", "version"}

func TestFrozenMetrics(t *testing.T) {
	t.Parallel()
	node := testcluster.New(t, testcluster.Options{Flags: []string{"--object-store", "file://" + t.TempDir(), "--ship-every=1h"}}).Leader()
	_, err := node.GRPC().Schedule(t.Context(), &morrowv1.ScheduleRequest{Topic: "orders", Messages: []*morrowv1.NewMessage{{}}})
	check(t, err)
	_, err = node.GRPC().PutSubscription(t.Context(), &morrowv1.PutSubscriptionRequest{Topic: "orders"})
	check(t, err)

	var facts []string
	for name, family := range scrape(t, node) {
		// These belong to Prometheus's library, and vary with Go and the system.
		if strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_") {
			continue
		}
		for _, series := range family.Metric {
			var labels []string
			for _, label := range series.Label {
				if slices.Contains(localLabels, label.GetName()) {
					labels = append(labels, label.GetName())
				} else {
					labels = append(labels, label.GetName()+"="+label.GetValue())
				}
			}
			slices.Sort(labels)
			facts = append(facts, fmt.Sprintf("%s %s {%s}", name, strings.ToLower(family.GetType().String()), strings.Join(labels, ", ")))
			for _, bucket := range series.GetHistogram().GetBucket() {
				facts = append(facts, fmt.Sprintf("%s bucket le=%v", name, bucket.GetUpperBound()))
			}
		}
	}
	frozen.Check(t, "testdata/metrics.txt", facts)
}

func scrape(t *testing.T, node *testcluster.Node) map[string]*dto.MetricFamily {
	t.Helper()
	response, err := node.HTTP().Get(node.URL() + "/metrics")
	check(t, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	check(t, err)
	return families
}

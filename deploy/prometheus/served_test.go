// Package prometheus_test holds the alerts, the dashboard and their manual to what nodes serve.
package prometheus_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	_ "github.com/morrow/morrow/internal/node" // so that a change to it voids cached results
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const manual = "../../docs/monitoring.md"

// matches returns what a pattern's first group matches in a file: at least one text, sorted, each once.
func matches(t *testing.T, file, pattern string) (found []string) {
	t.Helper()
	content, err := os.ReadFile(file)
	check(t, err)
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing in %s matches %s", file, pattern)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scrapeLeader scrapes three nodes' leader, with a message that is an hour late and a dead letter.
func scrapeLeader(t *testing.T) (families map[string]*dto.MetricFamily) {
	c := testcluster.New(t, testcluster.Options{Nodes: 3, Flags: []string{"--object-store", "file://" + t.TempDir(), "--ship-every=1h"}})
	api, late := c.Leader().GRPC(), &morrowv1.NewMessage{DeliverAt: timestamppb.New(time.Now().Add(-time.Hour))}
	_, err := api.Schedule(t.Context(), &morrowv1.ScheduleRequest{Topic: "orders", Messages: []*morrowv1.NewMessage{late, late}})
	check(t, err)
	polled, err := api.Poll(t.Context(), &morrowv1.PollRequest{Topic: "orders", Max: 1, Wait: durationpb.New(time.Minute)})
	check(t, err)
	_, err = api.Nack(t.Context(), &morrowv1.NackRequest{Topic: "orders", Receipts: []string{polled.Messages[0].Receipt}, DeadLetter: true})
	check(t, err)
	died := time.Now()

	c.Eventually(func(ctx context.Context) error {
		if time.Since(died) < 2*time.Millisecond {
			return fmt.Errorf("the dead letter of %s has no age yet", died)
		}
		leader := c.Leader()
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, leader.URL()+"/metrics", nil)
		response, err := leader.HTTP().Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		parser := expfmt.NewTextParser(model.LegacyValidation)
		if families, err = parser.TextToMetricFamilies(response.Body); err == nil && families["morrow_topics"] == nil {
			err = fmt.Errorf("%s no longer leads", leader.ID)
		}
		return err
	})
	return families
}

// manualRow is the start of a metric's row in the manual.
func manualRow(family *dto.MetricFamily) string {
	var labels []string
	for _, label := range family.Metric[0].Label {
		if name := label.GetName(); name != "cluster" && name != "namespace" {
			labels = append(labels, name)
		}
	}
	return fmt.Sprintf("| `%s` | %s | %s |", family.GetName(), strings.ToLower(family.GetType().String()), strings.Join(labels, ", "))
}

func TestAgainstARealCluster(t *testing.T) {
	served := scrapeLeader(t)

	t.Run("the alerts and the dashboard name only metrics that are served", func(t *testing.T) {
		for _, file := range []string{"alerts.yml", "../grafana/dashboard.json"} {
			for _, name := range matches(t, file, `\b((?:morrow|pulsar|go|process)_\w+)`) {
				histogram := served[strings.TrimSuffix(name, "_bucket")].GetType() == dto.MetricType_HISTOGRAM
				if served[name] == nil && !histogram {
					t.Errorf("%s names %s, which is not served", file, name)
				}
			}
		}
	})

	t.Run("the manual lists what is served", func(t *testing.T) {
		listed := matches(t, manual, "(?m)^(\\| `[a-z_]+` \\|[^|]*\\|[^|]*\\|)")
		for _, name := range slices.Sorted(maps.Keys(served)) {
			if row := manualRow(served[name]); slices.Contains(listed, row) {
				listed = slices.DeleteFunc(listed, func(each string) bool { return each == row })
			} else if !strings.HasPrefix(name, "go_") && !strings.HasPrefix(name, "process_") {
				t.Errorf("the manual lacks %s %s |", row, served[name].GetHelp())
			}
		}
		for _, row := range listed {
			t.Errorf("not served: %s", row)
		}
	})

	t.Run("a dead letter is not overdue", func(t *testing.T) {
		ages := map[string]float64{}
		for _, series := range served["morrow_oldest_overdue_seconds"].GetMetric() {
			for _, label := range series.Label {
				if label.GetName() == "topic" {
					ages[strings.TrimPrefix(label.GetValue(), "persistent://public/default/")] = series.Gauge.GetValue()
				}
			}
		}
		if age, reported := ages["orders-default-DLQ"]; !reported || age != 0 || ages["orders"] < 3599 {
			t.Errorf("the overdue ages are %v", ages)
		}
	})
}

func TestEachAlertHasATestAndALineInTheManual(t *testing.T) {
	alerts := matches(t, "alerts.yml", `- alert: (\w+)`)
	if tested := matches(t, "alerts_test.yml", `alertname: (\w+)\n +exp_alerts:\n`); !slices.Equal(tested, alerts) {
		t.Errorf("of %v, the tests fire %v", alerts, tested)
	}
	if listed := matches(t, manual, "(?m)^\\| `(Morrow\\w+)`"); !slices.Equal(listed, alerts) {
		t.Errorf("of %v, the manual lists %v", alerts, listed)
	}
}

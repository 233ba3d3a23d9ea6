package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"
	collectorv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const callerSpan = "00f067aa0ba902b7"

func traceID(n int) string     { return fmt.Sprintf("%032x", n) }
func traceparent(n int) string { return "00-" + traceID(n) + "-" + callerSpan + "-01" }

// span has a span's ids, name and attributes, and those of its resource.
type span map[string]string

// collector takes OTLP over HTTP and gRPC, on loopback.
type collector struct {
	url string

	mu    sync.Mutex
	spans []span
}

func newCollector(t *testing.T) *collector {
	c, mux := &collector{}, http.NewServeMux()
	const export = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	mux.Handle(export, connect.NewUnaryHandlerSimple(export, c.export))
	mux.HandleFunc("POST /v1/traces", func(_ http.ResponseWriter, r *http.Request) {
		var request collectorv1.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); err == nil && proto.Unmarshal(body, &request) == nil {
			_, _ = c.export(r.Context(), &request)
		}
	})
	server := httptest.NewUnstartedServer(mux)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *collector) export(_ context.Context, request *collectorv1.ExportTraceServiceRequest) (*collectorv1.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				got := span{"name": s.Name, "trace": fmt.Sprintf("%x", s.TraceId), "id": fmt.Sprintf("%x", s.SpanId), "parent": fmt.Sprintf("%x", s.ParentSpanId)}
				for _, each := range slices.Concat(resource.Resource.Attributes, s.Attributes) {
					got[each.Key] = each.Value.GetStringValue()
				}
				c.spans = append(c.spans, got)
			}
		}
	}
	return &collectorv1.ExportTraceServiceResponse{}, nil
}

// childOf waits for a span of a trace.
func (c *collector) childOf(q *topic, trace int, parent string) (child span) {
	q.Helper()
	q.eventually(func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		i := slices.IndexFunc(c.spans, func(s span) bool { return s["trace"] == traceID(trace) && s["parent"] == parent })
		if i < 0 {
			return fmt.Errorf("no span of trace %d is a child of %s", trace, parent)
		}
		child = c.spans[i]
		return nil
	})
	if strings.Contains(fmt.Sprint(child), "SECRET") {
		q.Errorf("a span has a key or a payload: %v", child)
	}
	return child
}

// postInTrace takes further headers as names and values in turn.
func postInTrace(q *topic, n *testcluster.Node, trace int, path, body string, headers ...string) {
	q.Helper()
	request, _ := http.NewRequestWithContext(q.Context(), http.MethodPost, n.URL()+path, strings.NewReader(body))
	for pair := range slices.Chunk(append([]string{"Content-Type", "application/json", "Traceparent", traceparent(trace)}, headers...), 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := n.HTTP().Do(request)
	if err != nil {
		q.Fatal(err)
	}
	response.Body.Close()
}

const (
	schedulePath = "/morrow.v1.QueueService/Schedule"
	scheduleBody = `{"topic":"orders","messages":[{"key":"SECRET"}]}`
)

func TestEachDoorsCallsAreSpansOfTheirCallersTraces(t *testing.T) {
	t.Parallel()
	spans := newCollector(t)
	c := testcluster.New(t, testcluster.Options{Nodes: 3, Flags: []string{patientElections}, Env: []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + spans.url, "OTEL_SERVICE_NAME=timers", "OTEL_BSP_SCHEDULE_DELAY=20", "OTEL_TRACES_SAMPLER=parentbased_always_off",
	}})
	leader, follower := c.Leader(), c.Follower()
	q := newTopic(t, leader.GRPC())
	for i, call := range []struct {
		path, body             string
		headers                []string
		name, code, passedOnAs string
	}{
		{schedulePath, scheduleBody, nil, schedulePath[1:], "ok", schedulePath[1:]},
		{"/morrow.v1.QueueService/Get", `{"topic":"orders","key":"SECRET-2"}`, nil, "morrow.v1.QueueService/Get", "not_found", "morrow.v1.QueueService/Get"},
		{
			"/", `{"QueueName":"orders"}`, []string{"X-Amz-Target", "AmazonSQS.GetQueueUrl", "Content-Type", "application/x-amz-json-1.0"},
			"AmazonSQS/GetQueueUrl", "ok", "morrow.v1.AdminService/GetTopic",
		},
	} {
		postInTrace(q, follower, i+1, call.path, call.body, call.headers...)
		first := spans.childOf(q, i+1, callerSpan)
		second := spans.childOf(q, i+1, first["id"])
		sameList(q, "the follower's span", []string{first["name"], first["rpc.response.status_code"], first["service.name"], first["service.instance.id"]},
			[]string{call.name, call.code, "timers", follower.ID})
		sameList(q, "the leader's span", []string{second["name"], second["messaging.destination.name"], second["service.instance.id"]},
			[]string{call.passedOnAs, "public/default/orders", leader.ID})
	}
	spans.mu.Lock()
	defer spans.mu.Unlock()
	same(q, "spans, with none for the calls that the sampler leaves out", len(spans.spans), 6)
}

func TestAStoppingNodeSendsItsLastSpansOverGRPC(t *testing.T) {
	t.Parallel()
	spans := newCollector(t)
	c := testcluster.New(t, testcluster.Options{Env: []string{
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + spans.url, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_BSP_SCHEDULE_DELAY=3600000",
	}})
	n := c.Leader()
	q := newTopic(t, n.GRPC())
	postInTrace(q, n, 1, schedulePath, scheduleBody)
	c.Stop(n)
	same(q, "the service", spans.childOf(q, 1, callerSpan)["service.name"], "morrow")
}

func TestACollectorThatNeverAnswersHoldsUpNeitherCallsNorTheStop(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{}, 100)
	stuck := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(stuck.Close)
	c := testcluster.New(t, testcluster.Options{Env: []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + stuck.URL, "OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_BSP_MAX_QUEUE_SIZE=2", "OTEL_BSP_SCHEDULE_DELAY=20",
	}})
	q := newTopic(t, c.Leader().GRPC())
	<-asked
	for _, name := range numbered("m", 10) {
		q.schedule(dueNow(name)...)
	}
	c.Stop(c.Leader())
}

func pushCarriesATraceparent(q *topic) {
	r := newReceiver(q, nil)
	q.pushTo(r, "", "")
	want := map[string]string{traceparent(1): traceparent(1), traceparent(0): "", "00-\r\nX-Injected: 1": ""}
	for given := range want {
		q.schedule(&morrowv1.NewMessage{Payload: []byte(given), Properties: map[string]string{"traceparent": given}})
	}
	for _, p := range r.await(len(want)) {
		same(q, "the header for "+p.body, p.Get("traceparent"), want[p.body])
	}
}

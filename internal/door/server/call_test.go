package server

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	"go.uber.org/goleak"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEveryProtocolReachesTheHandlerCompressedOrNot(t *testing.T) {
	leader := startNode(t, fakeService{})
	test := func(t *testing.T, c client) {
		topic := strings.Repeat("orders", 20_000)
		response, err := c.Schedule(t.Context(), &morrowv1.ScheduleRequest{Topic: topic})
		if err != nil || response.GetResults()[0].GetId() != topic {
			t.Fatal(err)
		}
	}
	eachProtocol(t, leader, test)
	eachProtocol(t, leader, test, connect.WithSendGzip())
}

func TestARequestThatCannotBeReadGetsARefusalInEveryProtocol(t *testing.T) {
	eachProtocol(t, startNode(t, fakeService{}), func(t *testing.T, c client) {
		_, err := c.Ack(t.Context(), &morrowv1.AckRequest{Receipts: make([]string, 10_001)})
		expectReason(t, err, morrowv1.Reason_REASON_OUT_OF_RANGE)
	})
}

func TestTheLimitOf16MiBHoldsCompressedOrNot(t *testing.T) {
	n := startNode(t, fakeService{})
	const framing = 18 // around the payload of client.schedule
	for name, c := range map[string]client{
		"gRPC":      n.grpc(t),
		"HTTP/1":    n.client(httpClient(t, false)),
		"gRPC gzip": n.client(httpClient(t, true), connect.WithGRPC(), connect.WithSendGzip()),
	} {
		t.Run(name, func(t *testing.T) {
			if err := c.schedule(t.Context(), maxRequestBytes-framing); err != nil {
				t.Fatal(err)
			}
			expectReason(t, c.schedule(t.Context(), maxRequestBytes-framing+1), morrowv1.Reason_REASON_REQUEST_TOO_LARGE)
		})
	}
}

func TestCurlIsToldWhatIsWrong(t *testing.T) {
	n := startNode(t, fakeService{})
	const json = "application/json"
	for _, c := range []struct {
		method, path, contentType, encoding, body string
		status                                    int
		want                                      string
	}{
		{"POST", rpc.QueueServicePollProcedure, "Application/JSON; charset=UTF-8", "", `{}`, 200, `{"messages":[],"lost":[]}`},
		{"POST", rpc.QueueServicePollProcedure, json, "", ``, 200, `{"messages":[],"lost":[]}`},
		{"POST", rpc.QueueServicePollProcedure, "application/x-www-form-urlencoded", "", `{}`, 400, "-H 'content-type: application/json'"},
		{"POST", rpc.QueueServicePollProcedure, json, "", `{"wiat":"1s"}`, 400, `wiat: unknown field`},
		{"POST", rpc.QueueServicePollProcedure, json, "br", `{}`, 400, "not supported"},
		{"POST", rpc.QueueServicePollProcedure, json, "gzip", `{}`, 400, "not valid gzip"},
		{"GET", rpc.QueueServicePollProcedure, "", "", "", 400, "a call is a POST"},
		{"POST", rpc.AdminServiceBackupProcedure, json, "", `{}`, 400, "streams"},
		{"POST", "/morrow.v1.QueueService/poll", json, "", `{}`, 404, "nothing is at"},
	} {
		status, text := n.send(t, c.method, c.path, c.body, "Content-Type", c.contentType, "Content-Encoding", c.encoding, "Accept-Encoding", "gzip")
		if status != c.status || !strings.Contains(text, c.want) || status == 400 && !strings.Contains(text, "morrow.v1.Refusal") {
			t.Errorf("%+v: got %d %s", c, status, text)
		}
	}
}

func TestAPanicEndsOnlyItsCall(t *testing.T) {
	n := startNode(t, fakeService{poll: func(context.Context) ([]byte, error) { panic("a bug") }}, func(_ *Config, l *limits) {
		l.classes[pollClass].calls = 1
	})
	eachProtocol(t, n, func(t *testing.T, c client) {
		if err := <-c.goPoll(t.Context()); connect.CodeOf(err) != connect.CodeInternal || !strings.Contains(err.Error(), "has logged it") {
			t.Fatal(err)
		}
	})
}

func TestStopEndsLongPollsWithARefusal(t *testing.T) {
	service, begun, _ := hangingPolls()
	leader := startNode(t, service)
	for _, n := range []*node{startFollower(t, leader.self), leader} {
		ended := n.client(httpClient(t, false)).goPoll(t.Context())
		<-begun
		n.Stop()
		expectReason(t, <-ended, morrowv1.Reason_REASON_LEADERSHIP_LOST)
	}
}

func TestHealthFollowsReadinessAndReflectionListsTheServices(t *testing.T) {
	n := startNode(t, fakeService{})
	health := grpchealth.NewClient(httpClient(t, true), n.url, connect.WithGRPC())
	for _, want := range []struct {
		leader string
		ready  int
		health grpchealth.Status
	}{{n.self, http.StatusOK, grpchealth.StatusServing}, {"", http.StatusServiceUnavailable, grpchealth.StatusNotServing}} {
		n.follow(want.leader)
		alive, _ := n.send(t, "GET", "/healthz", "")
		ready, _ := n.send(t, "GET", "/readyz", "")
		checked, err := health.Check(t.Context(), &grpchealth.CheckRequest{Service: rpc.QueueServiceName})
		if err != nil || alive != http.StatusOK || ready != want.ready || checked.Status != want.health {
			t.Errorf("%+v: got %d, %d, %v, %v", want, alive, ready, checked, err)
		}
	}
	stream := grpcreflect.NewClient(httpClient(t, true), n.url, connect.WithGRPC()).NewStream(t.Context())
	defer stream.Close()
	if listed, err := stream.ListServices(); !slices.Contains(listed, rpc.AdminServiceName) {
		t.Error(listed, err)
	}
}

func BenchmarkSingleCalls(b *testing.B) {
	leader := startNode(b, fakeService{})
	for name, n := range map[string]*node{"leader": leader, "follower": startNode(b, fakeService{})} {
		n.follow(leader.self)
		c := n.grpc(b)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(32)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := c.schedule(b.Context(), 100); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}

package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/door/sqs"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// fakeService answers the calls that a test gives it, and any other as unimplemented.
type fakeService struct {
	rpc.UnimplementedQueueServiceHandler
	rpc.UnimplementedAdminServiceHandler
	schedule func(context.Context, *morrowv1.ScheduleRequest) error
	poll     func(context.Context) ([]byte, error)
	backup   func(*connect.ServerStream[morrowv1.BackupResponse]) error
}

func (f fakeService) Schedule(ctx context.Context, r *morrowv1.ScheduleRequest) (*morrowv1.ScheduleResponse, error) {
	if f.schedule != nil {
		if err := f.schedule(ctx, r); err != nil {
			return nil, err
		}
	}
	return &morrowv1.ScheduleResponse{Results: []*morrowv1.ScheduleResult{{Id: r.GetTopic()}}}, nil
}

func (f fakeService) Poll(ctx context.Context, _ *morrowv1.PollRequest) (*morrowv1.PollResponse, error) {
	if f.poll == nil {
		return &morrowv1.PollResponse{}, nil
	}
	payload, err := f.poll(ctx)
	return &morrowv1.PollResponse{Messages: []*morrowv1.Message{{Payload: payload}}}, err
}

func (fakeService) Ack(context.Context, *morrowv1.AckRequest) (*morrowv1.AckResponse, error) {
	return &morrowv1.AckResponse{}, nil
}

func (f fakeService) Backup(_ context.Context, _ *morrowv1.BackupRequest, s *connect.ServerStream[morrowv1.BackupResponse]) error {
	if f.backup == nil {
		return nil
	}
	return f.backup(s)
}

// hangingPolls reports each poll that begins, and each that is then cancelled.
func hangingPolls() (service fakeService, begun, ended chan struct{}) {
	begun, ended = make(chan struct{}, 100), make(chan struct{}, 100)
	return fakeService{poll: func(ctx context.Context) ([]byte, error) {
		begun <- struct{}{}
		<-ctx.Done()
		ended <- struct{}{}
		return nil, ctx.Err()
	}}, begun, ended
}

// fakeCluster is one node's idea of who leads.
type fakeCluster struct {
	mu           sync.Mutex
	self, leader string
	changed      chan struct{}
}

func (c *fakeCluster) follow(leader string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.leader, c.changed = leader, make(chan struct{})
}

func (c *fakeCluster) LeaderAddress(ctx context.Context) (string, bool, <-chan struct{}, error) {
	for {
		c.mu.Lock()
		leader, changed := c.leader, c.changed
		c.mu.Unlock()
		if leader != "" {
			return leader, leader == c.self, changed, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return "", false, nil, ctx.Err()
		}
	}
}

func (c *fakeCluster) Ready() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leader != ""
}

func (*fakeCluster) LeaderID() string { return "leader" }

func (*fakeCluster) Handler() (string, http.Handler) { return "GET /discovery", page() }

func page() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "page") })
}

// node is a server that leads until it is told to follow.
type node struct {
	*Server
	*fakeCluster
	*counts
	url string
}

// counts is an Observer.
type counts struct {
	refused, cut atomic.Int64
	// answers gets "DOOR CALL CODE" for each call, while it has room.
	answers chan string
}

func (c *counts) Overloaded() { c.refused.Add(1) }
func (c *counts) CutOff()     { c.cut.Add(1) }

func (c *counts) Answered(door, call, code string, _ time.Duration) {
	select {
	case c.answers <- door + " " + call + " " + code:
	default:
	}
}

type option func(*Config, *limits)

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func startNode(t testing.TB, service fakeService, options ...option) *node {
	listener := listen(t)
	address := listener.Addr().String()
	cluster := &fakeCluster{self: address, leader: address, changed: make(chan struct{})}
	seen := &counts{answers: make(chan string, 16)}
	config := Config{Service: service, Observer: seen, Cluster: cluster, Metrics: page(), Status: page(), Console: page(), SQS: sqs.New(nil, time.Now), Logger: slog.New(slog.DiscardHandler)}
	limits := defaultLimits()
	limits.leaderWait = time.Minute
	for _, apply := range options {
		apply(&config, &limits)
	}
	s := start(listener, config, limits)
	t.Cleanup(func() {
		s.http.Close()
		s.Stop()
	})
	return &node{s, cluster, seen, "http://" + address}
}

func startFollower(t testing.TB, leader string, options ...option) *node {
	n := startNode(t, fakeService{schedule: func(context.Context, *morrowv1.ScheduleRequest) error {
		return errors.New("a follower executed a call")
	}}, options...)
	n.follow(leader)
	return n
}

func httpClient(t testing.TB, http2 bool) *http.Client {
	var protocols http.Protocols
	protocols.SetHTTP1(!http2)
	protocols.SetUnencryptedHTTP2(http2)
	client := &http.Client{Transport: &http.Transport{Protocols: &protocols}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

type client struct {
	rpc.QueueServiceClient
	rpc.AdminServiceClient
}

func (n *node) client(over *http.Client, options ...connect.ClientOption) client {
	return client{rpc.NewQueueServiceClient(over, n.url, options...), rpc.NewAdminServiceClient(over, n.url, options...)}
}

func (n *node) grpc(t testing.TB) client { return n.client(httpClient(t, true), connect.WithGRPC()) }

// eachProtocol runs a test against a leader and through a follower, in every protocol.
func eachProtocol(t *testing.T, leader *node, test func(*testing.T, client), options ...connect.ClientOption) {
	for role, n := range map[string]*node{"leader": leader, "follower": startFollower(t, leader.self)} {
		for name, protocol := range map[string]connect.ClientOption{
			"gRPC": connect.WithGRPC(), "gRPC-Web": connect.WithGRPCWeb(), "JSON": connect.WithProtoJSON(),
		} {
			t.Run(role+" "+name, func(t *testing.T) {
				test(t, n.client(httpClient(t, name == "gRPC"), protocol, connect.WithClientOptions(options...)))
			})
		}
	}
}

// send makes a plain request. Headers are given as names and values in turn.
func (n *node) send(t *testing.T, method, path, body string, headers ...string) (status int, text string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, n.url+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := httpClient(t, false).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(content)
}

// dialRaw sends the start of an HTTP/1 call, and leaves the rest to the test.
func (n *node) dialRaw(t *testing.T, procedure, rest string) net.Conn {
	conn, err := net.Dial("tcp", n.self)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	if _, err := io.WriteString(conn, "POST "+procedure+" HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/proto\r\n"+rest); err != nil {
		t.Fatal(err)
	}
	return conn
}

func reasonOf(err error) morrowv1.Reason {
	if refused, ok := errors.AsType[*connect.Error](err); ok && len(refused.Details()) == 1 {
		detail, _ := refused.Details()[0].Value()
		return detail.(*morrowv1.Refusal).GetReason()
	}
	return morrowv1.Reason_REASON_UNSPECIFIED
}

func expectReason(t *testing.T, err error, want morrowv1.Reason) {
	t.Helper()
	if reasonOf(err) != want {
		t.Fatalf("got %v (%v), want %v", err, reasonOf(err), want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw that", what)
		}
	}
}

func (c client) schedule(ctx context.Context, payloadBytes int) error {
	_, err := c.Schedule(ctx, &morrowv1.ScheduleRequest{Topic: "orders", Messages: []*morrowv1.NewMessage{{Payload: make([]byte, payloadBytes)}}})
	return err
}

// goPoll yields the error of a poll once it ends.
func (c client) goPoll(ctx context.Context) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := c.Poll(ctx, &morrowv1.PollRequest{})
		ended <- err
	}()
	return ended
}

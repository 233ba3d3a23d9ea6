package server

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

func (l *lane) holds(calls, bytes int) func() bool {
	return func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.open == calls && l.small+l.large == bytes
	}
}

func TestFullLanesOfPollsAndSchedulesLeaveRoomForTheRest(t *testing.T) {
	service, begun, _ := hangingPolls()
	n := startNode(t, service, func(_ *Config, l *limits) {
		l.lanes[pollLane].calls, l.lanes[scheduleLane].largeBytes = 1, 1<<20
	})
	c := n.grpc(t)
	ctx, cancel := context.WithCancel(t.Context())
	c.goPoll(ctx)
	<-begun
	sender := n.dialRaw(t, rpc.QueueServiceScheduleProcedure, "Content-Length: 2000000\r\n\r\n")
	eventually(t, "the request is counted before it is sent", n.lanes[scheduleLane].holds(1, 2_000_000))

	expectReason(t, <-c.goPoll(ctx), morrowv1.Reason_REASON_OVERLOADED)
	expectReason(t, c.schedule(ctx, 1<<20), morrowv1.Reason_REASON_OVERLOADED)
	if err := c.schedule(ctx, 100); err != nil {
		t.Error(err)
	}
	if _, err := c.Ack(ctx, &morrowv1.AckRequest{}); err != nil {
		t.Error(err)
	}

	cancel()
	sender.Close()
	for i := range n.lanes {
		eventually(t, "all room is given back", n.lanes[i].holds(0, 0))
	}
}

func TestASlowSenderIsRefusedAndALongPollIsNot(t *testing.T) {
	release := make(chan struct{})
	n := startNode(t, fakeService{poll: func(ctx context.Context) ([]byte, error) {
		<-release
		return nil, ctx.Err()
	}}, func(_ *Config, l *limits) { l.readTimeout = time.Second })
	polls := []<-chan error{n.grpc(t).goPoll(t.Context()), n.client(httpClient(t, false)).goPoll(t.Context())}
	eventually(t, "both polls wait", n.lanes[pollLane].holds(2, 0))

	answer, _ := io.ReadAll(n.dialRaw(t, rpc.QueueServiceScheduleProcedure, "Content-Length: 10\r\n\r\nabc"))
	if !strings.Contains(string(answer), "too slowly") {
		t.Errorf("got %s", answer)
	}
	close(release)
	for _, ended := range polls {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
}

func TestAReaderThatStallsIsCutOff(t *testing.T) {
	for name, limit := range map[string]option{
		"in time":      func(_ *Config, l *limits) { l.writeTimeout = 50 * time.Millisecond },
		"to make room": func(_ *Config, l *limits) { l.writeTimeout, l.responseBytes, l.readerPatience = time.Hour, 1<<20, 0 },
	} {
		t.Run(name, func(t *testing.T) {
			begun := make(chan struct{})
			n := startNode(t, fakeService{poll: func(context.Context) ([]byte, error) {
				close(begun)
				return make([]byte, 24<<20), nil // more than the system's buffers take
			}}, limit)
			n.dialRaw(t, rpc.QueueServicePollProcedure, "Content-Length: 0\r\n\r\n")
			<-begun
			eventually(t, "the call has ended", func() bool { return n.outbox.admit() == nil && n.lanes[pollLane].holds(0, 0)() })
		})
	}
}

func TestAFullOutboxSparesYoungResponsesUpToTwiceItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, cut := outbox{limit: 100, patience: time.Second}, ""
		add := func(name string) { o.add(60, func() { cut += name }) }
		add("a")
		add("b")
		add("c")
		expectReason(t, o.admit(), morrowv1.Reason_REASON_OVERLOADED)
		if add("d"); cut != "a" {
			t.Fatalf("cut off %q", cut)
		}
		time.Sleep(time.Second)
		if err := o.admit(); err != nil || cut != "abc" {
			t.Fatalf("cut off %q; %v", cut, err)
		}
	})
}

func TestIdleConnectionsGiveWayAndBusyOnesStay(t *testing.T) {
	service, begun, _ := hangingPolls()
	n := startNode(t, service, func(_ *Config, l *limits) { l.connections, l.headerTimeout = 2, time.Hour })
	ended := n.grpc(t).goPoll(t.Context())
	<-begun
	idle, err := net.Dial("tcp", n.self)
	if err != nil {
		t.Fatal(err)
	}
	defer idle.Close()

	if err := n.grpc(t).schedule(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(idle); err != nil || len(ended) > 0 {
		t.Fatal("the wrong connection was closed:", err)
	}
}

package server

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

func (a *admission) holds(calls, bytes int) func() bool {
	return func() bool { return a.open.Load() == int64(calls) && a.requests.Held() == bytes }
}

func (n *node) holdsNothing() bool {
	return n.replies.Held() == 0 && !slices.ContainsFunc(n.classes[:], func(a *admission) bool { return !a.holds(0, 0)() })
}

// patient cuts no one off.
func patient(_ *Config, l *limits) {
	l.patience, l.readTimeout, l.writeTimeout = time.Hour, time.Hour, time.Hour
}

// hasty cuts off soon, but only for the sake of other calls.
func hasty(_ *Config, l *limits) {
	l.patience, l.readTimeout, l.writeTimeout = 40*time.Millisecond, time.Hour, time.Hour
}

// upload announces a body, and sends a part of it.
func (n *node) upload(t *testing.T, procedure string, announced, sent int) net.Conn {
	return n.dialRaw(t, procedure, fmt.Sprintf("Content-Length: %d\r\n\r\n%s", announced, make([]byte, sent)))
}

func TestFullClassesOfPollsAndSchedulesLeaveRoomForTheRest(t *testing.T) {
	service, begun, _ := hangingPolls()
	n := startNode(t, service, patient, func(_ *Config, l *limits) {
		l.classes[pollClass].calls, l.classes[scheduleClass].largeBytes = 1, 1<<20
	})
	c := n.grpc(t)
	ctx, cancel := context.WithCancel(t.Context())
	c.goPoll(ctx)
	<-begun
	sender := n.upload(t, rpc.QueueServiceScheduleProcedure, 2_000_000, 1_999_999)
	eventually(t, "the request is counted", n.classes[scheduleClass].holds(1, 2_000_000))

	expectReason(t, <-c.goPoll(ctx), morrowv1.Reason_REASON_OVERLOADED)
	expectReason(t, c.schedule(ctx, 1<<20), morrowv1.Reason_REASON_OVERLOADED)
	zipped := n.client(httpClient(t, true), connect.WithSendGzip())
	expectReason(t, zipped.schedule(ctx, 1<<20), morrowv1.Reason_REASON_OVERLOADED)
	if err := c.schedule(ctx, 100); err != nil {
		t.Error(err)
	}
	if _, err := c.Ack(ctx, &morrowv1.AckRequest{}); err != nil {
		t.Error(err)
	}
	if refused := n.refused.Load(); refused != 3 {
		t.Error("refusals counted:", refused)
	}

	cancel()
	sender.Close()
	eventually(t, "all room is given back", n.holdsNothing)
}

func TestAnUploadHoldsAtMostTwiceWhatHasCome(t *testing.T) {
	n := startNode(t, fakeService{}, patient)
	for range 3 {
		n.upload(t, rpc.QueueServiceScheduleProcedure, maxRequestBytes, 0)
	}
	n.upload(t, rpc.QueueServiceScheduleProcedure, maxRequestBytes, 1<<20)
	eventually(t, "the uploads hold little", n.classes[scheduleClass].holds(4, 3*2*firstBufferBytes+2<<20))
	if err := n.grpc(t).schedule(t.Context(), 1<<20); err != nil {
		t.Fatal(err)
	}
}

func TestASlowUploadIsCutOffOnlyWhenOthersNeedWhatItHolds(t *testing.T) {
	for name, scarce := range map[string]option{
		"bytes": func(_ *Config, l *limits) { l.classes[scheduleClass].largeBytes = 1 << 20 },
		"calls": func(_ *Config, l *limits) { l.classes[scheduleClass].calls = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, fakeService{}, hasty, scarce)
			spared := n.upload(t, rpc.QueueServiceAckProcedure, 2, 0)
			eventually(t, "the Ack is open", n.classes[settleClass].holds(1, 2))
			drip := n.upload(t, rpc.QueueServiceScheduleProcedure, 2<<20, 1<<20)
			eventually(t, "the drip is cut off", func() bool {
				_, _ = drip.Write([]byte{0}) // fails once it is
				return n.cut.Load() == 1 && n.classes[scheduleClass].holds(0, 0)()
			})
			_, _ = io.WriteString(spared, "\x0a\x00") // a failure shows in the answer
			if status, _ := bufio.NewReader(spared).ReadString('\n'); !strings.Contains(status, "200") {
				t.Errorf("the Ack got %q", status)
			}
		})
	}
}

func TestOfUploadsThatOutgrowTheRoomTogetherSomeGetThroughAndTheRestAreTold(t *testing.T) {
	const uploads, size, first = 8, 4 << 20, 100 << 10
	n := startNode(t, fakeService{}, patient, func(_ *Config, l *limits) { l.classes[scheduleClass].largeBytes = 2 << 20 })
	body, err := proto.Marshal(&morrowv1.ScheduleRequest{Messages: []*morrowv1.NewMessage{{Payload: make([]byte, size)}}})
	if err != nil {
		t.Fatal(err)
	}
	var conns []net.Conn
	for i := range uploads {
		conns = append(conns, n.dialRaw(t, rpc.QueueServiceScheduleProcedure, fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body[:first])))
		eventually(t, "it is partly read", n.classes[scheduleClass].holds(i+1, (i+1)*(len(body)/32)))
	}
	statuses := make(chan string)
	for _, conn := range conns {
		go func() {
			_, _ = conn.Write(body[first:]) // a failure shows in the answer
			status, _ := bufio.NewReader(conn).ReadString('\n')
			statuses <- strings.TrimSpace(status)
		}()
	}
	got := map[string]int{}
	for range uploads {
		got[<-statuses]++
	}
	if stored := got["HTTP/1.1 200 OK"]; stored == 0 || stored+got["HTTP/1.1 429 Too Many Requests"] != uploads {
		t.Error(got)
	}
}

func TestASlowSenderIsRefusedAndALongPollIsNot(t *testing.T) {
	release := make(chan struct{})
	n := startNode(t, fakeService{poll: func(ctx context.Context) ([]byte, error) {
		<-release
		return nil, ctx.Err()
	}}, func(_ *Config, l *limits) { l.readTimeout = time.Second })
	polls := []<-chan error{n.grpc(t).goPoll(t.Context()), n.client(httpClient(t, false)).goPoll(t.Context())}
	eventually(t, "both polls wait", func() bool { return n.classes[pollClass].open.Load() == 2 })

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

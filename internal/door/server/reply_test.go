package server

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/base/budget"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// hugeBytes is more than the system's buffers take.
const hugeBytes = 24 << 20

// answering gives every Poll the same payload once it has room, and counts those that it has answered.
func answering(payload []byte) (fakeService, *atomic.Int32) {
	answered := new(atomic.Int32)
	return fakeService{poll: func(ctx context.Context) ([]byte, error) {
		if err := budget.FromContext(ctx).Wait(ctx, len(payload)); err != nil {
			return nil, err
		}
		answered.Add(1)
		return payload, nil
	}}, answered
}

func replyRoom(bytes int, wait time.Duration) option {
	return func(_ *Config, l *limits) { l.replies.LargeBytes, l.replies.MaxWait = bytes, wait }
}

// pollUnread makes a Poll whose reply no one reads.
func (n *node) pollUnread(t *testing.T) net.Conn {
	return n.upload(t, rpc.QueueServicePollProcedure, 0, 0)
}

func TestAnUnreadReplyHoldsUpOnlyItsOwnTopic(t *testing.T) {
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			service, answered := answering(make([]byte, hugeBytes))
			leader := startNode(t, service, patient, replyRoom(2*hugeBytes, 20*time.Millisecond))
			n := leader
			if role == "follower" {
				n = startFollower(t, leader.self, patient, replyRoom(0, 0))
			}
			unread := n.pollUnread(t)
			if _, err := unread.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			if held := n.replies.Held(); role == "follower" && held > 1<<20 {
				t.Errorf("the follower holds %d bytes", held)
			}

			c := n.grpc(t)
			expectReason(t, <-c.goPoll(t.Context()), morrowv1.Reason_REASON_OVERLOADED)
			if _, err := c.Poll(t.Context(), &morrowv1.PollRequest{Topic: "other"}); err != nil || answered.Load() != 2 {
				t.Fatal(answered.Load(), err)
			}
			unread.Close()
			eventually(t, "all room is given back", func() bool { return n.holdsNothing() && leader.holdsNothing() })
		})
	}
}

func TestManyTimesTheRoomReachesReadersWhole(t *testing.T) {
	payload := bytes.Repeat([]byte("0123456"), 100_000)
	service, _ := answering(payload)
	leader := startNode(t, service, patient, replyRoom(2<<20, time.Hour))
	test := func(t *testing.T, c client) {
		var polls sync.WaitGroup
		for range 20 {
			polls.Go(func() {
				if got, err := c.Poll(t.Context(), &morrowv1.PollRequest{}); err != nil || !bytes.Equal(got.Messages[0].Payload, payload) {
					t.Error("the reply is not whole:", err)
				}
			})
		}
		polls.Wait()
	}
	eachProtocol(t, leader, test)
	t.Run("through a follower with little room", func(t *testing.T) {
		n := startFollower(t, leader.self, patient, replyRoom(100<<10, 0))
		test(t, n.grpc(t))
		test(t, n.client(httpClient(t, false), connect.WithGRPCWeb()))
		test(t, n.client(httpClient(t, false), connect.WithProtoJSON()))
	})
}

func TestAReaderThatStallsIsCutOff(t *testing.T) {
	service, _ := answering(make([]byte, hugeBytes))
	t.Run("in time", func(t *testing.T) {
		service, answered := answering(make([]byte, hugeBytes))
		n := startNode(t, service, func(_ *Config, l *limits) { l.writeTimeout = 50 * time.Millisecond })
		n.pollUnread(t)
		eventually(t, "the call has ended", func() bool { return answered.Load() == 1 && n.holdsNothing() })
	})
	expectCut := func(t *testing.T, n *node) {
		eventually(t, "the call has ended", func() bool { return n.cut.Load() == 1 && n.holdsNothing() })
	}
	t.Run("to make room", func(t *testing.T) {
		n := startNode(t, service, hasty, replyRoom(hugeBytes, 0))
		n.pollUnread(t)
		expectCut(t, n)
	})
	t.Run("by a follower", func(t *testing.T) {
		n := startFollower(t, startNode(t, service, patient).self, hasty, replyRoom(100<<10, 0))
		n.pollUnread(t)
		expectCut(t, n)
	})
	t.Run("with its HTTP/2 connection if that is frozen", func(t *testing.T) {
		n := startNode(t, service, hasty, replyRoom(hugeBytes, 0))
		over := httpClient(t, true)
		transport := over.Transport.(*http.Transport)
		transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 2 * hugeBytes}
		transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return frozen{conn, t.Context()}, err
		}
		n.client(over).goPoll(t.Context())
		expectCut(t, n)
	})
}

// frozen is a connection that reads nothing.
type frozen struct {
	net.Conn
	until context.Context
}

func (f frozen) Read([]byte) (int, error) {
	<-f.until.Done()
	return 0, net.ErrClosed
}

package server

import (
	"context"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// refusing refuses its first Schedules for a reason, and counts them all.
func refusing(reason morrowv1.Reason, times int32) (fakeService, *atomic.Int32) {
	calls := new(atomic.Int32)
	return fakeService{schedule: func(context.Context, *morrowv1.ScheduleRequest) error {
		if calls.Add(1) <= times {
			return refusal.New(reason, "", "as the test wishes")
		}
		return nil
	}}, calls
}

func impatient(_ *Config, l *limits) { l.leaderWait = 100 * time.Millisecond }

func TestACallIsRepeatedOnlyIfItSurelyHadNoEffect(t *testing.T) {
	service, calls := refusing(morrowv1.Reason_REASON_NO_LEADER, 2)
	eachProtocol(t, startNode(t, service), func(t *testing.T, c client) {
		calls.Store(0)
		if err := c.schedule(t.Context(), 1); err != nil || calls.Load() != 3 {
			t.Fatal(calls.Load(), err)
		}
	})
	service, calls = refusing(morrowv1.Reason_REASON_LEADERSHIP_LOST, 1)
	eachProtocol(t, startNode(t, service), func(t *testing.T, c client) {
		calls.Store(0)
		expectReason(t, c.schedule(t.Context(), 1), morrowv1.Reason_REASON_LEADERSHIP_LOST)
	})
}

func TestACallOutwaitsADeadLeaderAndAnElection(t *testing.T) {
	const dead = "dead.invalid:1"
	leader, dialled := startNode(t, fakeService{}), make(chan struct{}, 1000)
	follower := startFollower(t, dead, func(c *Config, _ *limits) {
		c.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == dead {
				dialled <- struct{}{}
				return nil, syscall.ECONNREFUSED
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}
	})
	ended := follower.grpc(t).goPoll(t.Context())
	<-dialled
	follower.follow("")
	follower.follow(leader.self)
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
}

func TestWithNoLeaderACallIsRefusedAndNeverGoesInCircles(t *testing.T) {
	a := startFollower(t, "", impatient)
	expectReason(t, a.grpc(t).schedule(t.Context(), 1), morrowv1.Reason_REASON_NO_LEADER)

	b := startFollower(t, a.self, func(c *Config, _ *limits) {
		c.Dial = func(context.Context, string, string) (net.Conn, error) {
			t.Error("a forwarded call was forwarded")
			return nil, syscall.ECONNREFUSED
		}
	})
	a.follow(b.self)
	expectReason(t, a.grpc(t).schedule(t.Context(), 1), morrowv1.Reason_REASON_NO_LEADER)
}

func TestACallEndsWhenItsLeaderIsReplacedOrDies(t *testing.T) {
	for name, fault := range map[string]func(leader, follower *node){
		"replaced": func(_, follower *node) { follower.follow(follower.self) },
		"unknown":  func(_, follower *node) { follower.follow("") },
		"dead":     func(leader, _ *node) { leader.http.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			service, begun, _ := hangingPolls()
			leader := startNode(t, service)
			follower := startFollower(t, leader.self)
			ended := follower.grpc(t).goPoll(t.Context())
			<-begun
			fault(leader, follower)
			expectReason(t, <-ended, morrowv1.Reason_REASON_LEADERSHIP_LOST)
		})
	}
}

func TestALeaderThatHandsOverStillAnswersItsCalls(t *testing.T) {
	var follower atomic.Pointer[node]
	leader := startNode(t, fakeService{schedule: func(context.Context, *morrowv1.ScheduleRequest) error {
		follower.Load().follow(follower.Load().self)
		return nil
	}})
	follower.Store(startFollower(t, leader.self, func(_ *Config, l *limits) { l.handOverGrace = time.Minute }))
	if err := follower.Load().grpc(t).schedule(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
}

func TestAFollowerNamesTheLeaderThatAnswered(t *testing.T) {
	leader := startNode(t, fakeService{})
	for asked, want := range map[*node]string{leader: "", startFollower(t, leader.self): leader.self} {
		ctx, call := connect.NewClientContext(t.Context())
		if err := asked.grpc(t).schedule(ctx, 1); err != nil {
			t.Fatal(err)
		}
		if got := call.ResponseHeader().Get("Morrow-Leader"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCancellationReachesTheLeader(t *testing.T) {
	service, begun, ended := hangingPolls()
	eachProtocol(t, startNode(t, service), func(t *testing.T, c client) {
		ctx, cancel := context.WithCancel(t.Context())
		failed := c.goPoll(ctx)
		<-begun
		cancel()
		<-ended
		if err := <-failed; connect.CodeOf(err) != connect.CodeCanceled {
			t.Fatal(err)
		}
	})
}

func TestAFollowerCarriesThousandsOfPollsAtOnce(t *testing.T) {
	const polls = 1200
	service, begun, _ := hangingPolls()
	release := make(chan struct{})
	service.poll = func(context.Context) ([]byte, error) {
		begun <- struct{}{}
		<-release
		return nil, nil
	}
	c := startFollower(t, startNode(t, service).self).grpc(t)
	var ends []<-chan error
	for range polls {
		ends = append(ends, c.goPoll(t.Context()))
	}
	for range polls {
		<-begun
	}
	close(release)
	for _, ended := range ends {
		if err := <-ended; err != nil {
			t.Fatal(err)
		}
	}
}

func TestABackupStreamsAndNeverLooksWholeWhenItIsNot(t *testing.T) {
	ending := make(chan string)
	leader := startNode(t, fakeService{backup: func(s *connect.ServerStream[morrowv1.BackupResponse]) error {
		err := s.Send(&morrowv1.BackupResponse{Chunk: []byte("chunk")})
		if <-ending == "broken" {
			panic("a bug")
		}
		return err
	}})
	eachProtocol(t, leader, func(t *testing.T, c client) {
		for _, end := range []string{"whole", "broken"} {
			stream, err := c.Backup(t.Context(), &morrowv1.BackupRequest{})
			if err != nil || !stream.Receive() || string(stream.Msg().GetChunk()) != "chunk" {
				t.Fatal(err)
			}
			ending <- end
			if stream.Receive() || (stream.Err() == nil) != (end == "whole") {
				t.Fatal(end, stream.Err())
			}
			stream.Close()
		}
	})
}

package server

import (
	"context"
	"errors"
	"testing"

	"connectrpc.com/connect"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func (n *node) expectAnswer(t *testing.T, want string) {
	t.Helper()
	eventually(t, "a call was counted as "+want, func() bool { return len(n.answers) > 0 })
	if got := <-n.answers; got != want {
		t.Errorf("counted %q, want %q", got, want)
	}
}

func TestACallIsCountedOnceWithItsCodeWhereItsCallerCame(t *testing.T) {
	leader := startNode(t, fakeService{
		schedule: func(_ context.Context, r *morrowv1.ScheduleRequest) error {
			if r.Topic == "panic" {
				panic("a bug")
			}
			return connect.NewError(connect.CodeNotFound, errors.New("no topic"))
		},
		backup: func(s *connect.ServerStream[morrowv1.BackupResponse]) error {
			_ = s.Send(&morrowv1.BackupResponse{Chunk: []byte("begun")})
			return connect.NewError(connect.CodeDataLoss, errors.New("damaged"))
		},
	})
	for _, n := range []*node{startFollower(t, leader.self), leader} {
		for _, protocol := range []connect.ClientOption{connect.WithGRPC(), connect.WithGRPCWeb(), connect.WithProtoJSON()} {
			c := n.client(httpClient(t, true), protocol)
			_, _ = c.Ack(t.Context(), &morrowv1.AckRequest{})
			n.expectAnswer(t, "api Ack ok")
			_, _ = c.Schedule(t.Context(), &morrowv1.ScheduleRequest{})
			n.expectAnswer(t, "api Schedule not_found")
			_, _ = c.Schedule(t.Context(), &morrowv1.ScheduleRequest{Topic: "panic"})
			n.expectAnswer(t, "api Schedule internal")
			_, _ = c.Peek(t.Context(), &morrowv1.PeekRequest{})
			n.expectAnswer(t, "api Peek unimplemented")
			stream, err := c.Backup(t.Context(), &morrowv1.BackupRequest{})
			for err == nil && stream.Receive() {
			}
			n.expectAnswer(t, "api Backup data_loss")
		}
		n.send(t, "GET", "/healthz", "")
		n.send(t, "POST", "/morrow.v1.QueueService/MadeUp", "{}")
		n.send(t, "POST", "/", "{}", "X-Amz-Target", "AmazonSQS.MadeUp")
		n.expectAnswer(t, "sqs (other) InvalidAction")
		n.send(t, "POST", "/", `{"QueueName":"orders"}`, "X-Amz-Target", "AmazonSQS.GetQueueUrl", "Content-Type", "application/x-amz-json-1.0")
		n.expectAnswer(t, "sqs GetQueueUrl InternalFailure")
		if len(leader.answers) > 0 {
			t.Fatal("the leader also counted", <-leader.answers)
		}
	}
}

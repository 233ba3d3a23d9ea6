package node

import (
	"context"
	"net/http"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

func TestANodeRunsInProcessOnFreePortsAndKeepsItsMessages(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	config := Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0"}
	start := func() (*Node, morrowv1connect.QueueServiceClient) {
		n, err := Start(config)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(n.Stop)
		if err := n.WaitReady(ctx); err != nil {
			t.Fatal(err)
		}
		return n, morrowv1connect.NewQueueServiceClient(http.DefaultClient, "http://"+n.Address())
	}

	n, client := start()
	if _, err := client.Schedule(ctx, &morrowv1.ScheduleRequest{Topic: "orders", Messages: []*morrowv1.NewMessage{{Key: "order-17"}}}); err != nil {
		t.Fatal(err)
	}
	n.Stop()

	_, client = start()
	polled, err := client.Poll(ctx, &morrowv1.PollRequest{Topic: "orders", Wait: durationpb.New(time.Minute)})
	if err != nil || len(polled.GetMessages()) != 1 || polled.GetMessages()[0].GetKey() != "order-17" {
		t.Fatal(polled, err)
	}
}

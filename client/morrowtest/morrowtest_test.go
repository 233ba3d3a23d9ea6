package morrowtest_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/client/morrowtest"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Under -race this fails if the nodes start protoactor's remotes.
func TestServersStartTogetherAndShareNothing(t *testing.T) {
	var all sync.WaitGroup
	for i := range 4 {
		all.Go(func() { t.Run(fmt.Sprint(i), deliversItsOwnMessages) })
	}
	all.Wait()
}

func deliversItsOwnMessages(t *testing.T) {
	c, ctx := morrowtest.New(t).Client, t.Context()
	// Buckets of one message bring the bucket actors in.
	tiny := &morrowv1.TopicConfig{MinIndexCountPerBucket: new(int32(1)), MaxEntriesPerLedger: new(int32(1))}
	if _, err := c.Admin().PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: "orders", Config: tiny}); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"a", "b", "c"} {
		r, err := c.Schedule(ctx, "orders", client.NewMessage{Key: key, Payload: []byte(t.Name())}, nil)
		if err != nil || r.Outcome != client.Scheduled {
			t.Fatal(r, err)
		}
	}
	for range 3 {
		got, err := c.Poll(ctx, "orders", &client.PollOptions{Max: 1, Wait: time.Minute})
		if err != nil || len(got) != 1 || string(got[0].Payload) != t.Name() {
			t.Fatal(got, err)
		}
	}
}

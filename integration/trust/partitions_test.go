package trust

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestWhileAPartitionIsDownTheGoClientDoublesNothingAndFailsNoOtherCall(t *testing.T) {
	const partitions, calls = 4, 16
	c := newTrial(t, 4)
	c.SetGroups(partitions, 3)
	config := client.Config{Patience: 5 * time.Second}
	for _, n := range c.Nodes() {
		config.Addresses = append(config.Addresses, n.Address)
	}
	caller, err := client.New(config)
	c.must(err)
	defer caller.Close()
	c.ballast("orders", partitions)
	keyless := func(ctx context.Context, i int) (client.Result, error) {
		return caller.Schedule(ctx, "orders", client.NewMessage{}, &client.ScheduleOptions{RequestID: fmt.Sprint("request-", i)})
	}
	first := make([]client.Result, calls)
	for i := range first {
		first[i], err = keyless(c.ctx(), i)
		c.must(err)
	}
	_, stopped := c.Cripple(c.describe("orders").Partitions)

	// The survivors' groups may first need an election.
	for i := range calls {
		if key := fmt.Sprint("first-", i); !testcluster.Stops(stopped, partitions, key) {
			c.Eventually(func(ctx context.Context) error {
				_, err := caller.Schedule(ctx, "orders", client.NewMessage{Key: key}, nil)
				return err
			})
		}
	}
	var all sync.WaitGroup
	ctx := c.ctx()
	for i := range calls {
		all.Go(func() {
			if again, err := keyless(ctx, i); err == nil && again.ID != first[i].ID {
				t.Errorf("a repeat of %s was stored as %s", first[i].ID, again.ID)
			}
		})
	}
	for i := range 20 * calls {
		all.Go(func() {
			key := fmt.Sprint("key-", i)
			if _, err := caller.Schedule(ctx, "orders", client.NewMessage{Key: key}, nil); (err != nil) != testcluster.Stops(stopped, partitions, key) {
				t.Errorf("with %v stopped, %s got %v", stopped, key, err)
			}
		})
	}
	all.Wait()
	described, err := caller.Admin().GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: "orders", ConfigOnly: true})
	if c.must(err); described.Config.GetPartitions() != partitions || described.Held != 0 {
		t.Errorf("the config alone is %v", described)
	}
}

package sdk

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestEachWorkerGoesOnWhileAPartitionOfItsMessagesHasNoLeader(t *testing.T) {
	t.Parallel()
	const partitions = 4
	c := testcluster.New(t, testcluster.Options{Nodes: 4, Groups: partitions})
	ctx, cancel := context.WithTimeout(t.Context(), 2*testcluster.Patience)
	defer cancel()
	var addresses []string
	for _, n := range c.Nodes() {
		addresses = append(addresses, n.Address)
	}
	workers, layouts := map[string]driver{}, map[string][]*morrowv1.Partition{}
	do := func(name, operation string, with object) any {
		all := object{"topic": name}
		maps.Copy(all, with)
		return must(workers[name](ctx, operation, all))
	}
	send := func(name, payload string, keys []string) {
		var messages []any
		for _, key := range keys {
			messages = append(messages, object{"key": key, "payload": payload})
		}
		do(name, "schedule", object{"messages": messages})
	}
	awaitHandled := func(name string, keys []string) {
		c.Eventually(func(context.Context) error {
			events := do(name, "events", nil).([]any)
			if i := slices.IndexFunc(keys, func(key string) bool { return !slices.Contains(events, any(key+" 1")) }); i >= 0 {
				return fmt.Errorf("%s has not handled %s: %v", name, keys[i], events)
			}
			return nil
		})
	}

	held := []string{"0", "1", "4", "5"} // one for each partition
	for name, start := range drivers {
		request := &morrowv1.PutTopicRequest{Topic: name, Config: &morrowv1.TopicConfig{Partitions: new(int32(partitions))}}
		workers[name], layouts[name] = start(t), must(c.Leader().GRPC().PutTopic(ctx, request)).Partitions
		do(name, "connect", object{"addresses": addresses, "patienceMs": 600_000})
		do(name, "work", object{"concurrency": len(held) + 1})
		send(name, "hold", held)
		awaitHandled(name, held)
	}
	killed, stopped := c.Cripple(layouts["go"])
	later := map[string][]string{}
	for name, layout := range layouts {
		own := slices.DeleteFunc(layout, func(p *morrowv1.Partition) bool {
			return !slices.ContainsFunc(stopped, func(s *morrowv1.Partition) bool { return s.Group == p.Group })
		})
		if !slices.ContainsFunc(held, func(key string) bool { return testcluster.Stops(own, partitions, key) }) {
			t.Fatalf("%s holds nothing of %v", name, own)
		}
		for i := range 200 {
			if key := fmt.Sprint("later-", i); !testcluster.Stops(own, partitions, key) {
				later[name] = append(later[name], key)
			}
		}
		do(name, "finish", nil)
		send(name, "ok", later[name])
	}
	for name := range workers {
		awaitHandled(name, later[name])
	}
	c.Start(killed...)
	for name := range workers {
		do(name, "stop", nil)
	}
}

package client

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/api"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestTheClientKnowsThePartitionThatTheClusterChooses(t *testing.T) {
	t.Parallel()
	nodes := testcluster.New(t, testcluster.Options{Nodes: 3, Groups: 3, Flags: []string{"--election-timeout=2s"}})
	ctx, cancel := context.WithTimeout(t.Context(), testcluster.Patience)
	defer cancel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var config Config
	for _, n := range nodes.Nodes() {
		config.Addresses = append(config.Addresses, n.Address)
	}
	c, err := New(config)
	must(err)
	defer c.Close()
	groups := nodes.WaitSettled().Groups
	leaderOf := func(receipt string) string {
		group, _, _ := api.DeliveryOf(receipt)
		return nodes.Node(groups[group].Leader).Address
	}

	for _, by := range []morrowv1.PartitionBy{morrowv1.PartitionBy_PARTITION_BY_KEY, morrowv1.PartitionBy_PARTITION_BY_ORDERING_KEY} {
		topic := by.String()
		_, err := c.Admin().PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: topic, Config: &morrowv1.TopicConfig{Partitions: proto.Int32(3), PartitionBy: &by}})
		must(err)
		c.layouts.forget(topic)
		_, err = c.Queue().Peek(ctx, &morrowv1.PeekRequest{Topic: topic})
		must(err)
		l, _ := c.layouts.get(topic)
		var used []string
		for i := range 12 {
			name := fmt.Sprint("name-", i)
			m := []*morrowv1.NewMessage{{Key: name}, {OrderingKey: name}, {Key: name, OrderingKey: "other"}, {}}[i%4]
			request := &morrowv1.ScheduleRequest{Topic: topic, RequestId: name, Messages: []*morrowv1.NewMessage{m}}
			_, err := c.Queue().Schedule(ctx, request)
			must(err)
			polled, err := c.Queue().Poll(ctx, &morrowv1.PollRequest{Topic: topic})
			if must(err); len(polled.Messages) != 1 {
				t.Fatalf("a poll got %v", polled)
			}
			b, receipt := newBatch(form{}), polled.Messages[0].Receipt
			b.encode(m)
			encoded := &morrowv1.ScheduleRequest{RequestId: name}
			encoded.ProtoReflect().SetUnknown(b.wire)
			for _, r := range []proto.Message{request, encoded, &morrowv1.AckRequest{Receipts: []string{receipt}}} {
				if leader, _ := l.direct(r); leader != leaderOf(receipt) || c.route.addresses[c.route.pick(leader)] != leader {
					t.Errorf("%v goes to %q, and %s leads its partition", r, leader, leaderOf(receipt))
				}
			}
			used = append(used, leaderOf(receipt))
		}
		if slices.Sort(used); len(slices.Compact(used)) != 3 {
			t.Errorf("only %v had messages", used)
		}
	}
}

package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// format1Traffic and format2Traffic list the workload's topics. Each has a file.
func format1Traffic() []traffic {
	return []traffic{orders(), keys(), accounts(), jobs(), entries()}
}

func format2Traffic() []traffic { return []traffic{prices(), reports(), webhooks()} }

// traffic is one topic, and all that clients do with it.
type traffic struct {
	history.Topic
	// producers has a round for each client that stops before the drain.
	producers []round
	// drainers run until the end, beside the two consumers that each subscription gets.
	drainers []round
	// fates are what the consumers do with a message.
	fates []fate
	// needs must all be met by a run, so that a check cannot pass for want of traffic.
	needs map[string]need
}

// round is what a client does between two rests.
type round func(*client, context.Context)

// need tells whether an answered call is of some kind. It is given all such calls of its topic, one at a time.
type need func(*history.Call) bool

func answered(kind history.Kind, result history.Result) need {
	return func(call *history.Call) bool {
		return call.Kind == kind && slices.ContainsFunc(call.Messages, func(m history.Message) bool { return m.Result == result })
	}
}

func delivered(fits func(history.Message) bool) need {
	return func(call *history.Call) bool {
		return call.Kind == history.Poll && slices.ContainsFunc(call.Messages, fits)
	}
}

func (n need) in(subscription string) need {
	return func(call *history.Call) bool { return call.Subscription == subscription && n(call) }
}

// coverage counts the calls that met each need, under names such as "jobs: a retry".
type coverage struct {
	needs  map[string]map[string]need // by topic and name
	counts map[string]int
}

func newCoverage() coverage {
	return coverage{needs: map[string]map[string]need{}, counts: map[string]int{}}
}

func (c coverage) require(all ...traffic) {
	for _, t := range all {
		needs := maps.Clone(t.needs)
		for _, s := range t.Subscriptions {
			needs["an Ack in "+s.Name] = answered(history.Ack, "").in(s.Name)
		}
		c.needs[t.Name] = map[string]need{}
		for name, need := range needs {
			name = t.Name + ": " + name
			c.needs[t.Name][name], c.counts[name] = need, 0
		}
	}
}

func (c coverage) note(call *history.Call) {
	for name, need := range c.needs[call.Topic] {
		if call.Outcome == history.Done && need(call) {
			c.counts[name]++
		}
	}
}

func (c coverage) complete() error {
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(c.counts)), func(name string) bool { return c.counts[name] > 0 })
	if len(missing) > 0 {
		return fmt.Errorf("some traffic never happened: %s", strings.Join(missing, "; "))
	}
	return nil
}

func shared(names ...string) (subscriptions []history.Subscription) {
	for _, name := range names {
		subscriptions = append(subscriptions, history.Subscription{Name: name, Type: history.Shared, Lease: time.Second})
	}
	return subscriptions
}

// SmallBuckets makes a topic seal every few messages, and merge all the time.
func SmallBuckets() *morrowv1.TopicConfig {
	return &morrowv1.TopicConfig{
		MinIndexCountPerBucket: proto.Int32(8), MaxEntriesPerLedger: proto.Int32(20),
		MaxIndexesPerSegment: proto.Int32(5), MaxNumBuckets: proto.Int32(6),
	}
}

func createTopic(ctx context.Context, api testcluster.Client, topic history.Topic) error {
	config := SmallBuckets()
	config.CallerIds = &topic.Tracker
	if topic.Partitions > 0 {
		config.Partitions = proto.Int32(int32(topic.Partitions))
		if slices.ContainsFunc(topic.Subscriptions, func(s history.Subscription) bool { return s.Type == history.KeyShared }) {
			config.PartitionBy = morrowv1.PartitionBy_PARTITION_BY_ORDERING_KEY.Enum()
		}
	}
	if topic.Retention > 0 {
		config.Retention = durationpb.New(topic.Retention)
	}
	if _, err := api.PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: topic.Name, Config: config}); err != nil {
		return err
	}
	for _, s := range topic.Subscriptions {
		config := &morrowv1.SubscriptionConfig{
			Type:  morrowv1.SubscriptionType(morrowv1.SubscriptionType_value["SUBSCRIPTION_TYPE_"+string(s.Type)]).Enum(),
			Lease: durationpb.New(s.Lease), MaxAttempts: proto.Int32(-1),
		}
		for _, delay := range s.RetryDelays {
			config.RetryDelays = append(config.RetryDelays, durationpb.New(delay))
		}
		if s.MaxAttempts > 0 {
			*config.MaxAttempts = int32(s.MaxAttempts)
			if err := createTopic(ctx, api, history.Topic{Name: deadLetterTopic(topic.Name, s.Name)}); err != nil {
				return err
			}
		}
		if _, err := api.PutSubscription(ctx, &morrowv1.PutSubscriptionRequest{Topic: topic.Name, Subscription: s.Name, Config: config}); err != nil {
			return err
		}
	}
	return nil
}

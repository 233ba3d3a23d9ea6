package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// buildPatience is how long GetTopic waits for new ledgers, to report their segments and size.
const buildPatience = 300 * time.Millisecond

// PutTopic implements AdminService.
func (s *Service) PutTopic(ctx context.Context, req *morrowv1.PutTopicRequest) (*morrowv1.GetTopicResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(
		c.needsV2(req.Config.GetRetention() != nil, "config.retention"), c.needsV2(len(req.Config.GetLabels()) > 0, "config.labels"),
		c.needsV2(req.Config.GetOffloadBeyond() != nil, "config.offloadBeyond"), c.needsStore(req.Config),
		c.needsV2(req.Config.GetPartitions() > 1, "config.partitions"),
		c.needsV2(req.Config.GetPartitionBy() == morrowv1.PartitionBy_PARTITION_BY_ORDERING_KEY, "config.partitionBy"),
	); err != nil {
		return nil, err
	}
	err = c.untilFresh(func() (err error) {
		op := &logv1.PutTopic{Settings: settings.DefaultTopic()}
		_ = c.view(func(_ *state.State, t *state.Topic) error {
			op.Settings, op.Revision = t.Settings, t.Revision
			return nil
		})
		if op.Settings, err = settings.PatchTopic(settings.WithoutLabels(op.Settings, req.RemoveLabels), req.Config, req.Reset_); err == nil {
			_, err = c.propose(&logv1.Command{Op: &logv1.Command_PutTopic{PutTopic: op}})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.describeTopic()
}

func (c call) needsStore(config *morrowv1.TopicConfig) error {
	if config.GetOffloadBeyond() == nil || c.config.Store.Cold().HasStore() {
		return nil
	}
	return c.confirm(refusal.New(morrowv1.Reason_REASON_NO_OBJECT_STORE, "config.offloadBeyond", "needs --object-store on every node"))
}

// GetTopic implements AdminService.
func (s *Service) GetTopic(ctx context.Context, req *morrowv1.GetTopicRequest) (*morrowv1.GetTopicResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	if req.ConfigOnly {
		var response *morrowv1.GetTopicResponse
		err := c.read(func(_ *state.State, t *state.Topic) error {
			response = DescribeConfig(t)
			return nil
		})
		return response, err
	}
	if err := c.read(exists); err != nil {
		return nil, err
	}
	return c.describeTopic()
}

// DescribeConfig is the answer to a GetTopic with configOnly.
func DescribeConfig(t *state.Topic) *morrowv1.GetTopicResponse {
	response := &morrowv1.GetTopicResponse{Topic: t.Name, Config: settings.TopicConfig(t.Settings)}
	for _, sub := range t.Subscriptions {
		response.Subscriptions = append(response.Subscriptions, &morrowv1.Subscription{Name: sub.Name, Config: settings.SubscriptionConfig(sub.Settings, t.MaxAttempts(sub))})
	}
	return response
}

// DeleteTopic implements AdminService.
func (s *Service) DeleteTopic(ctx context.Context, req *morrowv1.DeleteTopicRequest) (*morrowv1.DeleteTopicResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err == nil {
		err = c.changeSubscriptions(&logv1.Command{Op: &logv1.Command_DeleteTopic{DeleteTopic: &logv1.DeleteTopic{}}})
	}
	return &morrowv1.DeleteTopicResponse{}, err
}

func (c call) describeTopic() (*morrowv1.GetTopicResponse, error) {
	var response *morrowv1.GetTopicResponse
	var ledgers []*ledgerstore.Handle
	var subscriptions []subscriptionReport
	cluster := c.identity()
	err := c.view(func(s *state.State, t *state.Topic) error {
		response = &morrowv1.GetTopicResponse{
			Topic: t.Name, Config: settings.TopicConfig(t.Settings),
			Waiting: t.Waiting(), Held: t.Held, Expired: t.Expired, Retained: t.History.Retained(), MutableMessages: t.Mutable.Held,
			Incarnation: topicIncarnation(cluster, t), IsDeadLetterTopic: IsDeadLetterTopic(s, t.Name), ColdBytes: s.ColdBytes(t),
			Partitions: []*morrowv1.Partition{{Group: int32(c.config.Store.Group()), Held: t.Held}},
		}
		for _, b := range t.Buckets {
			response.Buckets = append(response.Buckets, &morrowv1.Bucket{
				Id: strconv.FormatUint(b.ID, 10), StartLedger: int64(b.StartLedger), EndLedger: int64(b.EndLedger),
				Messages: b.Held, Node: b.Node, FirstDueAt: timestamp(b.FirstDue), LastDueAt: timestamp(b.LastDue), Cold: b.IsCold(),
			})
			handle, _ := c.config.Store.Ledgers().Acquire(b.ID)
			ledgers = append(ledgers, handle)
		}
		for _, sub := range t.Subscriptions {
			subscriptions = append(subscriptions, c.describeSubscription(s, t, sub))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if response.LoadedMessages = response.MutableMessages; c.config.Actors != nil {
		response.LoadedMessages += c.config.Actors.Loaded(c.topic)
	}

	building, cancel := context.WithTimeout(c.ctx, buildPatience)
	defer cancel()
	for i, handle := range ledgers {
		select {
		case <-handle.Built():
		case <-building.Done():
		}
		segments, size, _ := handle.Stat()
		response.Buckets[i].Segments, response.Buckets[i].SizeBytes = int32(segments), size
		handle.Release()
	}
	letters := c.reader.CountLetters()
	for _, report := range subscriptions {
		sub, err := c.completeSubscription(report, letters)
		if err != nil {
			return nil, err
		}
		response.Subscriptions = append(response.Subscriptions, sub)
	}
	return response, nil
}

// topicIncarnation is a hash, since not every token that sees a topic may read the cluster's id.
func topicIncarnation(cluster string, t *state.Topic) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%s/%d", cluster, t.Incarnation)))
}

// IsDeadLetterTopic reports whether some subscription names the topic so.
func IsDeadLetterTopic(s *state.State, name string) bool {
	for t := range s.Topics() {
		for _, sub := range t.Subscriptions {
			if sub.Settings.DeadLetterTopic == name {
				return true
			}
		}
	}
	return false
}

// oldestDue is nil for an empty set. It is nil too while a damaged ledger hides
// the answer, since that is when an operator most needs the other figures.
func (c call) oldestDue(set backlog.Set) (*timestamppb.Timestamp, error) {
	at, err := c.reader.Oldest(c.ctx, set)
	if err != nil && refusal.Reason(err) == morrowv1.Reason_REASON_UNSPECIFIED {
		return nil, err
	}
	if err != nil || at == record.End {
		return nil, nil
	}
	return timestamp(at.Due), nil
}

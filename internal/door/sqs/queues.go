package sqs

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

type createRequest struct {
	QueueName  string
	Attributes map[string]string
	Tags       map[string]string `json:"tags"`
}

func (x *exchange) getTopic(q queue) (*morrowv1.GetTopicResponse, error) {
	return call[morrowv1.GetTopicResponse](x, rpc.AdminServiceGetTopicProcedure, &morrowv1.GetTopicRequest{Topic: string(q)})
}

// getConfig works while a partition has no leader.
func (x *exchange) getConfig(q queue) (*morrowv1.GetTopicResponse, error) {
	return call[morrowv1.GetTopicResponse](x, rpc.AdminServiceGetTopicProcedure, &morrowv1.GetTopicRequest{Topic: string(q), ConfigOnly: true})
}

// describe is getTopic for the queue of a request.
func (x *exchange) describe(r onQueue) (*morrowv1.GetTopicResponse, error) {
	q, err := r.queue()
	if err != nil {
		return nil, err
	}
	return x.getTopic(q)
}

func isMissing(err error) bool { return refusal.Reason(err) == morrowv1.Reason_REASON_TOPIC_NOT_FOUND }

// subscriptionOf is nil until the topic has its default subscription.
func subscriptionOf(topic *morrowv1.GetTopicResponse) *morrowv1.Subscription {
	for _, sub := range topic.Subscriptions {
		if sub.Name == names.DefaultSubscription {
			return sub
		}
	}
	return nil
}

func (r *createRequest) queue() (queue, error) {
	const maxNameLength = 80
	if r.QueueName == "" {
		return "", required("QueueName")
	}
	q, err := queueNamed(r.QueueName)
	last := r.QueueName[strings.LastIndexByte(r.QueueName, '/')+1:]
	switch {
	case err != nil || len(last) > maxNameLength || !isWord(strings.TrimSuffix(last, ".fifo"), maxNameLength, "-_"):
		return "", invalidParameter.with("QueueName is %s, and must have 1 to %d ASCII letters, digits, hyphens and underscores", refusal.Quote(r.QueueName), maxNameLength)
	case q.fifo() != strings.EqualFold(r.Attributes["FifoQueue"], "true"):
		return "", invalidParameter.with("a queue has the attribute FifoQueue exactly if its name ends in .fifo")
	}
	return q, nil
}

// createQueue takes two calls, of which the subscription's is the last. So a topic that
// lacks it, whether from a request that was cut short or from a native producer, is completed.
func (x *exchange) createQueue(r *createRequest) (result onQueue, err error) {
	q, err := r.queue()
	if err != nil {
		return result, err
	}
	c, err := x.parseAttributes(q, r.Attributes)
	if err = cmp.Or(err, checkTags(slices.Collect(maps.Keys(r.Tags)))); err != nil {
		return result, err
	}
	result.QueueURL = x.urlOf(q)
	topic, err := x.getConfig(q)
	switch {
	case isMissing(err):
		c.topic.Config.Labels[createdLabel] = x.timestamp()
	case err != nil:
		return result, err
	case subscriptionOf(topic) != nil:
		return result, x.requireSame(topic, c)
	case q.fifo() && topic.Config.GetPartitions() > 1 && topic.Config.GetPartitionBy() != morrowv1.PartitionBy_PARTITION_BY_ORDERING_KEY:
		return result, unsupportedOperation.with("a FIFO queue needs one partition or partitionBy ORDERING_KEY, and the topic %s has %d by KEY", refusal.Quote(string(q)), topic.Config.GetPartitions())
	}
	maps.Copy(c.topic.Config.Labels, r.Tags)
	c.subscribe()
	return result, x.apply(c, topic)
}

func (x *exchange) requireSame(topic *morrowv1.GetTopicResponse, c *change) error {
	has := x.settingsOf(topic)
	for _, name := range slices.Sorted(maps.Keys(c.values)) {
		if value := c.values[name]; has[name] != value {
			return queueNameExists.with("the queue exists, and its %s is %s, not %s", name, refusal.Quote(has[name]), refusal.Quote(value))
		}
	}
	return nil
}

func (x *exchange) getQueueURL(r *struct{ QueueName string }) (result onQueue, err error) {
	if r.QueueName == "" {
		return result, required("QueueName")
	}
	q, err := queueNamed(r.QueueName)
	if err != nil {
		return result, queueDoesNotExist.with("The specified queue does not exist: %s: %v", refusal.Quote(r.QueueName), err)
	}
	_, err = x.getConfig(q)
	return onQueue{x.urlOf(q)}, err
}

func (x *exchange) deleteQueue(r *onQueue) (nothing, error) {
	q, err := r.queue()
	if err == nil {
		_, err = call[morrowv1.DeleteTopicResponse](x, rpc.AdminServiceDeleteTopicProcedure, &morrowv1.DeleteTopicRequest{Topic: string(q)})
	}
	return nothing{}, err
}

func (x *exchange) purgeQueue(r *onQueue) (nothing, error) {
	q, err := r.queue()
	if err == nil {
		_, err = call[morrowv1.PurgeTopicResponse](x, rpc.AdminServicePurgeTopicProcedure, &morrowv1.PurgeTopicRequest{Topic: string(q)})
	}
	return nothing{}, err
}

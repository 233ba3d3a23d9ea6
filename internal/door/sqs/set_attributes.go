package sqs

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

const (
	createdLabel    = ownPrefix + "CreatedTimestamp"
	modifiedLabel   = ownPrefix + "LastModifiedTimestamp"
	throughputLabel = ownPrefix + "FifoThroughputLimit"

	unlimited = -1
)

// fifoAttributes lists the values of those that only a FIFO queue has, the default first.
var fifoAttributes = map[string][]string{
	"ContentBasedDeduplication": {"false", "true"},
	"DeduplicationScope":        {"queue", "messageGroup"},
	"FifoThroughputLimit":       {"perQueue", "perMessageGroupId"},
}

// change is the calls that give a queue some attributes.
type change struct {
	queue        queue
	topic        *morrowv1.PutTopicRequest
	subscription *morrowv1.PutSubscriptionRequest
	// values are the attributes as they would be read back. One that is removed is empty.
	values map[string]string
}

type setAttributesRequest struct {
	onQueue
	Attributes map[string]string
}

func (x *exchange) setQueueAttributes(r *setAttributesRequest) (nothing, error) {
	if len(r.Attributes) == 0 {
		return nothing{}, required("Attributes")
	}
	topic, err := x.describe(r.onQueue)
	if err != nil {
		return nothing{}, err
	}
	c, err := x.parseAttributes(queue(topic.Topic), r.Attributes)
	if err != nil {
		return nothing{}, err
	}
	if subscriptionOf(topic) == nil && c.subscription.Config.SizeVT() > 0 {
		c.subscribe()
	}
	return nothing{}, x.apply(c, topic)
}

// subscribe gives a subscription that is yet to be made SQS's defaults, where Morrow has others.
func (c *change) subscribe() {
	config := c.subscription.Config
	config.MaxAttempts = cmp.Or(config.MaxAttempts, new(int32(unlimited)))
	if c.queue.fifo() {
		config.Type = morrowv1.SubscriptionType_SUBSCRIPTION_TYPE_KEY_SHARED.Enum()
	}
}

func (x *exchange) parseAttributes(q queue, attributes map[string]string) (*change, error) {
	c := &change{
		queue: q, values: map[string]string{},
		topic:        &morrowv1.PutTopicRequest{Topic: string(q), Config: &morrowv1.TopicConfig{Labels: map[string]string{}}},
		subscription: &morrowv1.PutSubscriptionRequest{Topic: string(q), Config: &morrowv1.SubscriptionConfig{}},
	}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if err := x.parseAttribute(c, name, attributes[name]); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (x *exchange) parseAttribute(c *change, name, value string) (err error) {
	var n int64
	switch name {
	case "DelaySeconds":
		_, err = c.labelNumber(name, value, 0, maxDelaySeconds)
	case "ReceiveMessageWaitTimeSeconds":
		_, err = c.labelNumber(name, value, 0, maxWaitSeconds)
	case "MaximumMessageSize":
		n, err = c.labelNumber(name, value, 1<<10, maxMessageBytes)
		c.topic.Config.MaxPayloadBytes = new(int32(n))
	case "MessageRetentionPeriod":
		if value == "" {
			c.topic.Reset_ = []string{"ttl"}
			c.label(name, "")
			break
		}
		n, err = c.labelNumber(name, value, 60, 1_209_600)
		c.topic.Config.Ttl = &durationpb.Duration{Seconds: n}
	case "VisibilityTimeout":
		n, err = c.number(name, value, 0, maxVisibilitySeconds)
		c.subscription.Config.Lease = leaseOf(n)
	case "RedrivePolicy":
		err = x.parseRedrivePolicy(c, value)
	case "RedriveAllowPolicy":
		err = c.parseAllowPolicy(value)
	case "FifoQueue":
		if !strings.EqualFold(value, strconv.FormatBool(c.queue.fifo())) {
			err = invalidAttributeValue.with("FifoQueue is %s, and must be %t: it follows from the queue's name", refusal.Quote(value), c.queue.fifo())
		} else if c.queue.fifo() {
			c.values[name] = "true"
		}
	case "SqsManagedSseEnabled", "Policy", "KmsMasterKeyId":
		if value != "" && !strings.EqualFold(value, "false") { // to turn them off changes nothing
			err = unserved(name)
		}
	default:
		err = c.choose(name, value)
	}
	return err
}

func unserved(name string) error {
	switch name {
	case "Policy":
		return invalidAttributeName.with("the attribute Policy is not served by Morrow: rights come from the node's --auth-file")
	case "SqsManagedSseEnabled", "KmsMasterKeyId", "KmsDataKeyReusePeriodSeconds":
		return invalidAttributeName.with("the attribute %s is not served by Morrow, which does not encrypt its files", name)
	default:
		return invalidAttributeName.with("the attribute %s is not served by this action", refusal.Quote(name))
	}
}

func (c *change) label(name, value string) {
	if c.values[name] = value; value == "" {
		c.topic.RemoveLabels = append(c.topic.RemoveLabels, ownPrefix+name)
	} else {
		c.topic.Config.Labels[ownPrefix+name] = value
	}
}

func (c *change) number(name, value string, least, most int64) (int64, error) {
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < least || n > most {
		return 0, invalidAttributeValue.with("%s is %s, and must be a whole number from %d to %d", name, refusal.Quote(value), least, most)
	}
	c.values[name] = strconv.FormatInt(n, 10)
	return n, nil
}

func (c *change) labelNumber(name, value string, least, most int64) (int64, error) {
	n, err := c.number(name, value, least, most)
	c.label(name, c.values[name])
	return n, err
}

func (c *change) choose(name, value string) error {
	choices := fifoAttributes[name]
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
	switch {
	case choices == nil:
		return unserved(name)
	case !c.queue.fifo():
		return invalidAttributeName.with("the attribute %s is only for FIFO queues", name)
	case i < 0:
		return invalidAttributeValue.with("%s is %s, and must be %s", name, refusal.Quote(value), strings.Join(choices, " or "))
	}
	c.label(name, choices[i])
	return nil
}

// apply checks a change against the topic as it is, which may be empty, and then makes it.
func (x *exchange) apply(c *change, topic *morrowv1.GetTopicResponse) error {
	given, has := c.topic.Config.Labels, topic.GetConfig().GetLabels()
	if cmp.Or(given[throughputLabel], has[throughputLabel]) == "perMessageGroupId" && cmp.Or(given[scopeLabel], has[scopeLabel]) != "messageGroup" {
		return invalidAttributeValue.with("FifoThroughputLimit can be perMessageGroupId only if DeduplicationScope is messageGroup")
	}
	if err := x.checkDeadLetterQueue(c); err != nil {
		return err
	}
	given[modifiedLabel] = x.timestamp()
	_, err := call[morrowv1.GetTopicResponse](x, rpc.AdminServicePutTopicProcedure, c.topic)
	if err == nil && c.subscription.Config.SizeVT() > 0 {
		_, err = call[morrowv1.Subscription](x, rpc.AdminServicePutSubscriptionProcedure, c.subscription)
	}
	return err
}

func (x *exchange) timestamp() string { return strconv.FormatInt(x.now().Unix(), 10) }

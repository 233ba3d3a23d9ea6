package sqs

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

const (
	visibleCount = "ApproximateNumberOfMessages"
	leasedCount  = "ApproximateNumberOfMessagesNotVisible"
	delayedCount = "ApproximateNumberOfMessagesDelayed"
)

type getAttributesRequest struct {
	onQueue
	AttributeNames []string
}

type attributesResult struct {
	Attributes map[string]string `json:",omitempty"`
}

func (x *exchange) getQueueAttributes(r *getAttributesRequest) (result attributesResult, err error) {
	topic, err := x.describe(r.onQueue)
	if err != nil {
		return result, err
	}
	values := x.settingsOf(topic)
	wants := func(name string) bool {
		return slices.Contains(r.AttributeNames, name) || slices.Contains(r.AttributeNames, "All")
	}
	var delayed int64
	if wants(visibleCount) || wants(delayedCount) {
		if delayed, err = x.countDelayed(topic); err != nil {
			return result, err
		}
	}
	backlog, sub := topic.Waiting, subscriptionOf(topic)
	if sub != nil {
		backlog = sub.Backlog
	}
	values[visibleCount] = strconv.FormatInt(max(0, backlog-sub.GetLeased()-delayed), 10)
	values[leasedCount], values[delayedCount] = strconv.FormatInt(sub.GetLeased(), 10), strconv.FormatInt(delayed, 10)

	for _, name := range r.AttributeNames {
		if _, known := values[name]; !known && name != "All" {
			return result, unserved(name)
		}
	}
	maps.DeleteFunc(values, func(name, value string) bool { return value == "" || !wants(name) })
	return attributesResult{values}, nil
}

// settingsOf has every attribute that is served, but for the counts. One that the queue lacks is empty.
func (x *exchange) settingsOf(topic *morrowv1.GetTopicResponse) map[string]string {
	q, l, sub := queue(topic.Topic), labels(topic.Config.Labels), subscriptionOf(topic).GetConfig()
	lease := cmp.Or(sub.GetLease(), &durationpb.Duration{Seconds: 30})
	values := map[string]string{
		"QueueArn":                      x.arnOf(q),
		"CreatedTimestamp":              l[createdLabel],
		"LastModifiedTimestamp":         l[modifiedLabel],
		"DelaySeconds":                  strconv.FormatInt(l.number(delayLabel, 0), 10),
		"ReceiveMessageWaitTimeSeconds": strconv.FormatInt(l.number(waitLabel, 0), 10),
		"MaximumMessageSize":            strconv.FormatInt(min(l.number(sizeLabel, maxMessageBytes), int64(topic.Config.GetMaxPayloadBytes())), 10),
		"MessageRetentionPeriod":        l[retentionLabel],
		"VisibilityTimeout":             strconv.FormatInt(lease.Seconds, 10),
		"RedrivePolicy":                 x.redrivePolicyOf(sub),
		"RedriveAllowPolicy":            l[allowLabel],
		"SqsManagedSseEnabled":          "false",
		"FifoQueue":                     "",
	}
	// A native call may have changed the setting since the label was written. The lower one binds.
	if ttl := topic.Config.Ttl; ttl != nil {
		values["MessageRetentionPeriod"] = strconv.FormatInt(min(ttl.Seconds, l.number(retentionLabel, ttl.Seconds)), 10)
	}
	if q.fifo() {
		values["FifoQueue"] = strconv.FormatBool(sub.GetType() == morrowv1.SubscriptionType_SUBSCRIPTION_TYPE_KEY_SHARED)
	}
	for name, choices := range fifoAttributes {
		if values[name] = ""; q.fifo() {
			values[name] = cmp.Or(l[ownPrefix+name], choices[0])
		}
	}
	return values
}

// countDelayed goes by the leader's clock, which the first answer tells. What is due in
// that very millisecond lies in the first step, and takes a second call to tell apart.
func (x *exchange) countDelayed(topic *morrowv1.GetTopicResponse) (int64, error) {
	request := &morrowv1.GetForecastRequest{Topic: topic.Topic, Step: durationpb.New(time.Second), Steps: 1}
	for {
		forecast, err := call[morrowv1.GetForecastResponse](x, rpc.AdminServiceGetForecastProcedure, request)
		if err != nil {
			return 0, err
		}
		if forecast.Messages[0] == 0 || request.From != nil {
			return forecast.Messages[0] + forecast.Later, nil
		}
		request.From = timestamppb.New(forecast.From.AsTime().Add(time.Millisecond))
	}
}

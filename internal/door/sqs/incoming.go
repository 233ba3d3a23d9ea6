package sqs

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// The properties that a dead letter gains.
const (
	originID    = "morrow.origin.id"
	originTopic = "morrow.origin.topic"
	attempts    = "morrow.attempts"
)

// encodingAttribute marks a body that stands for a payload which is not text.
const encodingAttribute = "morrow.encoding"

type incoming struct {
	MessageID              string `json:"MessageId"`
	ReceiptHandle          string
	Body                   text
	MD5OfBody              string
	Attributes             map[string]string `json:",omitempty"`
	MessageAttributes      messageAttributes `json:",omitempty"`
	MD5OfMessageAttributes string            `json:",omitempty"`
}

func (x *exchange) show(m *morrowv1.Message, q queue, r *receiveRequest) incoming {
	// In SQS a message keeps its id in the dead-letter queue.
	shown := incoming{MessageID: cmp.Or(m.Properties[originID], m.Id), ReceiptHandle: m.Receipt, Body: m.Payload}
	if len(r.MessageAttributeNames) > 0 {
		shown.MessageAttributes = messageAttributes{}
		for name, value := range m.Properties {
			if value != "" && !strings.HasPrefix(name, ownPrefix) && isAskedFor(name, r.MessageAttributeNames) {
				shown.MessageAttributes[name] = attributeOf(m.Properties, name)
			}
		}
	}
	if !shown.Body.allowed() {
		shown.Body = base64.StdEncoding.AppendEncode(nil, m.Payload)
		if shown.MessageAttributes == nil {
			shown.MessageAttributes = messageAttributes{}
		}
		shown.MessageAttributes[encodingAttribute] = attributeValue{DataType: "String", StringValue: text("base64")}
	}
	shown.MD5OfBody, shown.MD5OfMessageAttributes = checksum(shown.Body), shown.MessageAttributes.checksum()
	if asked := slices.Concat(r.AttributeNames, r.MessageSystemAttributeNames); len(asked) > 0 {
		shown.Attributes = x.systemAttributes(m, q)
		all := slices.ContainsFunc(asked, meansAll)
		maps.DeleteFunc(shown.Attributes, func(name, value string) bool { return value == "" || !all && !slices.Contains(asked, name) })
	}
	return shown
}

// meansAll ignores case, since Celery's library asks for ALL.
func meansAll(name string) bool { return strings.EqualFold(name, "All") || name == ".*" || name == "*" }

// isAskedFor leaves Morrow's own properties out of All, so that a dead letter has the attributes that it was sent with.
func isAskedFor(name string, asked []string) bool {
	return slices.ContainsFunc(asked, func(pattern string) bool {
		if meansAll(pattern) {
			return !strings.HasPrefix(name, "morrow.")
		}
		prefix, wild := strings.CutSuffix(pattern, ".*")
		return pattern == name || wild && strings.HasPrefix(name, prefix)
	})
}

func (x *exchange) systemAttributes(m *morrowv1.Message, q queue) map[string]string {
	due := strconv.FormatInt(cmp.Or(m.ScheduledFor, m.DeliverAt).AsTime().UnixMilli(), 10)
	earlier, _ := strconv.Atoi(m.Properties[attempts]) // only a dead letter has any
	all := map[string]string{
		"SenderId":                         account,
		"SentTimestamp":                    cmp.Or(m.Properties[sentProperty], due),
		"ApproximateFirstReceiveTimestamp": due,
		"ApproximateReceiveCount":          strconv.Itoa(earlier + int(m.Attempt)),
		"MessageGroupId":                   m.OrderingKey,
		"MessageDeduplicationId":           m.Properties[deduplicationProperty],
		traceAttribute:                     m.Properties[traceProperty],
	}
	if q.fifo() {
		all["SequenceNumber"] = sequenceNumber(m.Id)
	}
	if source := m.Properties[originTopic]; source != "" {
		all["DeadLetterQueueSourceArn"] = x.arnOf(queue(source))
	}
	return all
}

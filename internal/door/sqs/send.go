package sqs

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

const (
	// maxMessageBytes bounds a batch too.
	maxMessageBytes = 1 << 20
	// maxDelaySeconds is the API's limit, of 100 years.
	maxDelaySeconds = 36525 * 24 * 3600

	sentProperty          = ownPrefix + "SentTimestamp"
	deduplicationProperty = ownPrefix + "MessageDeduplicationId"
	traceProperty         = ownPrefix + traceAttribute
	traceAttribute        = "AWSTraceHeader"
)

type outgoing struct {
	entryID
	MessageBody             text
	DelaySeconds            *int64
	MessageAttributes       messageAttributes
	MessageSystemAttributes messageAttributes
	MessageDeduplicationID  *string `json:"MessageDeduplicationId"`
	MessageGroupID          *string `json:"MessageGroupId"`
}

func (m *outgoing) size() int { return len(m.MessageBody) + m.MessageAttributes.size() }

type sent struct {
	entryID
	MessageID                    string `json:"MessageId"`
	MD5OfMessageBody             string
	MD5OfMessageAttributes       string `json:",omitempty"`
	MD5OfMessageSystemAttributes string `json:",omitempty"`
	SequenceNumber               string `json:",omitempty"`
}

type sendRequest struct {
	onQueue
	outgoing
}

func (x *exchange) sendMessage(r *sendRequest) (sent, error) {
	q, err := r.queue()
	if err != nil {
		return sent{}, err
	}
	results, o, err := x.send(q, []outgoing{r.outgoing})
	return results[0], cmp.Or(err, o[0])
}

func (x *exchange) sendMessageBatch(r *batchRequest[outgoing]) (result batchResult[sent], err error) {
	q, err := r.check()
	if err != nil {
		return result, err
	}
	size := 0
	for i := range r.Entries {
		size += r.Entries[i].size()
	}
	if size > maxMessageBytes {
		return result, batchTooLong.with("the messages have %d bytes together, and the limit is %d", size, maxMessageBytes)
	}
	results, o, err := x.send(q, r.Entries)
	return resultOf(r.Entries, o, func(i int) sent { return results[i] }), err
}

func (x *exchange) send(q queue, messages []outgoing) ([]sent, outcomes, error) {
	needed := []string{delayLabel, sizeLabel}
	if q.fifo() {
		needed = append(needed, contentBasedLabel, scopeLabel)
	}
	results, o := make([]sent, len(messages)), make(outcomes, len(messages))
	return results, o, x.withLabels(q, needed, func(l labels, read bool) error {
		native := make([]morrowv1.NewMessage, len(messages))
		for i := range messages {
			if o[i] = x.translate(&messages[i], &native[i], q, l); o[i] != nil && !read {
				return errUnread
			}
		}
		schedule := func(entries []int) error {
			request := &morrowv1.ScheduleRequest{Topic: string(q), IfLabels: l, Messages: make([]*morrowv1.NewMessage, len(entries))}
			for item, i := range entries {
				request.Messages[item] = &native[i]
			}
			response, err := call[morrowv1.ScheduleResponse](x, rpc.QueueServiceScheduleProcedure, request)
			for item, stored := range response.Results {
				results[entries[item]] = messages[entries[item]].sentAs(stored.Id, q)
			}
			return err
		}
		if q.fifo() {
			return o.together(o.sound(), "messages", schedule)
		}
		// Groups may lie in different partitions. If one failed the request, its repeat would double the others.
		return o.apart(func(i int) string { return native[i].OrderingKey }, "messages", schedule)
	})
}

func (m *outgoing) check(q queue, l labels) error {
	most := min(l.number(sizeLabel, maxMessageBytes), maxMessageBytes)
	switch {
	case len(m.MessageBody) == 0:
		return required("MessageBody")
	case int64(m.size()) > most:
		return invalidParameter.with("the message has %d bytes with its attributes, and the queue's MaximumMessageSize is %d", m.size(), most)
	case !m.MessageBody.allowed():
		return invalidMessageContents.with("MessageBody may have only the characters that XML allows")
	case q.fifo() && m.MessageGroupID == nil:
		return missingParameter.with("MessageGroupId is required on a FIFO queue")
	case q.fifo() && m.MessageDeduplicationID == nil && l[contentBasedLabel] != "true":
		return invalidParameter.with("MessageDeduplicationId is required, unless the queue has ContentBasedDeduplication")
	case !q.fifo() && m.MessageDeduplicationID != nil:
		return invalidParameter.with("MessageDeduplicationId is only for FIFO queues")
	}
	for name, value := range m.MessageSystemAttributes {
		if name != traceAttribute || value.DataType != "String" {
			return invalidParameter.with("MessageSystemAttributes may have only %s, of the type String", traceAttribute)
		}
	}
	return cmp.Or(
		checkRange("DelaySeconds", m.DelaySeconds, 0, maxDelaySeconds), m.MessageAttributes.check(), m.MessageSystemAttributes.check(),
		checkID("MessageGroupId", m.MessageGroupID), checkID("MessageDeduplicationId", m.MessageDeduplicationID),
	)
}

func (x *exchange) translate(m *outgoing, into *morrowv1.NewMessage, q queue, l labels) error {
	if err := m.check(q, l); err != nil {
		return err
	}
	into.Payload = m.MessageBody
	keep := func(name, value string) {
		if into.Properties == nil {
			into.Properties = map[string]string{}
		}
		into.Properties[name] = value
	}
	m.MessageAttributes.asProperties(keep)
	if trace, given := m.MessageSystemAttributes[traceAttribute]; given {
		keep(traceProperty, string(trace.StringValue))
	}
	if delay := *cmp.Or(m.DelaySeconds, new(l.number(delayLabel, 0))); delay > 0 {
		into.Delay = &durationpb.Duration{Seconds: delay}
		keep(sentProperty, strconv.FormatInt(x.now().UnixMilli(), 10)) // without a delay, it is the due time
	}
	if m.MessageGroupID != nil {
		into.OrderingKey = *m.MessageGroupID
	}
	if q.fifo() {
		into.DeduplicationId = m.deduplicationID()
		if keep(deduplicationProperty, into.DeduplicationId); l[scopeLabel] == "messageGroup" {
			into.DeduplicationId += " " + into.OrderingKey // neither has a space
		}
	}
	return nil
}

func (m *outgoing) deduplicationID() string {
	if m.MessageDeduplicationID != nil {
		return *m.MessageDeduplicationID
	}
	digest := sha256.Sum256(m.MessageBody)
	return hex.EncodeToString(digest[:])
}

// sentAs has the checksums of this message even if it was a duplicate, since the SDKs compare them.
func (m *outgoing) sentAs(id string, q queue) sent {
	result := sent{m.entryID, id, checksum(m.MessageBody), m.MessageAttributes.checksum(), m.MessageSystemAttributes.checksum(), ""}
	if q.fifo() {
		result.SequenceNumber = sequenceNumber(id)
	}
	return result
}

// sequenceNumber rises, as a number and as text, as a topic's ledger:entry ids do.
func sequenceNumber(id string) string {
	ledger, entry, _ := strings.Cut(id, ":")
	return fmt.Sprintf("%010s%010s", ledger, entry)
}

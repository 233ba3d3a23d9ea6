package client

import (
	"math"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// PushURLProperty is the property with which one message overrides the URL of its topic's push subscriptions.
const PushURLProperty = "morrow.push.url"

// NewMessage is a message to schedule. Set at most one of DeliverAt, Delay and
// DelayLevel. With none, it is due now.
type NewMessage struct {
	Payload    []byte
	Properties map[string]string
	// Key is the caller's own name for the message, such as order-17. Of the messages
	// that wait, only one has it.
	Key string
	// OrderingKey groups the messages that a KEY_SHARED subscription hands out in order.
	OrderingKey string
	// ID is ledger:entry. It is required on a tracker topic, and refused on any other.
	ID string
	// Tags are up to 8 names that many messages share, such as customer-9, for Peek,
	// History and CancelByTag.
	Tags []string
	// Repeat makes the message a series, which needs a Key.
	Repeat *Repeat
	// DeduplicationID makes this a duplicate of a message that was stored with the same one
	// in the last five minutes, even if that has been acked since.
	DeduplicationID string

	DeliverAt time.Time
	// Delay counts from when the leader takes the message.
	Delay time.Duration
	// DelayLevel picks one of the topic's delay levels, from 1.
	DelayLevel int
}

// wireNewMessage has room for all parts of a message, so that it takes one allocation or none.
type wireNewMessage struct {
	message morrowv1.NewMessage
	at      timestamppb.Timestamp
	delay   durationpb.Duration
	level   int32
}

func (w *wireNewMessage) set(m *NewMessage) *morrowv1.NewMessage {
	out := &w.message
	out.Payload, out.Properties, out.Key, out.OrderingKey, out.Id = m.Payload, m.Properties, m.Key, m.OrderingKey, m.ID
	out.Tags, out.Repeat, out.DeduplicationId = m.Tags, m.Repeat.wire(), m.DeduplicationID
	out.DeliverAt, out.Delay, out.DelayLevel = nil, nil, nil
	if !m.DeliverAt.IsZero() {
		w.at.Seconds, w.at.Nanos, out.DeliverAt = m.DeliverAt.Unix(), int32(m.DeliverAt.Nanosecond()), &w.at
	}
	if m.Delay != 0 {
		w.delay.Seconds, w.delay.Nanos, out.Delay = int64(m.Delay/time.Second), int32(m.Delay%time.Second), &w.delay
	}
	if m.DelayLevel != 0 {
		w.level, out.DelayLevel = narrow(m.DelayLevel), &w.level
	}
	return out
}

// Message is a message that the cluster holds or retains.
type Message struct {
	// ID stays the same through reschedules and retries.
	ID          string
	Payload     []byte
	Properties  map[string]string
	Key         string
	OrderingKey string
	Tags        []string
	// Repeat and Occurrence, which counts from 1, are set on an occurrence of a series.
	Repeat     *Repeat
	Occurrence int
	// DeliverAt is the due time. For a retry it is the time of the retry.
	DeliverAt time.Time
	// ScheduledFor is the due time before any retry or snooze. It is zero on a retry
	// that a cluster at format 1 wrote.
	ScheduledFor time.Time
	// Attempt counts from 1.
	Attempt int
	// LeaseExpiresAt is as of the call that returned the message, and zero if it was not leased.
	LeaseExpiresAt time.Time

	from    source
	receipt string
}

// source is the subscription that a message was polled from.
type source struct{ topic, subscription string }

func messagesOf(wire []*morrowv1.Message, from source) []*Message {
	messages := make([]*Message, len(wire))
	for i, m := range wire {
		messages[i] = new(messageOf(m))
		messages[i].from = from
	}
	return messages
}

func messageOf(m *morrowv1.Message) Message {
	return Message{
		ID: m.GetId(), Payload: m.GetPayload(), Properties: m.GetProperties(), Key: m.GetKey(), OrderingKey: m.GetOrderingKey(),
		Tags: m.GetTags(), Repeat: repeatOf(m.GetRepeat()), Occurrence: int(m.GetOccurrence()),
		DeliverAt: timeOf(m.GetDeliverAt()), ScheduledFor: timeOf(m.GetScheduledFor()),
		Attempt: int(m.GetAttempt()), LeaseExpiresAt: timeOf(m.GetLeaseExpiresAt()), receipt: m.GetReceipt(),
	}
}

// Ref names a message in a topic. Make one with [ByID] or [ByKey].
type Ref struct{ id, key string }

// ByID names a message by the id that Schedule returned.
func ByID(id string) Ref { return Ref{id: id} }

// ByKey names a message by the key that it was scheduled with.
func ByKey(key string) Ref { return Ref{key: key} }

// Outcome says what a call did to a message. Later releases may add outcomes.
type Outcome string

// The outcomes of Schedule.
const (
	Scheduled Outcome = "scheduled"
	// Duplicate means that a message with this key or tracker id stands, and nothing was stored.
	Duplicate Outcome = "duplicate"
	// Replaced means that the message took the place of the waiting one with its key.
	Replaced Outcome = "replaced"
)

// The outcomes of Cancel and Reschedule.
const (
	// Cancelled means that no one has received the message, and no one will.
	Cancelled Outcome = "cancelled"
	// CancelledAfterDelivery means that someone has received it. It is not delivered again.
	CancelledAfterDelivery Outcome = "cancelled after delivery"
	Rescheduled            Outcome = "rescheduled"
	// AlreadyDelivered means that the message has gone out, and keeps its time.
	AlreadyDelivered Outcome = "already delivered"
	// NotFound means that no such message is held. It may have been acked.
	NotFound Outcome = "not found"
)

// The outcomes in History. It also has Cancelled, whether or not anyone had received the
// message, and Replaced, for the one that lost its place.
const (
	Acked        Outcome = "acked"
	DeadLettered Outcome = "dead lettered"
	// Expired means that the topic's ttl dropped the message.
	Expired Outcome = "expired"
)

// Result is the answer to scheduling, rescheduling or cancelling a message.
type Result struct {
	Outcome Outcome
	// ID and DeliverAt are those of the message that now stands, and zero after a Cancel.
	ID        string
	DeliverAt time.Time
}

func resultOf(r *morrowv1.ScheduleResult) Result {
	outcome := outcomeOf(r.GetOutcome(), Scheduled, Duplicate, Replaced)
	return Result{Outcome: outcome, ID: r.GetId(), DeliverAt: timeOf(r.GetDeliverAt())}
}

// outcomeOf takes the outcomes in the order of the enum, which counts from 1.
func outcomeOf[E ~int32](value E, outcomes ...Outcome) Outcome {
	if value < 1 || int(value) > len(outcomes) {
		return "unknown"
	}
	return outcomes[value-1]
}

func timeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

func optionalTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

func optionalDuration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// narrow keeps a number that is out of range from wrapping into range.
func narrow(n int) int32 { return int32(max(math.MinInt32, min(n, math.MaxInt32))) }

// orZero reads options that may be nil.
func orZero[T any](options *T) (value T) {
	if options != nil {
		value = *options
	}
	return value
}

// Package history records what the clients of a cluster saw, and checks the record
// against Morrow's promises.
//
// Subscriptions must exist from the start and keep their settings, and every dead letter must be
// redriven or cancelled in the end. The clients and the nodes must run on one machine, whose clock is the true time.
//
// A feature has a file with its checks, listed in Check. A call that reads or changes what
// a key holds also has one of the steps in subjects.go.
package history

import (
	"slices"
	"time"
)

// History is all that was seen in one run. Times are true Unix nanoseconds, unless
// a field says that they are the leader's.
type History struct {
	Topics []Topic
	Calls  []Call
	Skews  []Skew
	// Sendings and Arrivals are those of push and the SQS door.
	Sendings []Sending `json:",omitempty"`
	Arrivals []Arrival `json:",omitempty"`
	// Loss is set if the clients went on with a promoted standby.
	Loss Loss `json:",omitzero"`
	// Drained is when the cluster said that it held nothing, after every client had stopped.
	Drained int64
}

// Topic is a topic as it was set up.
type Topic struct {
	Name string
	// Tracker says that callers give the ids.
	Tracker   bool          `json:",omitempty"`
	Retention time.Duration `json:",omitempty"`
	// Partitions is 0 for one. They go by ordering key if a subscription is KEY_SHARED, and otherwise by key.
	Partitions    int `json:",omitempty"`
	Subscriptions []Subscription
}

// Type is a type of subscription, as the API spells it.
type Type string

// The types.
const (
	Shared    Type = "SHARED"
	Exclusive Type = "EXCLUSIVE"
	Failover  Type = "FAILOVER"
	KeyShared Type = "KEY_SHARED"
)

// Subscription is a subscription as it was set up.
type Subscription struct {
	Name  string
	Type  Type
	Lease time.Duration
	// MaxAttempts is 0 if it retries for ever.
	MaxAttempts int             `json:",omitempty"`
	RetryDelays []time.Duration `json:",omitempty"`
}

// OneAtATime tells whether it serves a single consumer.
func (s Subscription) OneAtATime() bool { return s.Type == Exclusive || s.Type == Failover }

// Kind names a call of the API.
type Kind string

// The calls that are recorded.
const (
	Schedule   Kind = "schedule"
	Poll       Kind = "poll"
	Ack        Kind = "ack"
	Nack       Kind = "nack"
	Release    Kind = "release"
	Cancel     Kind = "cancel"
	Reschedule Kind = "reschedule"
	Get        Kind = "get"
	Contains   Kind = "contains"
	DeadLetter Kind = "dead-letter" // a Nack that asks for it
	// PeekDead and Redrive are recorded under the topic and subscription that the dead letters came from.
	PeekDead Kind = "peek-dead"
	Redrive  Kind = "redrive"
	// These three say in Select what they are about. The Messages of ReadHistory are its entries, from all pages.
	CancelByTag Kind = "cancel-by-tag"
	Replay      Kind = "replay"
	ReadHistory Kind = "history"
)

// Outcome is what a client knows of its call.
type Outcome string

// An Unknown call may take effect at any time after it began, or never.
const (
	Done    Outcome = "done"
	Refused Outcome = "refused"
	Unknown Outcome = "unknown"
)

// Call is one request. Its repeats under one request id belong to it, since
// together they may take effect only once.
type Call struct {
	Kind         Kind
	Topic        string
	Subscription string `json:",omitempty"`
	// Node took the last try.
	Node         string
	Began, Ended int64
	Tries        int
	Outcome      Outcome
	Error        string `json:",omitempty"`

	// Supersede goes with Replace.
	Replace   bool `json:",omitempty"`
	Supersede bool `json:",omitempty"`
	// Consumer is who polled. Busy says that it was turned away from an EXCLUSIVE subscription.
	Consumer string `json:",omitempty"`
	Busy     bool   `json:",omitempty"`
	// Backoff says that a Nack left its delay to the subscription.
	Backoff bool `json:",omitempty"`
	// WithPoll says that an Ack's first try was part of a Poll, which is recorded too.
	WithPoll bool `json:",omitempty"`
	// Snooze says that a Nack uses no attempt.
	Snooze bool `json:",omitempty"`
	// All says that a Redrive named no ids. Its Messages are those that were seen to be dead.
	// It also marks the one ReadHistory that lists a whole topic after the drain.
	All bool `json:",omitempty"`
	// Moved is the answer of a Redrive or Replay.
	Moved  int       `json:",omitempty"`
	Select Selection `json:",omitzero"`
	// DeadLetters says that a CancelByTag reaches those too. Met is all that it counted, and MetWaiting what no one had received.
	DeadLetters bool `json:",omitempty"`
	Met         int  `json:",omitempty"`
	MetWaiting  int  `json:",omitempty"`
	// Span is a Poll's lease, or the delay of a Schedule, Reschedule or Nack.
	Span time.Duration `json:",omitempty"`
	// At is the due time that a Schedule asked for, in place of a delay.
	At       int64     `json:",omitempty"`
	Messages []Message `json:",omitempty"`
}

// Selection is the messages that fit all of its fields that are set.
type Selection struct {
	Names []string `json:",omitempty"`
	Key   string   `json:",omitempty"`
	Tag   string   `json:",omitempty"`
	// From and To bound ScheduledFor. To is not included.
	From int64 `json:",omitempty"`
	To   int64 `json:",omitempty"`
}

func (s Selection) has(m *Message) bool {
	return (s.Names == nil || slices.Contains(s.Names, m.Name)) && (s.Key == "" || s.Key == m.Key) && (s.Tag == "" || s.Tag == m.Tag) &&
		s.From <= m.ScheduledFor && (s.To == 0 || m.ScheduledFor < s.To)
}

// Result is a call's answer about one message.
type Result string

// A Poll's messages, and the receipts that were not Lost, have no Result.
const (
	Scheduled              Result = "SCHEDULED"
	Duplicate              Result = "DUPLICATE"
	Replaced               Result = "REPLACED"
	Cancelled              Result = "CANCELLED"
	CancelledAfterDelivery Result = "CANCELLED_AFTER_DELIVERY"
	Rescheduled            Result = "RESCHEDULED"
	AlreadyDelivered       Result = "ALREADY_DELIVERED"
	NotFound               Result = "NOT_FOUND"
	Waiting                Result = "WAITING"
	Owed                   Result = "OWED"
	Held                   Result = "HELD"
	Lost                   Result = "LOST"
	Acked                  Result = "ACKED"
	DeadLettered           Result = "DEAD_LETTERED"
)

// Message is a message as one call saw it.
type Message struct {
	// Group is the one that gave a delivery.
	Group uint32 `json:",omitempty"`
	// Name is unique in a run, and travels as the payload. A message that has a
	// key is cancelled, rescheduled and read by that key only. On a tracker topic, its id is its key.
	Name   string `json:",omitempty"`
	Key    string `json:",omitempty"`
	ID     string `json:",omitempty"`
	Result Result `json:",omitempty"`

	OrderingKey string `json:",omitempty"`
	// Tag is for messages that no call names by key or id, other than Replay and ReadHistory.
	Tag string `json:",omitempty"`
	// Rule is set in the Schedule of a series, which gives its time with At.
	Rule  Rule  `json:",omitzero"`
	Entry Entry `json:",omitzero"`
	// Letter is a dead letter's own id. Its Due is when it died, and its Attempt the last that it had.
	Letter string `json:",omitempty"`

	// Due and LeaseEnd are by the leader's clock.
	Due      int64  `json:",omitempty"`
	LeaseEnd int64  `json:",omitempty"`
	Receipt  string `json:",omitempty"`
	Attempt  int    `json:",omitempty"`
	// ScheduledFor is the due time before any retry. It is noted only on a topic with a retention.
	ScheduledFor int64 `json:",omitempty"`
	// Record grows each time that the message is stored anew, as for a retry.
	Record uint64 `json:",omitempty"`
	// Lease counts the leases of this record, from 1. It tells of those whose replies no one saw.
	Lease int `json:",omitempty"`
}

// subject is what a call names: a key, or else one message.
type subject struct{ topic, key, name string }

func subjectOf(c *Call, m *Message) subject {
	if m.Key != "" {
		return subject{topic: c.Topic, key: m.Key}
	}
	return subject{topic: c.Topic, name: m.Name}
}

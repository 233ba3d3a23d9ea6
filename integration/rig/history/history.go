// Package history records what the clients of a cluster saw, and checks the record
// against Morrow's promises.
//
// Subscriptions must exist from the start and keep their settings, and every dead letter must be
// redriven in the end. The clients and the nodes must run on one machine, whose clock is the true time.
//
// A feature has a file with its checks, listed in Check. A call that reads or changes what
// a key holds also has one of the steps in subjects.go.
package history

import "time"

// History is all that was seen in one run. Times are true Unix nanoseconds, unless
// a field says that they are the leader's.
type History struct {
	Topics []Topic
	Calls  []Call
	Skews  []Skew
	// Drained is when the cluster said that it held nothing, after every client had stopped.
	Drained int64
}

// Topic is a topic as it was set up.
type Topic struct {
	Name string
	// Tracker says that callers give the ids.
	Tracker       bool `json:",omitempty"`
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

	Replace bool `json:",omitempty"`
	// Consumer is who polled. Busy says that it was turned away from an EXCLUSIVE subscription.
	Consumer string `json:",omitempty"`
	Busy     bool   `json:",omitempty"`
	// Backoff says that a Nack left its delay to the subscription.
	Backoff bool `json:",omitempty"`
	// All says that a Redrive named no ids. Its Messages are those that were seen to be dead.
	All bool `json:",omitempty"`
	// Moved is a Redrive's answer.
	Moved int `json:",omitempty"`
	// Span is a Poll's lease, or the delay of a Schedule, Reschedule or Nack.
	Span time.Duration `json:",omitempty"`
	// At is the due time that a Schedule asked for, in place of a delay.
	At       int64     `json:",omitempty"`
	Messages []Message `json:",omitempty"`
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
)

// Message is a message as one call saw it.
type Message struct {
	// Name is unique in a run, and travels as the payload. A message that has a
	// key is cancelled, rescheduled and read by that key only. On a tracker topic, its id is its key.
	Name   string `json:",omitempty"`
	Key    string `json:",omitempty"`
	ID     string `json:",omitempty"`
	Result Result `json:",omitempty"`

	OrderingKey string `json:",omitempty"`
	// Letter is a dead letter's own id. Its Due is when it died, and its Attempt the last that it had.
	Letter string `json:",omitempty"`

	// Due and LeaseEnd are by the leader's clock.
	Due      int64  `json:",omitempty"`
	LeaseEnd int64  `json:",omitempty"`
	Receipt  string `json:",omitempty"`
	Attempt  int    `json:",omitempty"`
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

// Package history records what the clients of a cluster saw, and checks the record
// against Morrow's promises.
//
// It covers SHARED subscriptions that exist from the start and retry for ever.
// The clients and the nodes must run on one machine, whose clock is the true time.
package history

import "time"

// History is all that was seen in one run. Times are true Unix nanoseconds, unless
// a field says that they are the leader's.
type History struct {
	// Subscriptions are those of every topic.
	Subscriptions []string
	Calls         []Call
	Skews         []Skew
	// Drained is when the cluster said that it held nothing, after every client had stopped.
	Drained int64
}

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
	Lost                   Result = "LOST"
)

// Message is a message as one call saw it.
type Message struct {
	// Name is unique in a run, and travels as the payload. A message that has a
	// key is cancelled, rescheduled and read by that key only.
	Name   string `json:",omitempty"`
	Key    string `json:",omitempty"`
	ID     string `json:",omitempty"`
	Result Result `json:",omitempty"`

	// Due and LeaseEnd are by the leader's clock.
	Due      int64  `json:",omitempty"`
	LeaseEnd int64  `json:",omitempty"`
	Receipt  string `json:",omitempty"`
	Attempt  int    `json:",omitempty"`
	// Lease counts the leases at this due time, from 1. It tells of those whose replies no one saw.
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

// Skew is a time in which one node's clock was off.
type Skew struct {
	Node     string
	From, To int64
	Offset   time.Duration
}

// ToleratedSkew is how far a leader's clock may be off the majority's. A node that
// is further off must not act on its time, and so excuses nothing.
const ToleratedSkew = 2 * time.Second

// clockRange returns the earliest and the latest time that a leader's clock can
// have shown between two true times.
func (h *History) clockRange(from, to int64) (earliest, latest int64) {
	var behind, ahead time.Duration
	for _, s := range h.Skews {
		if s.From <= to && from <= s.To && s.Offset.Abs() <= ToleratedSkew {
			behind, ahead = min(behind, s.Offset), max(ahead, s.Offset)
		}
	}
	return floor(from + int64(behind)), to + int64(ahead)
}

// floor is how a node reads its clock: in whole milliseconds.
func floor(t int64) int64 { return t - t%int64(time.Millisecond) }

package client

import (
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const maxReasonBytes = 1 << 10

// RetryAfter wraps a handler's error, so that the message returns after this delay in
// place of the subscription's. It uses up an attempt like any other error.
func RetryAfter(delay time.Duration, cause error) error {
	return &ruling{cause, verdict{delayed: true, delay: max(delay, 0)}}
}

// Snooze is what a handler returns for a message that it has not tried and wants again
// after this delay. It uses no attempt, so the message is never dead-lettered for it.
func Snooze(delay time.Duration) error {
	return &ruling{errSnoozed, verdict{release: true, delayed: true, delay: max(delay, 0)}}
}

var errSnoozed = errors.New("snoozed")

// DeadLetter wraps a handler's error, so that the message goes to the dead-letter topic
// now, whatever attempts it has left.
func DeadLetter(cause error) error {
	return &ruling{cause, verdict{deadLetter: true}}
}

// ruling is an error that says what becomes of the message.
type ruling struct {
	cause   error
	verdict verdict
}

func (r *ruling) Error() string {
	if r.cause == nil {
		return "no reason given"
	}
	return r.cause.Error()
}

func (r *ruling) Unwrap() error { return r.cause }

// verdict is how a delivery ends. The zero value is a plain nack. Equal ones share a call.
type verdict struct {
	ack, release, deadLetter, delayed bool

	delay  time.Duration
	reason string
}

var acked = verdict{ack: true}

func failed(cause error) (v verdict) {
	if r, ok := errors.AsType[*ruling](cause); ok {
		v = r.verdict
	}
	if cause != nil && !v.release {
		// A reason that is too long, or is no text, would get the nack refused.
		text := cause.Error()
		v.reason = strings.ToValidUTF8(text[:min(len(text), maxReasonBytes)], "?")
	}
	return v
}

func (v verdict) nack(from source, receipts []string) *morrowv1.NackRequest {
	request := &morrowv1.NackRequest{
		Topic: from.topic, Subscription: from.subscription, Receipts: receipts,
		Reason: v.reason, Release: v.release, DeadLetter: v.deadLetter,
	}
	if v.delayed {
		request.Delay = durationpb.New(v.delay)
	}
	return request
}

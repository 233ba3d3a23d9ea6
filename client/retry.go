package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	firstPause = 20 * time.Millisecond
	lastPause  = time.Second
	// A cluster remembers request ids and acks for ten minutes at most.
	repeatWindow = 9 * time.Minute
)

// effect is what a repeat must mind about a call.
type effect int

const (
	reads effect = iota
	changes
	// changesOnce cannot be repeated if it may have run.
	changesOnce
)

// call is the history of one call's attempts.
type call struct {
	client *Client
	effect effect
	// topic is "" in a call about none. The first attempt goes to leader, and asks for the layout if that is old.
	topic, leader string
	askLayout     bool

	failures     int
	firstFailed  time.Time
	unknownSince time.Time // the start of the first attempt that may have made the change
	last         *Error    // of the node that said most: an answer counts for more than silence
	answered     bool
	untrusted    int // the latest attempts in a row that met a certificate which does not verify
}

func (k *call) outcomeUnknown() bool { return !k.unknownSince.IsZero() }

// run repeats try until it succeeds or is refused, or no time is left. Its error is an *Error.
func (k *call) run(ctx context.Context, try func(context.Context) error) error {
	c := k.client
	for !k.interrupted(ctx) {
		node, began := c.route.pick(k.leader), time.Now()
		a := &attempt{address: c.route.addresses[node], askLayout: k.askLayout}
		err := try(a.in(ctx))
		if err == nil {
			if c.route.follow(a.leader); a.askLayout {
				c.layouts.learn(k.topic, a.layout)
			}
			return nil
		}
		failure := newError(err)
		if !k.interrupted(ctx) && !passing(a, failure) {
			// Only a node's refusal shows that an attempt did nothing, and it speaks for no earlier one.
			failure.unknown = k.outcomeUnknown() || k.effect != reads && a.connected.Load() && !failure.refusal()
			return failure
		}
		if k.effect != reads && !k.outcomeUnknown() && mayHaveRun(a, failure) {
			k.unknownSince = began
		}
		if k.interrupted(ctx) {
			break
		}
		k.note(a, failure)
		if failure.Reason != morrowv1.Reason_REASON_OVERLOADED {
			c.route.leave(node, a.status != 0)
			c.layouts.forget(k.topic)
			k.leader = ""
		}
		if notify, ok := ctx.Value(failedAttemptKey{}).(func()); ok {
			notify()
		}
		// Only a request that may have run must stay as it is. Those who share any other repeat their own parts.
		if ticketIn(ctx) != nil && !k.outcomeUnknown() || k.pause(ctx, failure) {
			return k.giveUp(connect.CodeUnavailable, nil)
		}
	}
	return k.interruption(ctx)
}

type failedAttemptKey struct{}

// onFailedAttempt has a call run notify after each attempt that it may repeat.
func onFailedAttempt(ctx context.Context, notify func()) context.Context {
	return context.WithValue(ctx, failedAttemptKey{}, notify)
}

// interruption is the error of a call that was interrupted.
func (k *call) interruption(ctx context.Context) error {
	switch {
	case k.client.open.Err() != nil:
		return k.giveUp(connect.CodeCanceled, ErrClosed)
	case errors.Is(ctx.Err(), context.Canceled):
		return k.giveUp(connect.CodeCanceled, ctx.Err())
	default:
		return k.giveUp(connect.CodeDeadlineExceeded, ctx.Err())
	}
}

func (k *call) interrupted(ctx context.Context) bool {
	return ctx.Err() != nil || k.client.open.Err() != nil
}

// passing reports whether another node, or a later moment, may do better.
func passing(a *attempt, e *Error) bool {
	switch code := e.cause.Code(); {
	case code == connect.CodeUnavailable, code == connect.CodeCanceled, code == connect.CodeDeadlineExceeded:
		return true
	case connect.IsWireError(e.cause):
		return e.Reason == morrowv1.Reason_REASON_OVERLOADED
	default: // Connect has several codes for a connection that broke
		return a.connected.Load() && (a.status == 0 || a.status == http.StatusOK)
	}
}

func mayHaveRun(a *attempt, e *Error) bool {
	return a.connected.Load() && e.Reason != morrowv1.Reason_REASON_NO_LEADER && e.Reason != morrowv1.Reason_REASON_OVERLOADED
}

func (k *call) note(a *attempt, failure *Error) {
	if k.failures++; k.failures == 1 {
		k.firstFailed = time.Now()
	}
	k.untrusted++
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](failure); !untrusted {
		k.untrusted = 0
	}
	if answered := a.status != 0; answered || !k.answered {
		k.last, k.answered = failure, answered
	}
}

// pause waits before the next attempt, or reports that there must be none.
func (k *call) pause(ctx context.Context, failure *Error) (over bool) {
	c := k.client
	nodes, wait := len(c.route.addresses), time.Duration(0)
	if k.failures%nodes == 0 || failure.Reason == morrowv1.Reason_REASON_OVERLOADED {
		wait = backoff((k.failures - 1) / nodes)
	}
	if k.untrusted >= nodes || k.failures >= nodes && c.patience > 0 && time.Since(k.firstFailed) >= c.patience {
		return true
	}
	if k.outcomeUnknown() && k.effect == changesOnce {
		return true
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	case <-c.open.Done():
	}
	return k.outcomeUnknown() && time.Since(k.unknownSince) > repeatWindow
}

// backoff is spread out, so that clients that failed together do not return together.
func backoff(round int) time.Duration {
	most := min(firstPause<<min(round, 10), lastPause)
	return most/2 + rand.N(most/2)
}

// giveUp joins why the call ends, if that is not the patience, to what went wrong before.
func (k *call) giveUp(code connect.Code, why error) error {
	var trouble error
	switch {
	case k.answered && why == nil && connect.IsWireError(k.last.cause):
		k.last.unknown = k.outcomeUnknown()
		return k.last
	case k.answered:
		trouble = errors.New(k.last.cause.Message())
	case k.last != nil:
		trouble = fmt.Errorf("%w at %s: %w", ErrUnreachable, strings.Join(k.client.route.addresses, ", "), k.last.cause.Unwrap())
	}
	if why == nil {
		why = trouble
	} else if trouble != nil {
		why = fmt.Errorf("%w: %w", why, trouble)
	}
	return &Error{cause: connect.NewError(code, why), unknown: k.outcomeUnknown()}
}

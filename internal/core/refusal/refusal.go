// Package refusal makes the errors that callers see: a code, a message for
// people and a reason for programs.
package refusal

import (
	"errors"
	"fmt"
	"strconv"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/base/secret"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// New refuses a call. The field, if there is one, opens the message. The reason
// decides the code. A signing secret that it would repeat is left out.
func New(reason morrowv1.Reason, field, format string, args ...any) *connect.Error {
	text := fmt.Sprintf(format, args...)
	if field != "" {
		text = field + ": " + text
	}
	err := connect.NewError(code(reason), errors.New(secret.Hide(text)))
	if detail, bad := connect.NewErrorDetail(&morrowv1.Refusal{Reason: reason, Field: secret.Hide(field)}); bad == nil {
		err.AddDetail(detail)
	}
	return err
}

// Reason is REASON_UNSPECIFIED for an error that is no refusal.
func Reason(err error) morrowv1.Reason {
	if refused, ok := errors.AsType[*connect.Error](err); ok {
		for _, detail := range refused.Details() {
			value, _ := detail.Value()
			if r, ok := value.(*morrowv1.Refusal); ok {
				return r.Reason
			}
		}
	}
	return morrowv1.Reason_REASON_UNSPECIFIED
}

// Relayed makes another node's refusal this node's own, without that response's headers.
func Relayed(err error) error {
	theirs, _ := errors.AsType[*connect.Error](err)
	own := connect.NewError(theirs.Code(), errors.New(theirs.Message()))
	for _, detail := range theirs.Details() {
		own.AddDetail(detail)
	}
	return own
}

// Midway is for the error of a call that has already changed something. Some
// reasons promise that nothing changed, and would have the call run again as new.
func Midway(err error) error {
	if r := Reason(err); r == morrowv1.Reason_REASON_NO_LEADER || r == morrowv1.Reason_REASON_OVERLOADED {
		return New(morrowv1.Reason_REASON_LEADERSHIP_LOST, "", "the call was cut short after part of it took effect; repeat it")
	}
	return err
}

// Standby refuses a call that would change something on one.
func Standby() error {
	return New(morrowv1.Reason_REASON_STANDBY, "", "this node is a standby, and only reads: call the cluster that it follows, or promote it")
}

// Fenced refuses a change in a cluster that another has replaced.
func Fenced(successor string) error {
	return New(morrowv1.Reason_REASON_FENCED, "", "this cluster is fenced, and only reads: cluster %s was promoted in its place", successor)
}

// Quote makes a caller's text safe to repeat in a message: short, and with no
// control characters.
func Quote(s string) string {
	const most = 80
	if len(s) > most {
		return strconv.Quote(s[:most]) + "..."
	}
	return strconv.Quote(s)
}

// code relies on the reasons being numbered in blocks of one code.
func code(reason morrowv1.Reason) connect.Code {
	switch {
	case reason < morrowv1.Reason_REASON_TOPIC_NOT_FOUND:
		return connect.CodeInvalidArgument
	case reason < morrowv1.Reason_REASON_CONSUMER_BUSY:
		return connect.CodeNotFound
	case reason < morrowv1.Reason_REASON_REQUEST_TOO_LARGE:
		return connect.CodeFailedPrecondition
	case reason < morrowv1.Reason_REASON_NO_LEADER:
		return connect.CodeResourceExhausted
	case reason < morrowv1.Reason_REASON_UNAUTHENTICATED:
		return connect.CodeUnavailable
	case reason == morrowv1.Reason_REASON_UNAUTHENTICATED:
		return connect.CodeUnauthenticated
	case reason < morrowv1.Reason_REASON_NO_OBJECT_STORE:
		return connect.CodePermissionDenied
	default:
		return connect.CodeFailedPrecondition
	}
}

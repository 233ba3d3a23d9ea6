package client

import (
	"errors"

	"connectrpc.com/connect"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// One of these matches, with errors.Is, an error that has the code of that name.
var (
	ErrInvalidArgument    = errors.New("invalid argument")
	ErrNotFound           = errors.New("not found")
	ErrFailedPrecondition = errors.New("failed precondition")
	ErrResourceExhausted  = errors.New("resource exhausted")
	ErrUnavailable        = errors.New("unavailable")
	ErrUnauthenticated    = errors.New("unauthenticated")
	ErrPermissionDenied   = errors.New("permission denied")
)

// One of these matches, besides its code, a refusal with the reason of that name.
// [Error] has the other reasons.
var (
	ErrTopicNotFound        = errors.New("topic not found")
	ErrSubscriptionNotFound = errors.New("subscription not found")
	ErrMessageNotFound      = errors.New("message not found")
	ErrPayloadTooLarge      = errors.New("payload too large")
	ErrConsumerBusy         = errors.New("consumer busy")
	ErrQuotaExceeded        = errors.New("quota exceeded")
	ErrDiskFull             = errors.New("disk full")
)

var (
	// ErrUnreachable means that no node answered. It comes with ErrUnavailable, or with
	// the context's error if that ended first.
	ErrUnreachable = errors.New("no node can be reached")
	// ErrOutcomeUnknown comes with the error of a change that may have been made all the same.
	// Check for it first: the error's code and reason are then those of the last try alone.
	ErrOutcomeUnknown = errors.New("the outcome is unknown")
	// ErrClosed means that the Client or Producer was closed.
	ErrClosed = errors.New("the client or producer is closed")
)

// Error is the error of a call. It wraps a *connect.Error, so connect.CodeOf works on it.
type Error struct {
	// Reason is unspecified unless a node refused the call.
	Reason morrowv1.Reason
	// Field is the one at fault, if any, as in `messages[3].delay`.
	Field string

	cause   *connect.Error
	unknown bool
}

func newError(err error) *Error {
	cause, ok := errors.AsType[*connect.Error](err)
	if !ok {
		cause = connect.NewError(connect.CodeUnknown, err)
	}
	e := &Error{cause: cause}
	for _, detail := range cause.Details() {
		value, _ := detail.Value() // a detail of a type that is not known here is no refusal
		if refusal, ok := value.(*morrowv1.Refusal); ok {
			e.Reason, e.Field = refusal.Reason, refusal.Field
		}
	}
	return e
}

// refusal is false for an error of a proxy or a connection, whatever its code.
func (e *Error) refusal() bool { return e.Reason != morrowv1.Reason_REASON_UNSPECIFIED }

// refused makes an error as a node would.
func refused(code connect.Code, reason morrowv1.Reason, field, message string) *Error {
	e := &Error{Reason: reason, Field: field, cause: connect.NewError(code, errors.New(message))}
	if detail, err := connect.NewErrorDetail(&morrowv1.Refusal{Reason: reason, Field: field}); err == nil {
		e.cause.AddDetail(detail)
	}
	return e
}

func (e *Error) Error() string {
	saysSo := e.Reason == morrowv1.Reason_REASON_LEADERSHIP_LOST || e.Reason == morrowv1.Reason_REASON_REQUEST_ID_FORGOTTEN
	if e.unknown && !saysSo {
		return e.cause.Error() + " (the call may have taken effect)"
	}
	return e.cause.Error()
}

// Unwrap returns the *connect.Error.
func (e *Error) Unwrap() error { return e.cause }

// Is matches the errors of this package.
func (e *Error) Is(target error) bool {
	return target == ofCode(e.cause.Code()) || target == ofReason(e.Reason) || e.unknown && target == ErrOutcomeUnknown
}

func ofCode(code connect.Code) error {
	return map[connect.Code]error{
		connect.CodeInvalidArgument:    ErrInvalidArgument,
		connect.CodeNotFound:           ErrNotFound,
		connect.CodeFailedPrecondition: ErrFailedPrecondition,
		connect.CodeResourceExhausted:  ErrResourceExhausted,
		connect.CodeUnavailable:        ErrUnavailable,
		connect.CodeUnauthenticated:    ErrUnauthenticated,
		connect.CodePermissionDenied:   ErrPermissionDenied,
	}[code]
}

func ofReason(reason morrowv1.Reason) error {
	return map[morrowv1.Reason]error{
		morrowv1.Reason_REASON_TOPIC_NOT_FOUND:        ErrTopicNotFound,
		morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND: ErrSubscriptionNotFound,
		morrowv1.Reason_REASON_MESSAGE_NOT_FOUND:      ErrMessageNotFound,
		morrowv1.Reason_REASON_PAYLOAD_TOO_LARGE:      ErrPayloadTooLarge,
		morrowv1.Reason_REASON_CONSUMER_BUSY:          ErrConsumerBusy,
		morrowv1.Reason_REASON_QUOTA_EXCEEDED:         ErrQuotaExceeded,
		morrowv1.Reason_REASON_DISK_FULL:              ErrDiskFull,
	}[reason]
}

package sqs

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// errorKind is an error of the protocol. SDKs pick their type by its shape, and show programs
// its code from the older query protocol, if it has another there.
type errorKind struct {
	shape, code string
	status      int
}

// The service model's.
var (
	batchIDsNotDistinct    = errorKind{"BatchEntryIdsNotDistinct", "AWS.SimpleQueueService.BatchEntryIdsNotDistinct", 400}
	batchTooLong           = errorKind{"BatchRequestTooLong", "AWS.SimpleQueueService.BatchRequestTooLong", 400}
	emptyBatch             = errorKind{"EmptyBatchRequest", "AWS.SimpleQueueService.EmptyBatchRequest", 400}
	invalidAddress         = errorKind{"InvalidAddress", "", 404}
	invalidAttributeName   = errorKind{"InvalidAttributeName", "", 400}
	invalidAttributeValue  = errorKind{"InvalidAttributeValue", "", 400}
	invalidBatchEntryID    = errorKind{"InvalidBatchEntryId", "AWS.SimpleQueueService.InvalidBatchEntryId", 400}
	invalidMessageContents = errorKind{"InvalidMessageContents", "", 400}
	invalidSecurity        = errorKind{"InvalidSecurity", "", 403}
	messageNotInflight     = errorKind{"MessageNotInflight", "AWS.SimpleQueueService.MessageNotInflight", 400}
	overLimit              = errorKind{"OverLimit", "", 403}
	queueDoesNotExist      = errorKind{"QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue", 400}
	queueNameExists        = errorKind{"QueueNameExists", "QueueAlreadyExists", 400}
	receiptHandleIsInvalid = errorKind{"ReceiptHandleIsInvalid", "", 404}
	requestThrottled       = errorKind{"RequestThrottled", "", 403}
	tooManyEntries         = errorKind{"TooManyEntriesInBatchRequest", "AWS.SimpleQueueService.TooManyEntriesInBatchRequest", 400}
	unsupportedOperation   = errorKind{"UnsupportedOperation", "AWS.SimpleQueueService.UnsupportedOperation", 400}
)

// Those that AWS's services share, and that no model lists.
var (
	accessDenied        = errorKind{"AccessDeniedException", "AccessDenied", 403}
	incompleteSignature = errorKind{"IncompleteSignature", "", 400}
	internalFailure     = errorKind{"InternalFailure", "", 500}
	invalidAction       = errorKind{"InvalidAction", "", 400}
	invalidAccessKey    = errorKind{"InvalidClientTokenId", "", 403}
	invalidParameter    = errorKind{"InvalidParameterValue", "", 400}
	missingParameter    = errorKind{"MissingParameter", "", 400}
	requestExpired      = errorKind{"RequestExpired", "", 400}
	serialization       = errorKind{"SerializationException", "", 400}
	serviceUnavailable  = errorKind{"ServiceUnavailable", "", 503}
	signatureMismatch   = errorKind{"SignatureDoesNotMatch", "", 403}
)

func (k errorKind) queryCode() string { return cmp.Or(k.code, k.shape) }

func (k errorKind) sendersFault() bool { return k.status < http.StatusInternalServerError }

func (k errorKind) with(format string, args ...any) error {
	return &failure{k, fmt.Sprintf(format, args...)}
}

type failure struct {
	errorKind
	message string
}

func (f *failure) Error() string { return f.message }

// failureOf translates the error of a call.
func failureOf(err error) *failure {
	if own, ok := errors.AsType[*failure](err); ok {
		return own
	}
	message := err.Error()
	if refused, ok := errors.AsType[*connect.Error](err); ok {
		message = refused.Message()
	}
	switch refusal.Reason(err) {
	case morrowv1.Reason_REASON_TOPIC_NOT_FOUND, morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND:
		return &failure{queueDoesNotExist, "The specified queue does not exist: " + message}
	case morrowv1.Reason_REASON_INVALID_RECEIPT:
		return &failure{receiptHandleIsInvalid, "the receipt handle is not one that ReceiveMessage gave"}
	case morrowv1.Reason_REASON_NEEDS_UPGRADE, morrowv1.Reason_REASON_UNKNOWN_FIELD: // the second from a leader of an older release
		return &failure{unsupportedOperation, "the SQS door needs format 2: once every node runs this release, run `morrow cluster upgrade`"}
	case morrowv1.Reason_REASON_LEADERSHIP_LOST:
		return &failure{serviceUnavailable, "the leader changed or the node is stopping, and the outcome is unknown; repeat the request"}
	case morrowv1.Reason_REASON_INCOMPLETE:
		return &failure{serviceUnavailable, "some of the queue's partitions did not answer; repeat the request"}
	case morrowv1.Reason_REASON_MALFORMED_REQUEST:
		return &failure{serialization, message}
	case morrowv1.Reason_REASON_REQUEST_TOO_LARGE:
		return &failure{invalidParameter, message}
	case morrowv1.Reason_REASON_OVERLOADED:
		return &failure{requestThrottled, message}
	default:
		return &failure{kindOf(connect.CodeOf(err)), message}
	}
}

func kindOf(code connect.Code) errorKind {
	switch code {
	case connect.CodeInvalidArgument:
		return invalidParameter
	case connect.CodeFailedPrecondition:
		return unsupportedOperation
	case connect.CodeResourceExhausted:
		return overLimit
	case connect.CodeUnauthenticated:
		return invalidAccessKey
	case connect.CodePermissionDenied:
		return accessDenied
	case connect.CodeUnavailable, connect.CodeCanceled, connect.CodeDeadlineExceeded:
		return serviceUnavailable
	default:
		return internalFailure
	}
}

// Refuse answers a request that Takes with any error, those of the API included. It returns the
// name that the error has in SQS, of which there are a few dozen.
func Refuse(w http.ResponseWriter, err error) (errorName string) {
	f, fault := failureOf(err), "Receiver"
	if f.sendersFault() {
		fault = "Sender"
	}
	w.Header().Set("X-Amzn-Query-Error", f.queryCode()+";"+fault)
	respond(w, f.status, struct {
		Type    string `json:"__type"`
		Message string `json:"message"`
	}{"com.amazonaws.sqs#" + f.shape, f.message})
	return f.shape
}

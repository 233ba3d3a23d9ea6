package refusal

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"connectrpc.com/connect"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestEachReasonHasItsCode(t *testing.T) {
	codes := map[string]connect.Code{}
	for code, reasons := range map[connect.Code]string{
		connect.CodeInvalidArgument: `UNSPECIFIED MALFORMED_REQUEST UNKNOWN_FIELD INVALID_NAME INVALID_ID INVALID_RECEIPT INVALID_PAGE_TOKEN
			CONFLICTING_FIELDS MISSING_FIELD OUT_OF_RANGE IMPLAUSIBLE_TIME DELAY_TOO_LONG PAYLOAD_TOO_LARGE REQUEST_ID_REUSED`,
		connect.CodeNotFound:           "TOPIC_NOT_FOUND SUBSCRIPTION_NOT_FOUND MESSAGE_NOT_FOUND BUCKET_NOT_FOUND NODE_NOT_FOUND",
		connect.CodeFailedPrecondition: "CONSUMER_BUSY WRONG_TOPIC_KIND QUORUM_AT_RISK NODE_NOT_HOSTING NEEDS_UPGRADE NODE_TOO_OLD REQUEST_ID_FORGOTTEN LABELS_DIFFER PUSH_SUBSCRIPTION PUSH_NOT_ALLOWED NO_OBJECT_STORE STANDBY FENCED NOT_PROMOTABLE",
		connect.CodeResourceExhausted:  "REQUEST_TOO_LARGE QUOTA_EXCEEDED OVERLOADED DISK_FULL",
		connect.CodeUnavailable:        "NO_LEADER LEADERSHIP_LOST LEDGER_DAMAGED INCOMPLETE STORE_UNAVAILABLE",
		connect.CodeUnauthenticated:    "UNAUTHENTICATED",
		connect.CodePermissionDenied:   "PERMISSION_DENIED FOREIGN_ORIGIN",
	} {
		for reason := range strings.FieldsSeq(reasons) {
			codes["REASON_"+reason] = code
		}
	}
	for name, reason := range morrowv1.Reason_value {
		if want, listed := codes[name]; !listed {
			t.Errorf("%s is missing from this test", name)
		} else if got := New(morrowv1.Reason(reason), "", "no").Code(); got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}

func TestARefusalNamesItsFieldForPeopleAndPrograms(t *testing.T) {
	const reason = morrowv1.Reason_REASON_OUT_OF_RANGE
	err := New(reason, "messages[2].delay", "is %d", -1)
	if err.Message() != "messages[2].delay: is -1" || New(reason, "", "bare").Message() != "bare" {
		t.Errorf("got %q", err.Message())
	}
	if detail, _ := err.Details()[0].Value(); detail.(*morrowv1.Refusal).Field != "messages[2].delay" {
		t.Errorf("the detail is %v", detail)
	}
	if got := Reason(fmt.Errorf("wrapped: %w", err)); got != reason {
		t.Errorf("wrapped, its reason is %v", got)
	}
}

func TestOtherErrorsHaveNoReason(t *testing.T) {
	for _, err := range []error{nil, errors.New("plain"), connect.NewError(connect.CodeNotFound, errors.New("foreign"))} {
		if got := Reason(err); got != morrowv1.Reason_REASON_UNSPECIFIED {
			t.Errorf("%v has %v", err, got)
		}
	}
}

func TestQuoteIsShortAndHasNoControlCharacters(t *testing.T) {
	long := strings.Repeat("a", 79)
	for text, want := range map[string]string{
		"заказ":             `"заказ"`,
		"a\n\x1b[2J\u202e":  `"a\n\x1b[2J\u202e"`,
		"\xff":              `"\xff"`,
		long + "a":          `"` + long + `a"`,
		long + "abbbbbbbbb": `"` + long + `a"...`,
	} {
		if got := Quote(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

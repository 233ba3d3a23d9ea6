package client

import (
	"errors"
	"fmt"
	"strings"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// mayBlameAMessage reports whether a refused Schedule might pass without some of its messages.
func mayBlameAMessage(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && !e.unknown && e.Field != "topic" &&
		(e.Is(ErrInvalidArgument) || e.Is(ErrFailedPrecondition) || e.Reason == morrowv1.Reason_REASON_REQUEST_TOO_LARGE)
}

// blamedMessage returns which of count messages a refusal names, and the refusal as that
// message would have got it alone. That is nil if none is named.
func blamedMessage(err error, count int) (index int, own error) {
	const name = "messages[%d]"
	e, ok := errors.AsType[*Error](err)
	if !ok || !mayBlameAMessage(e) {
		return 0, nil
	}
	if _, err := fmt.Sscanf(e.Field, name, &index); err != nil || index < 0 || index >= count {
		return 0, nil
	}
	renumber := func(text string) string { return strings.Replace(text, fmt.Sprintf(name, index), "messages[0]", 1) }
	return index, refused(e.cause.Code(), e.Reason, renumber(e.Field), renumber(e.cause.Message()))
}

package client

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// After so many refusals a part is split, or a batch of bad items would be sent once for each.
const maxResends = 8

// sift sends some items, fails the one that a refusal names and sends the rest again, which is
// safe because a refusal changes nothing. send returns those of the items that it did send.
//
// It returns the items that have no outcome yet, with the error that they got together. That is
// nil if there were too many refusals.
func (b *batch) sift(part []int, send func([]int) ([]int, error)) (rest []int, err error) {
	for range maxResends {
		if part, err = send(part); err == nil {
			return nil, nil
		}
		at, own := blamedItem(err, b.list, len(part))
		if own == nil {
			return part, err
		}
		b.fail(own, part[at])
		if part = slices.Concat(part[:at], part[at+1:]); len(part) == 0 {
			break
		}
	}
	return part, nil
}

// mayBlameAnItem reports whether a refused call might pass without some of its items.
func mayBlameAnItem(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && !e.unknown && e.Field != "topic" &&
		(e.Is(ErrInvalidArgument) || e.Is(ErrFailedPrecondition) || e.Reason == morrowv1.Reason_REASON_REQUEST_TOO_LARGE)
}

// blamedItem returns which of count items a refusal names, and the refusal as that
// item would have got it alone. That is nil if none is named.
func blamedItem(err error, in list, count int) (index int, own error) {
	name := string(in) + "[%d]"
	e, ok := errors.AsType[*Error](err)
	if !ok || !mayBlameAnItem(e) {
		return 0, nil
	}
	if _, err := fmt.Sscanf(e.Field, name, &index); err != nil || index < 0 || index >= count {
		return 0, nil
	}
	renumber := func(text string) string {
		return strings.Replace(text, fmt.Sprintf(name, index), fmt.Sprintf(name, 0), 1)
	}
	return index, refused(e.cause.Code(), e.Reason, renumber(e.Field), renumber(e.cause.Message()))
}

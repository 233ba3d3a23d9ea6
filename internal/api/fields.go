package api

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	maxItems      = 10_000
	defaultItems  = 100
	maxLabelBytes = 256 // request ids and consumers
	maxWait       = time.Minute
)

// field names a field for a refusal. In a batch, its name is put together only then.
type field struct {
	list  string
	index int
}

func (f field) name(member string) string {
	switch {
	case f.list == "":
		return member
	case member == "":
		return fmt.Sprintf("%s[%d]", f.list, f.index)
	default:
		return fmt.Sprintf("%s[%d].%s", f.list, f.index, member)
	}
}

// TopicName returns the full name of a request's topic.
func TopicName(given string) (string, error) {
	if given == "" {
		return "", refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, "topic", "is required")
	}
	name, err := names.Topic(given)
	return name, badName("topic", given, err)
}

func subscriptionName(given string) (string, error) {
	name, err := names.Subscription(given)
	return name, badName("subscription", given, err)
}

func badName(field, given string, cause error) error {
	if cause == nil {
		return nil
	}
	return refusal.New(morrowv1.Reason_REASON_INVALID_NAME, field, "%s is not valid: %v", refusal.Quote(given), cause)
}

func (f field) checkLength(member, value string, most int) error {
	if len(value) <= most {
		return nil
	}
	return refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, f.name(member),
		"%s has %d bytes, and the limit is %d", refusal.Quote(value), len(value), most)
}

func (f field) checkTag(member, tag string) error {
	if tag == "" {
		return refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, f.name(member), "a tag is empty, and must have 1 to %d bytes", settings.MaxTagBytes)
	}
	return f.checkLength(member, tag, settings.MaxTagBytes)
}

func checkItems(list string, n int) error {
	if n <= maxItems {
		return nil
	}
	return refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, list, "has %d items, and the limit is %d", n, maxItems)
}

// howMany reads a count of items to return.
func howMany(field string, given int32) (int, error) {
	switch {
	case given == 0:
		return defaultItems, nil
	case given < 0 || given > maxItems:
		return 0, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, field, "is %d, and must be from 1 to %d", given, maxItems)
	}
	return int(given), nil
}

func (f field) parseID(member, given string) (record.ID, error) {
	id, ok := record.ParseID(given)
	if !ok {
		return id, refusal.New(morrowv1.Reason_REASON_INVALID_ID, f.name(member),
			"%s is not ledger:entry, with a ledger below 2^63 and an entry below 2^32", refusal.Quote(given))
	}
	return id, nil
}

func parseIDs(given []string) (ids []record.ID, err error) {
	if err := checkItems("ids", len(given)); err != nil {
		return nil, err
	}
	ids = make([]record.ID, len(given))
	for i := range given {
		if ids[i], err = (field{"ids", i}).parseID("", given[i]); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// exactlyOne refuses unless one of two fields is given.
func exactlyOne(first, second string, hasFirst, hasSecond bool) error {
	switch {
	case hasFirst && hasSecond:
		return refusal.New(morrowv1.Reason_REASON_CONFLICTING_FIELDS, second, "cannot be given together with %s", first)
	case !hasFirst && !hasSecond:
		return refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, first, "either it or %s is required", second)
	}
	return nil
}

func timestamp(millis int64) *timestamppb.Timestamp {
	t := &timestamppb.Timestamp{}
	setTime(t, millis)
	return t
}

func setTime(t *timestamppb.Timestamp, millis int64) {
	t.Seconds, t.Nanos = millis/1000, int32(millis%1000)*1e6
}

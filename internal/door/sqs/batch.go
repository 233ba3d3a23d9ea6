package sqs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/core/refusal"
)

const maxBatch = 10

// entryID names an entry in a batch and in its result.
type entryID struct {
	ID string `json:"Id,omitempty"`
}

func (e entryID) id() string { return e.ID }

type batchRequest[Entry interface{ id() string }] struct {
	onQueue
	Entries []Entry
}

func (r *batchRequest[Entry]) check() (queue, error) {
	const maxIDLength = 80
	if n := len(r.Entries); n == 0 {
		return "", emptyBatch.with("the batch has no entries")
	} else if n > maxBatch {
		return "", tooManyEntries.with("the batch has %d entries, and the limit is %d", n, maxBatch)
	}
	for i, entry := range r.Entries {
		id := entry.id()
		if !isWord(id, maxIDLength, "-_") {
			return "", invalidBatchEntryID.with("the Id %s must have 1 to %d ASCII letters, digits, hyphens and underscores", refusal.Quote(id), maxIDLength)
		}
		if slices.ContainsFunc(r.Entries[:i], func(earlier Entry) bool { return earlier.id() == id }) {
			return "", batchIDsNotDistinct.with("two entries have the Id %q", id)
		}
	}
	return r.queue()
}

type batchResult[Success any] struct {
	Successful []Success
	Failed     []failedEntry
}

type failedEntry struct {
	entryID
	SenderFault   bool
	Code, Message string
}

// outcomes has the error of each entry of a request, or nil.
type outcomes []error

func resultOf[Entry interface{ id() string }, Success any](entries []Entry, o outcomes, success func(i int) Success) batchResult[Success] {
	result := batchResult[Success]{make([]Success, 0, len(o)), []failedEntry{}}
	for i, err := range o {
		if err == nil {
			result.Successful = append(result.Successful, success(i))
		} else {
			f := failureOf(err)
			result.Failed = append(result.Failed, failedEntry{entryID{entries[i].id()}, f.sendersFault(), f.queryCode(), f.message})
		}
	}
	return result
}

// sound lists the entries that have not failed.
func (o outcomes) sound() []int {
	entries := make([]int, 0, len(o))
	for i, err := range o {
		if err == nil {
			entries = append(entries, i)
		}
	}
	return entries
}

// together makes one call for some entries, which are the items of the call's list. A call is all
// or nothing, so an entry for which it is refused fails alone, and the rest are tried again.
func (o outcomes) together(entries []int, list string, call func(entries []int) error) error {
	for len(entries) > 0 {
		err := call(entries)
		refused, ok := errors.AsType[*connect.Error](err)
		if !ok || refused.Code() != connect.CodeInvalidArgument {
			return err
		}
		var item int // a refusal's message begins with its field
		if _, about := fmt.Sscanf(refused.Message(), list+"[%d]", &item); about != nil || item >= len(entries) {
			return err
		}
		f := failureOf(err)
		f.message = strings.Replace(f.message, fmt.Sprintf("%s[%d].", list, item), "the message's ", 1)
		o[entries[item]] = f
		entries = slices.Delete(entries, item, item+1)
	}
	return nil
}

// apart is together for the entries of each kind. Only the first call's error is the request's: later ones fail their own entries.
func (o outcomes) apart(kindOf func(entry int) string, list string, call func(entries []int) error) error {
	for rest, first := o.sound(), true; len(rest) > 0; first = false {
		kind := kindOf(rest[0])
		entries := slices.DeleteFunc(slices.Clone(rest), func(i int) bool { return kindOf(i) != kind })
		rest = slices.DeleteFunc(rest, func(i int) bool { return kindOf(i) == kind })
		err := o.together(slices.Clone(entries), list, call)
		if err != nil && first {
			return err
		}
		for _, i := range entries {
			o[i] = cmp.Or(o[i], err)
		}
	}
	return nil
}

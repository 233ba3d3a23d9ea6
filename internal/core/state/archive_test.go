package state

import (
	"slices"
	"testing"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

func TestArchiveFindsEachUnsealedRecordOnceByItsKeyOrItsHomes(t *testing.T) {
	outcomesOf := func(steps ...int64) record.Content {
		return record.Content{Extras: &logv1.Extras{Outcomes: &logv1.Outcomes{Slots: steps}}}
	}
	var a Archive
	for slot, content := range []record.Content{{}, {Key: "a"}, {}, outcomesOf(7, 1, 1), {}, {Key: "b"}, outcomesOf(9), {Key: "a"}, {}} {
		a.add(record.Record{Position: record.Position{Slot: uint64(slot)}, Body: content.Append(nil)})
	}
	for name, test := range map[string]struct{ hashes, want []uint64 }{
		"a key":         {[]uint64{record.HashKey([]byte("a"))}, []uint64{1, 7}},
		"another key":   {[]uint64{record.HashKey([]byte("b"))}, []uint64{5}},
		"a home":        {[]uint64{record.HashSlot(8)}, []uint64{3}},
		"several homes": {[]uint64{record.HashSlot(7), record.HashSlot(9)}, []uint64{3, 6}},
		"neither":       {[]uint64{record.HashSlot(10)}, nil},
	} {
		var got []uint64
		for r := range a.WithKeys(test.hashes) {
			got = append(got, r.Slot)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got the slots %v, want %v", name, got, test.want)
		}
	}
}

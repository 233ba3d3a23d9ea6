package order

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/morrow/morrow/internal/core/record"
)

func TestAQueueMatchesASortedList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q Queue[uint64]
		var sorted []record.Position
		for slot, op := range rapid.SliceOfN(rapid.Int64Range(-8, 16), 30, 200).Draw(t, "ops") {
			switch {
			case op >= 0 || len(sorted) == 0:
				at := record.Position{Due: max(op, 0), Slot: uint64(slot)}
				q.Push(at, at.Slot)
				sorted = append(sorted, at)
			case op < -4:
				sorted[0].Due -= op
				q.Postpone(sorted[0])
			default:
				if got := q.Pop(); got.At != sorted[0] || got.Value != got.At.Slot {
					t.Fatalf("popped %v, want %v", got, sorted[0])
				}
				sorted = sorted[1:]
			}
			slices.SortFunc(sorted, record.Position.Compare)
			if want := append(slices.Clone(sorted), record.End)[0]; q.First() != want || len(q) != len(sorted) {
				t.Fatalf("%v is first of %d, want %v of %d", q.First(), len(q), want, len(sorted))
			}
		}
	})
}

func TestAPoppedValueIsNotKeptAlive(t *testing.T) {
	var q Queue[*int]
	q.Push(record.Position{}, new(1))
	if q.Pop(); q[:1][0].Value != nil {
		t.Error("the queue's spare room still points to it")
	}
}

package backlog

import (
	"context"
	"errors"
	"testing"
)

func TestALongSearchEndsWithItsContextAndTheNextGoesOn(t *testing.T) {
	const gone = 300_000 // more than two reads pass over
	r := newReplica(t, 1)
	left := r.bucket(gone+10, func(i int) (int64, int, bool) { return now, 0, i < gone })
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range 2 {
		if at, err := r.Oldest(ended, Set{Topic: orders}); !errors.Is(err, context.Canceled) {
			t.Fatalf("the search went on to %v: %v", at, err)
		}
	}
	if at, err := r.Oldest(ended, Set{Topic: orders}); err != nil || at != left[0].Position {
		t.Errorf("the oldest is %v, want %v: %v", at, left[0].Position, err)
	}
}

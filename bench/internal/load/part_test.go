package load

import (
	"testing"
	"time"
)

func TestDrainPartTakesExactlyItsNumberOrFails(t *testing.T) {
	const n, part = 2000, 1234
	s, work := &shelf{}, NewWork(100, PastMonth())
	callers, tally := []Caller{s}, NewTally(work, n)
	if _, err := Fill(t.Context(), callers, work, 0, n, Batch); err != nil {
		t.Fatal(err)
	}
	if _, err := DrainPart(t.Context(), callers, tally, part, Batch, time.Millisecond); err != nil || len(s.payloads) != n-part {
		t.Fatalf("%d messages are left, want %d; error: %v", len(s.payloads), n-part, err)
	}
	if _, err := DrainPart(t.Context(), callers, tally, part, Batch, time.Millisecond); err == nil {
		t.Fatal("it passed with too few messages")
	}
}

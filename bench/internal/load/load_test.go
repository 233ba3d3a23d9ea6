package load

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"
)

// shelf hands out whatever it holds, due or not.
type shelf struct{ payloads [][]byte }

func (s *shelf) Schedule(_ context.Context, batch []Message) error {
	for _, m := range batch {
		s.payloads = append(s.payloads, bytes.Clone(m.Payload))
	}
	return nil
}

func (s *shelf) Lease(_ context.Context, most int) (leased [][]byte, _ error) {
	n := min(most, len(s.payloads))
	leased, s.payloads = s.payloads[:n], s.payloads[n:]
	return leased, nil
}

func (s *shelf) Ack(context.Context) error { return nil }

func TestDrainPassesOnlyIfEachMessageComesOnceWholeAndOnTime(t *testing.T) {
	const n = 1234
	for name, test := range map[string]struct {
		due   Timetable
		spoil func(*shelf)
		want  string
	}{
		"sound":     {PastMonth(), func(*shelf) {}, ""},
		"lost":      {PastMonth(), func(s *shelf) { s.payloads = s.payloads[2:] }, "2 messages were never delivered"},
		"repeated":  {PastMonth(), func(s *shelf) { s.payloads[900] = s.payloads[7] }, "message 7 was delivered twice"},
		"altered":   {PastMonth(), func(s *shelf) { s.payloads[5][99] ^= 1 }, "never scheduled"},
		"cut short": {PastMonth(), func(s *shelf) { s.payloads[5] = nil }, "never scheduled"},
		"early":     {NextMonth(), func(*shelf) {}, "early"},
	} {
		t.Run(name, func(t *testing.T) {
			s, work := &shelf{}, NewWork(100, test.due)
			if _, err := Fill(t.Context(), []Caller{s}, work, 0, n, Batch); err != nil {
				t.Fatal(err)
			}
			test.spoil(s)
			_, err := Drain(t.Context(), []Caller{s}, NewTally(work, n), time.Millisecond)
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Fatalf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestADrainLeavesWhatItsTallySpares(t *testing.T) {
	const n = 4 * Batch
	s, work := &shelf{}, NewWork(100, InOrder(n))
	if _, err := Fill(t.Context(), []Caller{s}, work, 0, n, Batch); err != nil {
		t.Fatal(err)
	}
	tally := NewTally(work, n)
	tally.Spare(Batch + 1)
	if _, err := Drain(t.Context(), []Caller{s}, tally, time.Minute); err != nil || tally.Left() != Batch || len(s.payloads) != Batch {
		t.Fatal(err, tally.Left(), len(s.payloads))
	}
}

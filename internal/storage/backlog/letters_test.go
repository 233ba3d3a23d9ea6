package backlog

import (
	"testing"

	"github.com/morrow/morrow/internal/core/record"
)

// addLetters adds n dead letters of a subscription, due before all that were added earlier.
func (r *replica) addLetters(n int, subscription string, size int) []record.Record {
	due := int64(now)
	if t := r.topic(); t != nil {
		due -= int64(t.NextSlot()) * minute
	}
	return r.scheduleContent(n, func(i int) (int64, record.Content) {
		return due + int64(i), record.Content{Payload: make([]byte, size), Properties: map[string]string{
			"morrow.origin.topic": "a/b/c", "morrow.origin.subscription": subscription, "morrow.origin.id": "1:1",
		}}
	})
}

// countLetters is -1 for a count that is not known.
func (r *replica) countLetters(subscription string, left budget) int64 {
	if n := (&LetterCount{r.Reader, left}).Of(r.t.Context(), orders, "a/b/c", subscription); n != nil {
		return *n
	}
	return -1
}

func (r *replica) expectLetters(subscription string, left budget, want int64) {
	r.t.Helper()
	if got := r.countLetters(subscription, left); got != want {
		r.t.Fatalf("%s has %d dead letters, not %d", subscription, got, want)
	}
}

func TestLettersAreCountedByOriginAsTheyComeAndGo(t *testing.T) {
	r := newReplica(t, 1)
	r.expectLetters("mail", letterBudget, 0)
	mail := r.addLetters(30, "mail", 10)
	r.addLetters(20, "audit", 10)
	r.schedule(5, func(int) (int64, int) { return now, 10 })
	r.seal()
	r.expectLetters("mail", letterBudget, 30)
	r.expectLetters("other", letterBudget, 0)

	reads := r.reads.Load()
	r.remove(mail[:7]...)
	r.addLetters(2, "audit", 10)
	r.expectLetters("mail", letterBudget, 23)
	r.expectLetters("audit", 0, 22)
	if again := r.reads.Load() - reads; again > 0 {
		t.Errorf("letters that were counted before took %d more reads", again)
	}
}

func TestACountOfLettersThatPassesItsBudgetGoesOnInTheNextCall(t *testing.T) {
	r := newReplica(t, 1<<20)
	first := r.addLetters(100, "mail", 1000)
	r.seal()
	r.expectLetters("mail", 40_000, -1)
	r.addLetters(10, "mail", 1000)
	r.remove(first[0], first[99])
	r.expectLetters("mail", 40_000, -1)
	r.expectLetters("mail", 40_000, -1)
	r.expectLetters("mail", 40_000, 108)
}

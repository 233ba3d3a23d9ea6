package backlog

import (
	"context"
	"math"

	"github.com/morrow/morrow/internal/core/state"
)

// Steps cuts time into spans of equal length.
type Steps struct {
	From, Length int64
	Count        int
}

// index is 0 before the first step, and Count+1 after the last.
func (s Steps) index(due int64) int {
	if due < s.From {
		return 0
	}
	return int(min((due-s.From)/s.Length, int64(s.Count))) + 1
}

// spread shares n records evenly between the steps that a span of due times touches.
func (s Steps) spread(counts []float64, first, last int64, n float64) {
	perMilli := n / float64(last-first+1)
	for i, end := s.index(first), s.index(last); i < end; i++ {
		next := s.From + int64(i)*s.Length
		share := perMilli * float64(next-first)
		counts[i] += share
		first, n = next, n-share
	}
	counts[s.index(last)] += n
}

// Forecast estimates how many held records are due before the first step, in each
// step and after the last, from metadata alone. The counts add up to what is held.
func (r *Reader) Forecast(ctx context.Context, topic string, steps Steps, now int64) ([]int64, error) {
	counts := make([]float64, steps.Count+2)
	var buckets pins
	defer buckets.release()
	err := r.view(topic, func(t *state.Topic) {
		for each := range t.Mutable.From(0) {
			counts[steps.index(each.Due)]++
		}
		for _, b := range t.Buckets {
			if i := steps.index(b.FirstDue); i == steps.index(b.LastDue) {
				counts[i] += float64(b.Held)
			} else {
				r.pin(&buckets, b)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i := range buckets {
		if err := buckets[i].forecast(ctx, counts, steps, now); err != nil {
			return nil, err
		}
	}

	rounded, sum := make([]int64, len(counts)), 0.0
	for i, n := range counts {
		rounded[i] = int64(math.Round(sum+n) - math.Round(sum))
		sum += n
	}
	return rounded, nil
}

// forecast takes the bucket's dead records to be its earliest, as far as those
// are past due, and the others to be spread evenly.
func (b *pinned) forecast(ctx context.Context, total []float64, steps Steps, now int64) error {
	counts, dead, sum := make([]float64, len(total)), float64(b.Stored-b.Held), 0.0
	err := b.ledger.Spans(ctx, func(first, last int64, records int) {
		n := float64(records)
		if dead > 0 && first <= now {
			width := float64(last - first + 1)
			gone := min(dead, n*float64(min(last, now)-first+1)/width)
			first, n, dead = min(last, first+int64(math.Round(width*gone/n))), n-gone, dead-gone
		}
		steps.spread(counts, first, last, n)
		sum += n
	})
	if err != nil || sum == 0 {
		return b.explain(err)
	}
	for i, n := range counts {
		total[i] += n * float64(b.Held) / sum
	}
	return nil
}

package backlog

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/ledger"
)

// held is what a forecast counts.
var held = &counted{has: holds, size: func(b *state.Bucket) int64 { return b.Held }}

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

// Forecast counts the held records that are due before the first step, in each
// step and after the last. It is exact as far as its budget lasts, and estimates
// the rest. What it has counted serves later calls.
func (r *Reader) Forecast(ctx context.Context, topic string, steps Steps, now int64) ([]int64, error) {
	return r.forecast(ctx, topic, &forecast{Steps: steps, now: now, counting: fullBudget, splitting: fullBudget / 2})
}

// Due counts the records of a subscription's backlog that are due by now. It works as
// Forecast does, with less budget, since it is asked for one subscription after another.
func (r *Reader) Due(ctx context.Context, topic string, subscription uint64, now int64) (int64, error) {
	counts, err := r.forecast(ctx, topic, &forecast{
		Steps: Steps{From: now + 1, Length: 1}, subscription: subscription, now: now, counting: fullBudget / 8, splitting: fullBudget / 16,
	})
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}

// backlogOf is called inside a View, and keeps the buckets' sizes as they are in it.
func backlogOf(t *state.Topic, sub *state.Subscription) *counted {
	sizes := make(map[uint64]int64, len(t.Buckets))
	for _, b := range t.Buckets {
		sizes[b.ID] = t.BacklogIn(sub, b)
	}
	return &counted{
		has:          func(t *state.Topic, _ *state.Bucket, slot uint64) bool { return t.Counts(sub, slot) },
		size:         func(b *state.Bucket) int64 { return sizes[b.ID] },
		subscription: sub.Incarnation,
	}
}

// forecast is one call's steps and budgets.
type forecast struct {
	Steps
	subscription uint64 // if not 0, only its backlog counts
	now          int64
	counting     budget // for tallies
	splitting    budget // for the parts that lie in several steps
}

func (r *Reader) forecast(ctx context.Context, topic string, f *forecast) ([]int64, error) {
	counts := f.blank()
	var buckets pins
	defer buckets.release()
	var t *state.Topic
	set := held
	err := r.view(topic, func(shown *state.Topic) {
		t = shown
		// All that is held is in the backlog of a sole subscription.
		if sub := t.Incarnate(f.subscription); sub != nil && len(t.Subscriptions) > 1 {
			set = backlogOf(t, sub)
		}
		for each := range t.Mutable.From(0) {
			if set == held || set.has(t, nil, each.Slot) {
				counts[f.index(each.Due)]++
			}
		}
		for _, b := range t.Buckets {
			if i := f.index(b.FirstDue); i == f.index(b.LastDue) {
				counts[i] += float64(set.size(b))
			} else if set.size(b) > 0 {
				r.pin(&buckets, b)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, i := range rand.Perm(len(buckets)) { // each gets its turn at the budget
		if err := f.addBucket(ctx, counts, r.census(t, &buckets[i], set)); err != nil {
			return nil, err
		}
	}

	rounded, total := make([]int64, len(counts)), 0.0
	for i, n := range counts {
		rounded[i] = int64(math.Round(total+n) - math.Round(total))
		total += n
	}
	return rounded, nil
}

func (f *forecast) blank() []float64 { return make([]float64, f.Count+2) }

// addBucket counts nothing that lies after the last step: that is whatever is left.
func (f *forecast) addBucket(ctx context.Context, counts []float64, c *census) error {
	if err := c.open(ctx); err != nil {
		return err
	}
	if err := c.recount(ctx, f.From+int64(f.Count)*f.Length, &f.counting); err != nil {
		return err
	}
	sure, guessed := f.blank(), f.blank()
	for i, n := range c.estimates(f.now) {
		p, rest := &c.parts[i], guessed
		if c.exact(p) {
			rest = sure
		}
		if step := f.index(p.first.Due); n == 0 || step == f.index(p.lastDue) {
			rest[step] += n
			continue
		}
		var found, passed []float64
		err := c.ledger.Use(ctx, func(v ledger.View) error {
			found, passed = f.blank(), f.blank()
			return c.walk(v, i, func(s *ledger.Segment) error { return f.split(c, p, s, found, passed) })
		})
		if err != nil {
			return c.explain(err)
		}
		if n -= add(sure, found); !c.exact(p) {
			n = max(n, 1) // the estimate may have been too low
		}
		share(rest, passed, n)
	}
	share(counts, guessed, float64(c.size)-add(counts, sure))
	return nil
}

// split adds what a segment holds to found or, if it is not looked at, all its records to passed.
func (f *forecast) split(c *census, p *part, s *ledger.Segment, found, passed []float64) error {
	step, whole := f.index(s.First.Due), c.exact(p) && p.records == p.stored
	cut := step != f.index(s.LastDue)
	if f.splitting <= 0 || !cut && (whole || step > f.Count) {
		f.spread(passed, s.First.Due, s.LastDue, float64(s.Records))
		return nil
	}
	n, err := c.test(s, &f.splitting)
	if err != nil || n == 0 || !cut {
		found[step] += float64(n)
		return err
	}
	// Metadata is enough for an estimate, so a damaged payload need not spoil it.
	if c.members(s, &f.splitting, func(e ledger.Entry) { found[f.index(e.Due)]++ }) != nil {
		f.spread(found, s.First.Due, s.LastDue, float64(n))
	}
	return nil
}

// estimates returns the records of each part, less the losses that no count has found yet.
func (c *census) estimates(now int64) []float64 {
	records, lost, exposed := make([]float64, len(c.parts)), float64(c.excess), 0.0
	// Parts that are past due and were never counted have most likely been
	// delivered, unless the one before them has not.
	delivered := true
	for i, p := range c.parts {
		records[i] = float64(p.records)
		if delivered && !c.exact(&p) && p.asOf == c.Stored && p.lastDue <= now {
			gone := min(lost, records[i])
			records[i], lost = records[i]-gone, lost-gone
		}
		if delivered = 2*records[i] < float64(p.stored); !c.exact(&p) {
			exposed += records[i] * float64(p.asOf-c.size)
		}
	}
	// The others lose in proportion to what the bucket has lost since their count.
	for i, p := range c.parts {
		if !c.exact(&p) && exposed > 0 {
			records[i] *= max(0, 1-lost*float64(p.asOf-c.size)/exposed)
		}
	}
	return records
}

// add returns how much it added.
func add(counts, more []float64) (total float64) {
	for i, n := range more {
		counts[i] += n
		total += n
	}
	return total
}

// share adds n to counts, in proportion to weights.
func share(counts, weights []float64, n float64) {
	total := 0.0
	for _, weight := range weights {
		total += weight
	}
	for i, weight := range weights {
		if weight > 0 && n > 0 {
			counts[i] += n * weight / total
		}
	}
}

package backlog

import (
	"context"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// maxTrimmed is about how many outcomes one Trim holds.
const maxTrimmed = 16384

// Trimmer trims every topic's history, for one term.
type Trimmer struct {
	reader *Reader
	term   Proposer
	oldest map[*state.Topic]int64 // no outcome of the topic happened earlier
}

// Trimmer starts nothing.
func (r *Reader) Trimmer(term Proposer) *Trimmer { return &Trimmer{reader: r, term: term} }

// Run is one round. It reads nothing of a topic whose oldest outcome is not yet due to go.
func (tr *Trimmer) Run(ctx context.Context, now int64) {
	oldest := map[*state.Topic]int64{}
	var due []*state.Topic
	tr.reader.store.View(func(s *state.State) {
		for t := range s.Topics() {
			if t.History.Outcomes.Empty() {
				continue
			}
			// If the clock has gone back, newer outcomes have earlier times.
			if oldest[t] = min(tr.oldest[t], now); t.PastRetention(oldest[t], now) {
				due = append(due, t)
			}
		}
	})
	for _, t := range due {
		// One that fails is tried again in the next round.
		if left, err := tr.reader.Trim(ctx, tr.term, t.Name, now); err == nil {
			oldest[t] = min(left, now)
		}
	}
	tr.oldest = oldest
}

// Trim removes the outcomes of a topic whose retention has ended by now, in bounded
// commands. It returns when the oldest that is left happened, or record.End.Due.
func (r *Reader) Trim(ctx context.Context, term Proposer, topic string, now int64) (oldest int64, err error) {
	set := Set{Topic: topic, Kind: outcomes}
	var incarnation uint64
	var before int64
	err = r.view(topic, func(t *state.Topic) { incarnation, before = t.Incarnation, now-t.Settings.Retention+1 })
	if err != nil {
		return 0, err
	}
	if first, err := r.Oldest(ctx, set); err != nil || first.Due >= before {
		return first.Due, err
	}

	var copies []byte
	count := 0
	flush := func() error {
		_, err := term.Propose(ctx, &logv1.Command{Topic: topic, Op: &logv1.Command_Trim{Trim: &logv1.Trim{Incarnation: incarnation, Records: copies}}})
		copies, count = nil, 0
		return err
	}
	for each, err := range r.ScanLocal(ctx, set, record.Position{}, before) {
		if err == nil && (count >= maxTrimmed || len(copies) >= CommandBytes) {
			err = flush()
		}
		if err != nil {
			return 0, err
		}
		copies, count = each.Append(copies), count+len(each.Body.Extras().GetOutcomes().GetSlots())
	}
	if err := flush(); err != nil {
		return 0, err
	}
	first, err := r.Oldest(ctx, set)
	return first.Due, err
}

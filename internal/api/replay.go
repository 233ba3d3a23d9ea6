package api

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/morrow/morrow/internal/api/metrics"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Replay implements AdminService.
func (s *Service) Replay(ctx context.Context, req *morrowv1.ReplayRequest) (*morrowv1.ReplayResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	ids, badIDs := parseIDs(req.Ids)
	from, badFrom := bound("from", req.From, 0)
	before, badTo := bound("to", req.To, record.End.Due)
	name, badName := subscriptionName(req.Subscription)
	err = cmp.Or(badName, exactlyOne("ids", "from and to", len(req.Ids) > 0, req.From != nil || req.To != nil), badIDs, badFrom, badTo)
	if err = cmp.Or(err, c.needsV2(true, "")); err != nil {
		return nil, err
	}
	r := replay{steps: steps{call: c}}
	if r.request, err = c.request(req, &morrowv1.ReplayRequest{Subscription: name, Ids: req.Ids, From: req.From, To: req.To}); err != nil {
		return nil, err
	}
	if err := c.term.Barrier(ctx); err != nil {
		return nil, err
	}
	if r.subscription, err = c.subscription(name); err != nil {
		return nil, err
	}
	if _, err := s.reader.Trim(ctx, c.term, c.topic, s.config.Now().UnixMilli()); err != nil {
		return nil, err
	}

	homes := r.replayable(s.reader.Scan(ctx, backlog.Set{Topic: c.topic, Kind: backlog.Retained, Filter: backlog.Filter{IDs: ids}}, record.Position{Due: from}, before))
	if req.DryRun {
		response := &morrowv1.ReplayResponse{}
		for _, err := range homes {
			if err != nil {
				return nil, err
			}
			response.Messages++
		}
		return response, nil
	}
	switch err := r.run(homes); {
	case errors.Is(err, state.ErrStale):
		return nil, state.NoSubscription(c.topic, name)
	case err != nil:
		return nil, r.explain(err)
	case !r.repeat:
		s.config.Metrics.Count(c.topic, metrics.Replayed, r.answer.Moved)
	}
	return &morrowv1.ReplayResponse{Messages: r.answer.Moved}, nil
}

type replay struct {
	steps
	subscription uint64
}

// replayable spares the log the copies that it would pass over. It also leaves out a message's later
// homes: a retry or dead letter that is older than the message's history becomes one of its own.
func (r *replay) replayable(homes iter.Seq2[record.Record, error]) iter.Seq2[record.Record, error] {
	return func(yield func(record.Record, error) bool) {
		seen := map[uint64]*roaring.Bitmap{} // the entries of each ledger
		isFirst := func(id record.ID) bool {
			if seen[id.Ledger] == nil {
				seen[id.Ledger] = roaring.New()
			}
			return seen[id.Ledger].CheckedAdd(id.Entry)
		}
		for home, err := range homes {
			wanted := false
			if err == nil {
				err = r.view(func(_ *state.State, t *state.Topic) error {
					sub := t.Incarnate(r.subscription)
					// A tracker's id may have named several messages.
					wanted = (t.Settings.CallerIds || isFirst(home.ID)) && sub != nil && t.Replayable(sub, &home)
					return nil
				})
			}
			if (wanted || err != nil) && !yield(home, err) {
				return
			}
		}
	}
}

func (r *replay) run(homes iter.Seq2[record.Record, error]) error {
	var copies []byte
	flush := func(unfinished bool) error {
		if node, full := r.config.Cluster.FullDisk(); full && len(copies) > 0 {
			return diskFull(node)
		}
		op := &logv1.Replay{Subscription: r.subscription, Records: copies, Unfinished: unfinished}
		copies = nil
		return r.step(r.proposeRevival, &logv1.Command{Op: &logv1.Command_Replay{Replay: op}})
	}
	for home, err := range homes {
		if err == nil && len(copies) >= backlog.CommandBytes {
			err = flush(true)
		}
		if err != nil || r.finished() {
			return err
		}
		copies = home.Append(copies)
	}
	return flush(false)
}

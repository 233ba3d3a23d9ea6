package api

import (
	"context"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// PurgeTopic implements AdminService.
func (s *Service) PurgeTopic(ctx context.Context, req *morrowv1.PurgeTopicRequest) (*morrowv1.PurgeTopicResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	if req.DueBefore == nil {
		result, err := c.propose(&logv1.Command{Op: &logv1.Command_Purge{Purge: &logv1.Purge{}}})
		return &morrowv1.PurgeTopicResponse{Messages: result.Removed}, err
	}
	before, err := bound("dueBefore", req.DueBefore, 0)
	if err != nil {
		return nil, err
	}
	dropped, err := c.purgeBefore(before)
	if dropped > 0 {
		err = refusal.Midway(err)
	}
	return &morrowv1.PurgeTopicResponse{Messages: dropped}, err
}

func (c call) purgeBefore(before int64) (dropped int64, err error) {
	if err := c.term.Barrier(c.ctx); err != nil {
		return 0, err
	}
	var incarnation uint64
	var retains bool
	err = c.view(func(_ *state.State, t *state.Topic) error {
		incarnation, retains = t.Incarnation, t.Retains()
		return nil
	})
	if err == nil {
		dropped, err = c.dropBefore(backlog.Held, incarnation, retains, before)
	}
	if err == nil && retains {
		_, err = c.dropBefore(backlog.Retained, incarnation, retains, before)
		err = refusal.Midway(err)
	}
	return dropped, err
}

func (c call) dropBefore(kind backlog.Kind, incarnation uint64, retains bool, before int64) (dropped int64, err error) {
	var found []*logv1.Found
	flush := func() error {
		op := &logv1.Drop{Incarnation: incarnation, Found: found, History: kind == backlog.Retained}
		result, err := c.propose(&logv1.Command{Op: &logv1.Command_Drop{Drop: op}})
		dropped, found = dropped+result.Removed, nil
		return err
	}
	for r, err := range c.reader.ScanLocal(c.ctx, backlog.Set{Topic: c.topic, Kind: kind}, record.Position{}, before) {
		if err == nil && len(found) == state.MaxDrop {
			err = flush()
		}
		if err != nil {
			return dropped, err
		}
		found = append(found, state.FoundIn(retains, 0, &r))
	}
	err = flush()
	return dropped, err
}

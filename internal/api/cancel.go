package api

import (
	"context"

	"github.com/morrow/morrow/internal/api/metrics"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Cancel implements QueueService.
func (s *Service) Cancel(ctx context.Context, req *morrowv1.CancelRequest) (*morrowv1.CancelResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	search, err := searchForMany(req.Ids, req.Keys)
	if err != nil {
		return nil, err
	}
	op := &logv1.Cancel{Keys: req.Keys}
	for _, id := range search.IDs {
		op.Ids = append(op.Ids, state.LogID(id))
	}
	var result state.Result
	if !req.DeadLetters {
		result, err = c.proposeFound(&logv1.Command{Op: &logv1.Command_Cancel{Cancel: op}}, req, search,
			func(found backlog.Matches) error {
				op.Lookup = found.Lookup
				return nil
			})
	} else if err = c.needsV2(true, "deadLetters"); err == nil {
		result, err = c.cancelWithLetters(op, req, search)
	}
	if err != nil {
		return nil, err
	}

	outcomes, cancelled := make([]morrowv1.CancelOutcome, len(result.Answer.Met)), int64(0)
	for i, met := range result.Answer.Met {
		switch met {
		case logv1.Met_MET_WAITING:
			outcomes[i] = morrowv1.CancelOutcome_CANCEL_OUTCOME_CANCELLED
		case logv1.Met_MET_OWED:
			outcomes[i] = morrowv1.CancelOutcome_CANCEL_OUTCOME_CANCELLED_AFTER_DELIVERY
		default:
			outcomes[i] = morrowv1.CancelOutcome_CANCEL_OUTCOME_NOT_FOUND
			continue
		}
		cancelled++
	}
	if !result.Repeat {
		s.config.Metrics.Count(c.topic, metrics.Cancelled, cancelled)
	}
	return &morrowv1.CancelResponse{Outcomes: outcomes}, nil
}

// Reschedule implements QueueService.
func (s *Service) Reschedule(ctx context.Context, req *morrowv1.RescheduleRequest) (*morrowv1.RescheduleResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	search, err := searchForOne(req.Id, req.Key)
	if err != nil {
		return nil, err
	}
	op := &logv1.Reschedule{Key: req.Key}
	if req.Id != "" {
		op.Id = state.LogID(search.IDs[0])
	}
	if op.WhenKind, op.When, err = (field{}).when(req.DeliverAt, req.Delay, req.DelayLevel, s.config.Now()); err != nil {
		return nil, err
	}
	result, err := c.proposeFound(&logv1.Command{Op: &logv1.Command_Reschedule{Reschedule: op}}, req, search,
		func(found backlog.Matches) (err error) {
			op.Lookup = found.Lookup
			op.Records, err = c.copyLastWaiting(found.Lookup)
			return err
		})
	if err != nil {
		return nil, err
	}

	if len(result.Answer.Standing) == 0 {
		return &morrowv1.RescheduleResponse{Outcome: morrowv1.RescheduleOutcome_RESCHEDULE_OUTCOME_NOT_FOUND}, nil
	}
	standing, outcome := result.Answer.Standing[0], morrowv1.RescheduleOutcome_RESCHEDULE_OUTCOME_RESCHEDULED
	if result.Answer.Met[0] == logv1.Met_MET_OWED {
		outcome = morrowv1.RescheduleOutcome_RESCHEDULE_OUTCOME_ALREADY_DELIVERED
	}
	return &morrowv1.RescheduleResponse{Id: state.IDOf(standing.Id).String(), DeliverAt: timestamp(standing.Due), Outcome: outcome}, nil
}

// copyLastWaiting leaves a missing topic for the command to find.
func (c call) copyLastWaiting(lookup *logv1.Lookup) ([]byte, error) {
	var last record.Position
	_ = c.view(func(_ *state.State, t *state.Topic) error {
		for _, found := range lookup.Found {
			if found.Slot > last.Slot && t.IsWaiting(found.Slot) {
				last = record.Position{Due: found.Due, Slot: found.Slot}
			}
		}
		return nil
	})
	if last.Slot == 0 {
		return nil, nil
	}
	copies, err := c.reader.Fetch(c.ctx, c.topic, lookup.Incarnation, []record.Position{last}, 1)
	if isMissing(err) {
		err = nil
	}
	return record.AppendAll(nil, copies), err
}

// proposeFound proposes a command once complete has given it a search's matches.
func (c call) proposeFound(command *logv1.Command, req repeatable, search backlog.Search, complete func(backlog.Matches) error) (result state.Result, err error) {
	if command.Request, err = c.request(req, command); err != nil {
		return result, err
	}
	err = c.untilFresh(func() error {
		found, err := c.find(search)
		if err == nil {
			err = complete(found)
		}
		if err == nil {
			result, err = c.propose(command)
		}
		return err
	})
	return result, err
}

func searchForMany(ids, keys []string) (search backlog.Search, err error) {
	if err := exactlyOne("ids", "keys", len(ids) > 0, len(keys) > 0); err != nil {
		return search, err
	}
	if err := checkItems("keys", len(keys)); err != nil {
		return search, err
	}
	for i, key := range keys {
		f := field{"keys", i}
		if key == "" {
			return search, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, f.name(""), "is empty, and must have 1 to %d bytes", settings.MaxKeyBytes)
		}
		if err := f.checkLength("", key, settings.MaxKeyBytes); err != nil {
			return search, err
		}
		search.Keys = append(search.Keys, []byte(key))
	}
	search.IDs, err = parseIDs(ids)
	return search, err
}

func searchForOne(id, key string) (backlog.Search, error) {
	search := backlog.Search{ReadByID: true}
	if err := exactlyOne("id", "key", id != "", key != ""); err != nil {
		return search, err
	}
	if key != "" {
		search.Keys = [][]byte{[]byte(key)}
		return search, field{}.checkLength("key", key, settings.MaxKeyBytes)
	}
	parsed, err := field{}.parseID("id", id)
	search.IDs = []record.ID{parsed}
	return search, err
}

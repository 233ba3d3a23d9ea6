package api

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/api/metrics"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Schedule implements QueueService.
func (s *Service) Schedule(ctx context.Context, req *morrowv1.ScheduleRequest) (*morrowv1.ScheduleResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	batch, err := c.packSchedule(req)
	if err != nil {
		return nil, err
	}
	if err := c.requireLabels(req.IfLabels); err != nil {
		return nil, err
	}
	op := batch.op
	command := &logv1.Command{Op: &logv1.Command_Schedule{Schedule: op}}
	if command.Request, err = c.request(req, command); err != nil {
		return nil, err
	}
	if err := c.checkDisks(req.RequestId); err != nil {
		return nil, err
	}
	c.startCrons(batch)
	op.Room = c.routing.GetRoom()

	var result state.Result
	err = c.untilFresh(func() (err error) {
		if op.Lookup, op.Create = nil, nil; c.view(exists) != nil {
			op.Create = c.autoCreate()
		} else if op.Lookup, err = c.lookUp(batch.search); err != nil {
			return err
		}
		result, err = c.propose(command)
		if op.Create == nil && isMissing(err) && c.autoCreate() != nil {
			return state.ErrStale // the topic was deleted just now
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if !result.Repeat {
		s.config.Metrics.Count(c.topic, metrics.Scheduled, int64(len(req.Messages)-len(result.Answer.Standing)))
	}
	return &morrowv1.ScheduleResponse{Results: scheduleResults(req.Messages, op, result.Answer)}, nil
}

func exists(*state.State, *state.Topic) error { return nil }

// lookUp leaves a missing topic for the command to find.
func (c call) lookUp(search backlog.Search) (*logv1.Lookup, error) {
	if len(search.Keys)+len(search.IDs) == 0 {
		return nil, nil
	}
	matches, err := c.find(search)
	return matches.Lookup, err
}

func (c call) find(search backlog.Search) (backlog.Matches, error) {
	search.Topic = c.topic
	matches, err := c.reader.Find(c.ctx, search)
	if isMissing(err) {
		err = nil
	}
	return matches, err
}

func isMissing(err error) bool {
	reason := refusal.Reason(err)
	return reason == morrowv1.Reason_REASON_TOPIC_NOT_FOUND || reason == morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND
}

// checkDisks lets a repeat through, since it stores nothing and its caller needs the first answer.
func (c call) checkDisks(requestID string) error {
	node, full := c.config.Cluster.FullDisk()
	if full {
		_ = c.view(func(s *state.State, t *state.Topic) error {
			full = !s.Remembers(t, requestID)
			return nil
		})
	}
	if !full {
		return nil
	}
	return diskFull(node)
}

func diskFull(node string) error {
	return refusal.New(morrowv1.Reason_REASON_DISK_FULL, "",
		"the disk of node %s is nearly full; Poll, Ack and Cancel go on, and free it", node)
}

// scheduleResults rebuilds a result for each message from the request and its short answer.
func scheduleResults(messages []*morrowv1.NewMessage, op *logv1.Schedule, answer *logv1.Answer) []*morrowv1.ScheduleResult {
	n := len(op.Whens)
	results, slab, times := make([]*morrowv1.ScheduleResult, n), make([]morrowv1.ScheduleResult, n), make([]timestamppb.Timestamp, n)
	texts := newTexts(n)
	standing, replaced, assigned, used := answer.Standing, answer.Replaced, answer.Assigned, uint32(0)
	seriesDues, seriesDue := answer.SeriesDues, int64(0)
	for i := range n {
		r := &slab[i]
		r.Outcome = morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_SCHEDULED
		due := state.Instant(answer.UnixNanos).Due(op.WhenKinds[i], op.Whens[i], answer.DelayLevels)
		if messages[i].Repeat != nil {
			seriesDue, seriesDues = seriesDue+seriesDues[0], seriesDues[1:]
			due = seriesDue
		}
		var id record.ID
		switch {
		case len(standing) > 0 && int(standing[0].Item) == i:
			r.Outcome = morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_DUPLICATE
			id, due, standing = state.IDOf(standing[0].Id), standing[0].Due, standing[1:]
		case len(op.Ids) > 0:
			id = state.IDOf(op.Ids[i])
		default:
			id = record.ID{Ledger: assigned[0].First.Ledger, Entry: assigned[0].First.Entry + used}
			if used++; used == assigned[0].Count {
				assigned, used = assigned[1:], 0
			}
		}
		if len(replaced) > 0 && int(replaced[0]) == i {
			r.Outcome, replaced = morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_REPLACED, replaced[1:]
		}
		setTime(&times[i], due)
		r.Id, r.DeliverAt, results[i] = texts.id(id), &times[i], r
	}
	return results
}

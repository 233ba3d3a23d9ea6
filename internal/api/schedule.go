package api

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/api/metrics"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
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
	op, search, err := c.packSchedule(req)
	if err != nil {
		return nil, err
	}
	command := &logv1.Command{Op: &logv1.Command_Schedule{Schedule: op}}
	if command.Request, err = c.request(req, command); err != nil {
		return nil, err
	}
	if err := c.checkDisks(req.RequestId); err != nil {
		return nil, err
	}

	var result state.Result
	err = c.untilFresh(func() (err error) {
		if op.Lookup, op.Create = nil, nil; c.view(exists) != nil {
			op.Create = s.autoCreate()
		} else if op.Lookup, err = c.lookUp(search); err != nil {
			return err
		}
		result, err = c.propose(command)
		if op.Create == nil && !s.config.NoAutoCreate && isMissing(err) {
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
	return &morrowv1.ScheduleResponse{Results: scheduleResults(op, result.Answer)}, nil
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
	return refusal.New(morrowv1.Reason_REASON_DISK_FULL, "",
		"the disk of node %s is nearly full; Poll, Ack and Cancel go on, and free it", node)
}

// packSchedule returns the command, and what must be looked up for it.
func (c call) packSchedule(req *morrowv1.ScheduleRequest) (*logv1.Schedule, backlog.Search, error) {
	n, search := len(req.Messages), backlog.Search{KeysMeanWaiting: true}
	if n == 0 {
		return nil, search, refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, "messages", "must have at least one message")
	}
	if _, known := morrowv1.OnConflict_name[int32(req.OnConflict)]; !known {
		return nil, search, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "onConflict",
			"is %d, and must be ON_CONFLICT_KEEP or ON_CONFLICT_REPLACE", req.OnConflict)
	}
	if err := cmp.Or(checkItems("messages", n), c.checkAllOrNoIDs(req.Messages)); err != nil {
		return nil, search, err
	}
	size := 0
	for _, m := range req.Messages {
		size += len(m.Payload) + len(m.Key) + len(m.OrderingKey) + 5
	}
	op := &logv1.Schedule{
		Bodies: make([]byte, 0, size), BodySizes: make([]uint32, n), WhenKinds: make([]logv1.WhenKind, n), Whens: make([]int64, n),
		Replace: req.OnConflict == morrowv1.OnConflict_ON_CONFLICT_REPLACE,
	}
	now := c.config.Now()
	for i, m := range req.Messages {
		f := field{"messages", i}
		err := f.checkMessage(m)
		if err == nil {
			op.WhenKinds[i], op.Whens[i], err = f.when(m.DeliverAt, m.Delay, m.DelayLevel, now)
		}
		if err == nil && m.Id != "" {
			var id record.ID
			id, err = f.parseID("id", m.Id)
			op.Ids, search.IDs = append(op.Ids, state.LogID(id)), append(search.IDs, id)
		}
		if err != nil {
			return nil, search, err
		}
		start := len(op.Bodies)
		content := record.Content{Key: m.Key, OrderingKey: m.OrderingKey, Properties: m.Properties, Payload: m.Payload}
		op.Bodies = content.Append(op.Bodies)
		op.BodySizes[i] = uint32(len(op.Bodies) - start)
		if m.Key != "" {
			if search.Keys == nil {
				search.Keys = make([][]byte, n)
			}
			search.Keys[i] = record.Body(op.Bodies[start:]).Key()
		}
	}
	return op, search, nil
}

func (f field) checkMessage(m *morrowv1.NewMessage) error {
	size := 0
	for name, value := range m.Properties {
		size += len(name) + len(value)
	}
	if size > settings.MaxPropertyBytes {
		return refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, f.name("properties"), "have %d bytes, and the limit is %d", size, settings.MaxPropertyBytes)
	}
	if err := f.checkLength("key", m.Key, settings.MaxKeyBytes); err != nil {
		return err
	}
	return f.checkLength("orderingKey", m.OrderingKey, settings.MaxKeyBytes)
}

// checkAllOrNoIDs refuses a mixed batch, which is wrong on any topic, at the message that is wrong on this one.
func (c call) checkAllOrNoIDs(messages []*morrowv1.NewMessage) error {
	with := slices.IndexFunc(messages, func(m *morrowv1.NewMessage) bool { return m.Id != "" })
	without := slices.IndexFunc(messages, func(m *morrowv1.NewMessage) bool { return m.Id == "" })
	if with < 0 || without < 0 {
		return nil
	}
	refused := state.UnwantedID(c.topic, with, messages[with].Id)
	_ = c.view(func(_ *state.State, t *state.Topic) error {
		if t.Settings.CallerIds {
			refused = state.MissingID(c.topic, without)
		}
		return nil
	})
	return refused
}

// scheduleResults rebuilds a result for each message from the request and its short answer.
func scheduleResults(op *logv1.Schedule, answer *logv1.Answer) []*morrowv1.ScheduleResult {
	n := len(op.Whens)
	results, slab, times := make([]*morrowv1.ScheduleResult, n), make([]morrowv1.ScheduleResult, n), make([]timestamppb.Timestamp, n)
	texts := newTexts(n)
	standing, replaced, assigned, used := answer.Standing, answer.Replaced, answer.Assigned, uint32(0)
	for i := range n {
		r := &slab[i]
		r.Outcome = morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_SCHEDULED
		due := state.Instant(answer.UnixNanos).Due(op.WhenKinds[i], op.Whens[i], answer.DelayLevels)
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

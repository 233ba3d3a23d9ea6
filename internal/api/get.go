package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Get implements QueueService.
func (s *Service) Get(ctx context.Context, req *morrowv1.GetRequest) (*morrowv1.GetResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	search, err := searchForOne(req.Id, req.Key)
	if err != nil {
		return nil, err
	}
	if err := c.read(exists); err != nil {
		return nil, err
	}
	var response *morrowv1.GetResponse
	err = c.untilFresh(func() error {
		found, err := c.find(search)
		if err == nil {
			err = c.reader.Resolve(ctx, found.Last)
		}
		if err != nil {
			return err
		}
		return c.view(func(_ *state.State, t *state.Topic) error {
			if t.Incarnation != found.Lookup.Incarnation || t.Mutable.FirstSlot != found.Lookup.MutableSlot ||
				slices.ContainsFunc(found.Last, func(r record.Record) bool { return !t.Holds(r.Slot) }) {
				return state.ErrStale
			}
			response = describeMessage(t, lastScheduled(t, search, found.Last), s.config.Now().UnixMilli())
			return nil
		})
	})
	if err == nil && response == nil {
		name := "id"
		if req.Id == "" {
			name = "key"
		}
		err = refusal.New(morrowv1.Reason_REASON_MESSAGE_NOT_FOUND, name, "%q holds no message %s", c.topic, refusal.Quote(req.Id+req.Key))
	}
	return response, err
}

// lastScheduled returns the records of one message, given those that the ledgers have.
func lastScheduled(t *state.Topic, search backlog.Search, held []record.Record) []record.Record {
	if len(search.IDs) > 0 {
		held = t.Mutable.WithID(held, search.IDs[0])
	} else {
		held = t.Mutable.WithKey(held, search.Keys[0])
	}
	if len(held) == 0 {
		return nil
	}
	last := slices.MaxFunc(held, func(a, b record.Record) int { return cmp.Compare(a.Origin, b.Origin) })
	return slices.DeleteFunc(held, func(r record.Record) bool { return r.ID != last.ID })
}

func describeMessage(t *state.Topic, records []record.Record, now int64) *morrowv1.GetResponse {
	if len(records) == 0 {
		return nil
	}
	slices.SortFunc(records, func(a, b record.Record) int { return a.Compare(b.Position) })
	response := &morrowv1.GetResponse{Message: heldMessage(t, nil, &records[0], now), Waiting: t.IsWaiting(records[0].Slot)}
	for _, sub := range t.Subscriptions {
		standing := &morrowv1.SubscriptionState{Name: sub.Name, State: morrowv1.MessageState_MESSAGE_STATE_DONE}
		if i := slices.IndexFunc(records, func(r record.Record) bool { return t.Counts(sub, r.Slot) }); i >= 0 {
			standing = stateIn(t, sub, &records[i], now)
		}
		response.Subscriptions = append(response.Subscriptions, standing)
	}
	return response
}

// stateIn takes a record that counts for the subscription.
func stateIn(t *state.Topic, sub *state.Subscription, r *record.Record, now int64) *morrowv1.SubscriptionState {
	s := &morrowv1.SubscriptionState{
		Name: sub.Name, State: morrowv1.MessageState_MESSAGE_STATE_READY, Attempt: int32(r.Attempts + 1), DeliverAt: timestamp(r.Due),
	}
	switch l, leased := sub.Lease(r.Slot); {
	case leased && l.Lasts(now):
		s.State, s.Attempt, s.LeaseExpiresAt = morrowv1.MessageState_MESSAGE_STATE_LEASED, int32(l.Attempt), timestamp(l.End)
		s.Consumer = l.Consumer
	case leased:
		s.Attempt = int32(l.NextAttempt())
	case t.IsWaiting(r.Slot):
		s.State = morrowv1.MessageState_MESSAGE_STATE_WAITING
	case r.Attempts > 0 || r.Due > now:
		s.State = morrowv1.MessageState_MESSAGE_STATE_RETRYING
	}
	return s
}

// heldMessage shows a record as a subscription has it or, given none, as the first that it is owed to.
func heldMessage(t *state.Topic, sub *state.Subscription, r *record.Record, now int64) *morrowv1.Message {
	m := &morrowv1.Message{Id: r.ID.String(), DeliverAt: timestamp(r.Due), Attempt: int32(r.Attempts + 1)}
	if series := setContent(m, r); series != nil && !series.Spent && t.IsWaiting(r.Slot) {
		m.Resume = showPlace(series, r.Due)
	}
	for _, each := range t.Subscriptions {
		if (sub == nil || sub == each) && each.IsOwed(r.Slot) {
			standing := stateIn(t, each, r, now)
			m.Attempt, m.LeaseExpiresAt = standing.Attempt, standing.LeaseExpiresAt
			break
		}
	}
	return m
}

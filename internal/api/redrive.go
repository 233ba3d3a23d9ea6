package api

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// redrive is one Redrive call, which takes as many commands as its copies need.
type redrive struct {
	call
	subscription string
	ids          []record.ID
	most         int64
	request      *logv1.Request
	moved        int64
}

// Redrive implements AdminService.
func (s *Service) Redrive(ctx context.Context, req *morrowv1.RedriveRequest) (*morrowv1.RedriveResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	name, badName := subscriptionName(req.Subscription)
	ids, badIDs := parseIDs(req.Ids)
	if err := cmp.Or(badName, badIDs); err != nil {
		return nil, err
	}
	if req.Max < 0 {
		return nil, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "max", "is %d, and must be at least 1", req.Max)
	}
	r := &redrive{call: c, subscription: name, ids: ids, most: int64(req.Max)}
	if r.request, err = c.request(req, &morrowv1.RedriveRequest{Subscription: name, Ids: req.Ids, Max: req.Max}); err != nil {
		return nil, err
	}
	// It may take long, and so stays out of the topic's gate, where others would queue behind it.
	for err = r.run(); errors.Is(err, state.ErrStale); {
		err = r.run()
	}
	if r.moved > 0 {
		err = refusal.Midway(err)
	}
	return &morrowv1.RedriveResponse{Messages: r.moved}, err
}

func (r *redrive) run() error {
	op := &logv1.Redrive{}
	err := r.read(func(s *state.State, t *state.Topic) error {
		sub := t.Subscription(r.subscription)
		if sub == nil {
			return state.NoSubscription(t.Name, r.subscription)
		}
		op.Subscription, op.DeadLetterTopic = sub.Incarnation, sub.Settings.DeadLetterTopic
		if deadLetters := s.Topic(op.DeadLetterTopic); deadLetters != nil {
			op.DeadLetterIncarnation = deadLetters.Incarnation
		}
		return nil
	})
	if err == nil && op.DeadLetterTopic != names.DeadLetterTopic(r.topic, r.subscription) {
		err = auth.FromContext(r.ctx).Check(auth.Consume, op.DeadLetterTopic)
	}
	if err != nil {
		return err
	}

	copies := int64(0)
	for letter, err := range r.letters(op) {
		if isMissing(err) {
			break
		} else if err != nil {
			return err
		}
		content := letter.Body.Unpack()
		if _, ours := state.DiedIn(&content, r.topic, r.subscription); !ours {
			continue
		}
		op.Records = letter.Append(op.Records)
		if copies++; len(op.Records) >= backlog.CommandBytes || r.moved+copies == r.most {
			if done, err := r.flush(op); done || err != nil {
				return err
			}
			op.Records, copies = nil, 0
		}
	}
	op.Last = true
	_, err = r.flush(op)
	return err
}

// letters yields the dead-letter topic's waiting messages, or those that the call names, oldest first.
func (r *redrive) letters(op *logv1.Redrive) iter.Seq2[record.Record, error] {
	set := backlog.Set{Topic: op.DeadLetterTopic, Kind: backlog.Waiting, Filter: backlog.Filter{IDs: r.ids}}
	return r.reader.Scan(r.ctx, set, record.Position{}, record.End.Due)
}

// flush counts over the whole call. Under a request id the log does that, so that a repeat can go on.
func (r *redrive) flush(op *logv1.Redrive) (done bool, err error) {
	before := r.moved
	if r.request != nil {
		before = 0
	}
	if r.most > 0 {
		op.Max = r.most - before
	}
	result, err := r.proposeRevival(&logv1.Command{Request: r.request, Op: &logv1.Command_Redrive{Redrive: op}})
	if err != nil {
		return false, err
	}
	r.moved = before + result.Answer.Moved
	return !result.Answer.Unfinished, nil
}

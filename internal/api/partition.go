package api

import (
	"context"

	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// Sync implements GroupService.
func (s *Service) Sync(ctx context.Context, req *peerv1.SyncRequest) (*peerv1.SyncResponse, error) {
	c, err := s.leadLatest(ctx)
	if err == nil && !s.config.Cluster.Standby() {
		err = s.config.Mirror.Sync(ctx, c.term, req.Topic, req.Revision)
	}
	response := &peerv1.SyncResponse{}
	s.config.Store.View(func(st *state.State) {
		t := st.Topic(req.Topic)
		response.Used = t != nil && t.Used()
	})
	return response, err
}

// Await implements GroupService.
func (s *Service) Await(ctx context.Context, req *peerv1.AwaitRequest) (*peerv1.AwaitResponse, error) {
	c, err := s.begin(ctx, req.Poll.GetTopic())
	if err != nil {
		return nil, err
	}
	poll, err := checkPoll(req.Poll)
	if err != nil {
		return nil, err
	}
	poll.Topic, poll.Max, poll.Watch = c.topic, 1, true
	if err := c.ensureSubscription(poll); err != nil {
		return nil, err
	}
	found, err := s.config.Actors.Poll(ctx, c.term, poll)
	return &peerv1.AwaitResponse{Due: found.Due}, err
}

// Fence implements GroupService.
func (s *Service) Fence(ctx context.Context, req *peerv1.FenceRequest) (*peerv1.FenceResponse, error) {
	c, err := s.begin(ctx, req.Schedule.GetTopic())
	if err != nil {
		return nil, err
	}
	op, response := &logv1.Fence{RequestId: req.Schedule.RequestId}, &peerv1.FenceResponse{}
	err = c.view(func(st *state.State, t *state.Topic) error {
		response.Stored, response.Fenced = st.Remembers(t, op.RequestId), st.Fenced(t, op.RequestId)
		return nil
	})
	if err != nil || req.OnlyLook {
		return response, err
	}
	if op.FirstTry, err = c.firstTry(req.Schedule); err != nil {
		return nil, err
	}
	result, err := c.propose(&logv1.Command{Op: &logv1.Command_Fence{Fence: op}})
	response.Stored = result.Repeat
	return response, err
}

// Count implements GroupService.
func (s *Service) Count(ctx context.Context, req *peerv1.CountRequest) (*peerv1.CountResponse, error) {
	_, err := s.lead(ctx)
	response := &peerv1.CountResponse{Held: make([]int64, len(req.Scopes))}
	s.config.Store.View(func(st *state.State) {
		for i, scope := range req.Scopes {
			if t := st.Topic(scope); t != nil {
				response.Held[i] = t.Held
			} else {
				response.Held[i] = st.Quota(scope).Held
			}
		}
	})
	return response, err
}

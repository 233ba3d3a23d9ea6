package api

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// adoptPatience bounds the wait for the members to learn of a topic's new partition.
const adoptPatience = time.Second

// Revision implements GroupService.
func (s *Service) Revision(ctx context.Context, _ *peerv1.RevisionRequest) (*peerv1.RevisionResponse, error) {
	_, err := s.leadLatest(ctx)
	return &peerv1.RevisionResponse{Revision: s.revision()}, err
}

func (s *Service) revision() (revision uint64) {
	s.config.Store.View(func(st *state.State) { revision = st.Revision() })
	return revision
}

// Adopt implements GroupService.
func (s *Service) Adopt(ctx context.Context, req *peerv1.AdoptRequest) (*peerv1.AdoptResponse, error) {
	c, err := s.lead(ctx)
	if err == nil {
		_, err = c.propose(&logv1.Command{Op: &logv1.Command_Adopt{Adopt: req.Adopt}})
	}
	if err != nil {
		return nil, err
	}
	// A node asks the catalogue about a topic that it does not know, but not about one that it knows in part.
	grown := false
	s.config.Store.View(func(st *state.State) {
		grown = slices.ContainsFunc(req.Adopt.Topics, func(d *logv1.Definition) bool {
			t := st.Topic(d.Name)
			return t != nil && len(t.Groups) > 1
		})
	})
	if grown {
		ctx, cancel := context.WithTimeout(ctx, adoptPatience)
		defer cancel()
		s.config.Cluster.AwaitMembers(ctx)
	}
	return &peerv1.AdoptResponse{Revision: s.revision()}, nil
}

// Create implements GroupService. What exists already stays as it is.
func (s *Service) Create(ctx context.Context, req *peerv1.CreateRequest) (*peerv1.CreateResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	command := &logv1.Command{Op: &logv1.Command_PutTopic{PutTopic: &logv1.PutTopic{Settings: settings.DefaultTopic()}}}
	if req.Subscription != "" {
		command = c.firstSubscription(req.Subscription, settings.DefaultTopic())
	}
	if _, err = c.propose(command); errors.Is(err, state.ErrStale) || isMissing(err) {
		err = nil
	}
	return &peerv1.CreateResponse{}, err
}

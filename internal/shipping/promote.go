package shipping

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/storage/objectstore"
	"github.com/morrow/morrow/internal/storage/shipment"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// fencePatience is how long a promotion waits for the store to take the fence.
	fencePatience = 4 * time.Second
	// finalWait is how long the old cluster has to see the fence, and ship its last write.
	finalWait = 2 * time.Second
	// forcedWait bounds the catching up of a promotion with force.
	forcedWait = 10 * time.Second
	// servingWait bounds the wait for the new cluster's first leaders.
	servingWait = 30 * time.Second
)

// Promote is the call of AdminService. Once it has begun, it goes on even if the caller leaves.
func (s *Standby) Promote(_ context.Context, req *morrowv1.PromoteRequest) (*morrowv1.PromoteResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := s.host.Folder().Identity()
	if s.ctx.Err() != nil {
		return nil, refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "the node is stopping; nothing was changed")
	} else if !id.Standby {
		return nil, refusal.New(morrowv1.Reason_REASON_NOT_PROMOTABLE, "", "this node is no standby, or has been promoted already")
	}
	if err := s.checkWhole(); err != nil {
		return nil, notPromotable(err, "nothing was changed")
	}
	unfenced := s.fence(s.ctx, req.Force)
	if unfenced != nil && !req.Force {
		return nil, notPromotable(unfenced, "repeat the call, or give force if the old cluster is surely down")
	}
	s.stopWork()
	var final bool
	var err error
	if unfenced == nil {
		final, err = s.finish(req.Force)
	}
	if err == nil || req.Force {
		err = s.checkWhole()
	}
	if err != nil {
		s.Start()
		return nil, notPromotable(err, "the old cluster stays fenced; repeat the call, or give force to go on with what the standby has")
	}
	response := s.account(final)
	response.ClusterId, response.Fenced = id.Cluster, unfenced == nil
	if err := s.host.Folder().NotePromotion(response.Fenced); err != nil {
		s.Start()
		return nil, err
	}
	if err := s.config.Cluster.Promote(s.groups()); err != nil {
		return nil, err
	}
	s.config.Logger.Warn("promoted", "cluster", id.Cluster, "source", id.Source, "fenced", response.Fenced,
		"shipped_at", response.ShippedAt.AsTime(), "may_have_lost", response.MayHaveLost.AsDuration())
	s.Start()
	ctx, cancel := context.WithTimeout(s.ctx, servingWait)
	defer cancel()
	for ctx.Err() == nil && !s.config.Cluster.Ready() {
		pause.For(ctx, 5*time.Millisecond, nil)
	}
	return response, nil
}

func notPromotable(cause error, advice string) error {
	reason := morrowv1.Reason_REASON_NOT_PROMOTABLE
	if errors.Is(cause, objectstore.ErrUnavailable) {
		reason = morrowv1.Reason_REASON_STORE_UNAVAILABLE
	}
	return refusal.New(reason, "", "cannot promote: %v; %s", cause, advice)
}

// checkWhole requires a replica of every group. No force makes up for one.
func (s *Standby) checkWhole() error {
	for _, group := range s.groups() {
		if store := s.replicas.Replica(group); store == nil || store.Term() == nil {
			return fmt.Errorf("the standby has yet to get %s from the store", names.Group(group))
		}
	}
	return nil
}

// fence leaves that of another standby as it is.
func (s *Standby) fence(ctx context.Context, force bool) error {
	ctx, cancel := context.WithTimeout(ctx, fencePatience)
	defer cancel()
	id := s.host.Folder().Identity()
	switch successor, err := shipment.FencedBy(ctx, s.host.Objects(), id.Source); {
	case err != nil:
		return fmt.Errorf("the fence cannot be written: %w", err)
	case successor == "":
		return shipment.PutFence(ctx, s.host.Objects(), id.Source, id.Cluster)
	case successor != id.Cluster && !force:
		return fmt.Errorf("cluster %s has already been promoted in the place of %s", successor, id.Source)
	}
	return nil
}

func (s *Standby) fenceLater(ctx context.Context) {
	warn := warner(s.config.Logger, "the old cluster is not fenced, and may deliver too; will try again")
	for pause.For(ctx, time.Second, nil) {
		err := s.fence(ctx, true)
		if err == nil {
			err = s.host.Folder().NotePromotion(true)
		}
		if warn(ctx, err); err == nil {
			s.config.Logger.Info("fenced the old cluster")
			return
		}
	}
}

// finish applies all that the old cluster has shipped, and tells whether that includes its last write.
func (s *Standby) finish(force bool) (final bool, err error) {
	ctx := s.ctx
	if force {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, forcedWait)
		defer cancel()
	}
	for deadline := time.Now().Add(finalWait); ; pause.For(ctx, followEvery/5, nil) {
		late := time.Now().After(deadline)
		if reached, err := s.round(ctx); err != nil || reached.final || late {
			return reached.final, err
		}
	}
}

func (s *Standby) account(final bool) *morrowv1.PromoteResponse {
	response := &morrowv1.PromoteResponse{}
	if at := s.config.Cluster.Followed(); at != nil {
		// Only a clean end is 0, whatever the clocks of the two regions say.
		lost := max(s.config.Now().Sub(*at), time.Millisecond)
		if final {
			lost = 0
		}
		response.ShippedAt, response.MayHaveLost = timestamppb.New(*at), durationpb.New(lost)
	}
	return response
}

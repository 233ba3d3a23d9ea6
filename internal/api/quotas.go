package api

import (
	"context"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// PutQuota implements AdminService.
func (s *Service) PutQuota(ctx context.Context, req *morrowv1.PutQuotaRequest) (response *morrowv1.Quota, err error) {
	if err := badName("scope", req.Scope, names.Scope(req.Scope)); err != nil {
		return nil, err
	}
	if req.MaxPending < 0 {
		return nil, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "maxPending", "is %d, and must be at least 1, or 0 for no limit", req.MaxPending)
	}
	c, err := s.lead(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := c.propose(&logv1.Command{Op: &logv1.Command_PutQuota{PutQuota: &logv1.PutQuota{Scope: req.Scope, MaxPending: req.MaxPending}}}); err != nil {
		return nil, err
	}
	s.config.Store.View(func(st *state.State) { response = describeQuota(st.Quota(req.Scope)) })
	return response, nil
}

// ListQuotas implements AdminService.
func (s *Service) ListQuotas(ctx context.Context, _ *morrowv1.ListQuotasRequest) (*morrowv1.ListQuotasResponse, error) {
	c, err := s.leadLatest(ctx)
	if err == nil {
		err = c.reserveReply()
	}
	if err != nil {
		return nil, err
	}
	response := &morrowv1.ListQuotasResponse{}
	s.config.Store.View(func(st *state.State) {
		for _, q := range st.Quotas() {
			if auth.FromContext(ctx).Sees(q.Scope) {
				response.Quotas = append(response.Quotas, describeQuota(q))
			}
		}
	})
	return response, nil
}

func describeQuota(q state.Quota) *morrowv1.Quota {
	return &morrowv1.Quota{Scope: q.Scope, MaxPending: q.MaxPending, Held: q.Held}
}

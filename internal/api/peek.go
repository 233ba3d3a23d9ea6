package api

import (
	"bytes"
	"cmp"
	"context"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Peek implements QueueService.
func (s *Service) Peek(ctx context.Context, req *morrowv1.PeekRequest) (*morrowv1.PeekResponse, error) {
	return s.peek(ctx, req, nil)
}

func (s *Service) peek(ctx context.Context, req *morrowv1.PeekRequest, marks *marks) (*morrowv1.PeekResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	set := backlog.Set{Topic: c.topic, Filter: backlog.Filter{Tag: req.Tag}}
	if err := cmp.Or(field{}.checkLength("tag", req.Tag, settings.MaxTagBytes), c.needsV2(req.Tag != "", "tag")); err != nil {
		return nil, err
	}
	list, err := c.beginListing(req, peekTokenKind)
	if err == nil && req.Subscription != "" {
		set.Subscription, err = c.subscription(req.Subscription)
	}
	if err != nil {
		return nil, err
	}
	page, next, err := c.page(set, list.from, list.before, list.pageSize)
	if err != nil {
		return nil, err
	}
	for i := range page {
		marks.add(list, page[i].Position, 0)
	}
	marks.add(list, next, 0)
	response := &morrowv1.PeekResponse{NextPageToken: list.token(next, 0)}
	return response, c.view(func(_ *state.State, t *state.Topic) error {
		sub, now := t.Incarnate(set.Subscription), s.config.Now().UnixMilli()
		for i := range page {
			response.Messages = append(response.Messages, heldMessage(t, sub, &page[i], now))
		}
		return nil
	})
}

// page returns the records that fit one response, and where the next page starts.
func (c call) page(set backlog.Set, from record.Position, before int64, most int) (page []record.Record, next record.Position, err error) {
	size := 0
	for r, err := range c.reader.Scan(c.ctx, set, from, before) {
		if err != nil {
			return nil, next, err
		}
		var ok bool
		if size, ok = fits(size, &r); len(page) == most || !ok && len(page) > 0 {
			return page, r.Position, nil
		}
		r.Body = bytes.Clone(r.Body)
		page = append(page, r)
	}
	return page, record.End, nil
}

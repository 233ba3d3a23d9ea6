package api

import (
	"bytes"
	"cmp"
	"context"
	"math"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Peek implements QueueService.
func (s *Service) Peek(ctx context.Context, req *morrowv1.PeekRequest) (*morrowv1.PeekResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	pageSize, badSize := howMany("pageSize", req.PageSize)
	from, badFrom := bound("from", req.From, 0)
	to, badTo := bound("to", req.To, record.End.Due)
	if err := cmp.Or(badSize, badFrom, badTo); err != nil {
		return nil, err
	}
	var codec tripleCodec
	token, ok := codec.parse(peekTokenKind, req.PageToken)
	if req.PageToken != "" && (!ok || token[1] > math.MaxInt64) {
		return nil, badPageToken(req.PageToken)
	}
	var incarnation uint64
	err = c.read(func(_ *state.State, t *state.Topic) error {
		if incarnation = t.Incarnation; req.PageToken != "" && token[0] != incarnation {
			return badPageToken(req.PageToken)
		}
		return nil
	})
	set := backlog.Set{Topic: c.topic}
	if err == nil && req.Subscription != "" {
		set.Subscription, err = c.subscription(req.Subscription)
	}
	if err != nil {
		return nil, err
	}

	start := record.Position{Due: int64(token[1]), Slot: token[2]}
	if start.Due < from {
		start = record.Position{Due: from}
	}
	page, next, err := c.page(set, start, to, pageSize)
	if err != nil {
		return nil, err
	}
	response := &morrowv1.PeekResponse{}
	if next != record.End {
		response.NextPageToken = string(codec.append(nil, peekTokenKind, triple{incarnation, uint64(next.Due), next.Slot}))
	}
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

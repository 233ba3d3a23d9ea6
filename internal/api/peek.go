package api

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// A page ends once it has passed over this much. The overhead is what each record counts as beside its body.
const maxPassedBytes, passedOverhead = 8 << 20, 64

// Peek implements QueueService.
func (s *Service) Peek(ctx context.Context, req *morrowv1.PeekRequest) (*morrowv1.PeekResponse, error) {
	return s.peek(ctx, req, ListedFrom(req), nil)
}

// ListedFrom is the start of a request's list, in milliseconds.
func ListedFrom(req *morrowv1.PeekRequest) int64 {
	from, _ := bound("from", req.From, 0) // the listing refuses a bad one
	return from
}

func (s *Service) peek(ctx context.Context, req *morrowv1.PeekRequest, listedFrom int64, marks *marks) (*morrowv1.PeekResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	set, badSet := peekedSet(c.topic, req)
	wanted, badTest := peekedTest(req)
	if err := cmp.Or(badSet, badTest, c.needsV2(req.Tag != "", "tag")); err != nil {
		return nil, err
	}
	list, err := c.beginListing(req, peekTokenKind)
	if err == nil && req.Subscription != "" {
		set.Subscription, err = c.subscription(req.Subscription)
	}
	if err != nil {
		return nil, err
	}
	if set.Kind == backlog.Waiting {
		set.Subscription = 0 // what is waiting is in the backlog of each
	}
	scan := c.reader.ScanLocal
	if req.Origin != nil {
		scan = c.reader.Scan // an origin is among the properties
	}
	page, next, err := c.page(scan(ctx, set, list.from, list.before), wanted, list.pageSize)
	if err == nil && req.Distinct {
		page, err = c.withoutRepeats(set, page, listedFrom)
	}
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
// Cold records are made whole once they are in the page.
func (c call) page(records iter.Seq2[record.Record, error], wanted func(*record.Record) bool, most int) (page []record.Record, next record.Position, err error) {
	next = record.End
	size, passed := 0, 0
	for r, err := range records {
		if err != nil {
			return nil, next, err
		}
		if passed <= maxPassedBytes && !wanted(&r) {
			passed += len(r.Body) + passedOverhead
			continue
		}
		if size += r.Body.WholeSize(); passed > maxPassedBytes || len(page) == most || size > MaxResponseBytes && len(page) > 0 {
			next = r.Position
			break
		}
		r.Body = bytes.Clone(r.Body)
		page = append(page, r)
	}
	if err := c.reader.Resolve(c.ctx, page); err != nil {
		return nil, next, err
	}
	size = 0
	for i := range page {
		var ok bool
		if size, ok = fits(size, &page[i]); !ok && i > 0 {
			return page[:i], page[i].Position, nil
		}
	}
	return page, next, nil
}

// withoutRepeats drops the records of a message that the list has had before. Only one that has gone out has several.
func (c call) withoutRepeats(set backlog.Set, page []record.Record, listedFrom int64) ([]record.Record, error) {
	set.Filter = backlog.Filter{}
	err := c.view(func(_ *state.State, t *state.Topic) error {
		for i := range page {
			if !t.IsWaiting(page[i].Slot) {
				set.IDs = append(set.IDs, page[i].ID)
			}
		}
		return nil
	})
	if err != nil || len(set.IDs) == 0 {
		return page, err
	}
	first := map[record.ID]record.Position{}
	for r, err := range c.reader.ScanLocal(c.ctx, set, record.Position{Due: listedFrom}, page[len(page)-1].Due+1) {
		if err != nil {
			return nil, err
		}
		if _, seen := first[r.ID]; !seen {
			first[r.ID] = r.Position
		}
	}
	return slices.DeleteFunc(page, func(r record.Record) bool {
		at, seen := first[r.ID]
		return seen && at.Less(r.Position)
	}), nil
}

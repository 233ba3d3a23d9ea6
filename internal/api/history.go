package api

import (
	"bytes"
	"cmp"
	"context"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/storage/backlog"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// entryFrame is an entry's names and times in JSON.
const entryFrame = 256

// History implements QueueService.
func (s *Service) History(ctx context.Context, req *morrowv1.HistoryRequest) (*morrowv1.HistoryResponse, error) {
	return s.history(ctx, req, nil)
}

func (s *Service) history(ctx context.Context, req *morrowv1.HistoryRequest, marks *marks) (*morrowv1.HistoryResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	page := historyPage{call: c, marks: marks, next: record.End}
	filter, err := historyFilter(req)
	if err == nil && req.Subscription != "" {
		page.subscription, err = subscriptionName(req.Subscription)
	}
	if err = cmp.Or(err, c.needsV2(true, "")); err == nil {
		page.listing, err = c.beginListing(req, historyTokenKind)
	}
	if err != nil {
		return nil, err
	}

	// By a clock that has run ahead, entries would seem to be past their retention.
	now, err := s.config.Store.TrustedNow()
	if err != nil {
		return nil, err
	}
	page.now = now.UnixMilli()

	// Outcomes are looked up for many messages at once, and for one more than the page can take.
	var homes []record.Record
	size := 0
	for r, err := range s.reader.Scan(ctx, backlog.Set{Topic: c.topic, Kind: backlog.Retained, Filter: filter}, page.from, page.before) {
		if err != nil {
			return nil, err
		}
		r.Body = bytes.Clone(r.Body)
		homes, size = append(homes, r), size+len(r.Body)
		if size < backlog.CommandBytes && len(homes) <= max(page.pageSize-len(page.entries), defaultItems) {
			continue
		}
		if err := page.add(homes); err != nil {
			return nil, err
		}
		if homes, size = nil, 0; page.next != record.End {
			break
		}
	}
	err = page.add(homes)
	marks.add(page.listing, page.next, page.nextItem)
	return &morrowv1.HistoryResponse{Entries: page.entries, NextPageToken: page.token(page.next, page.nextItem)}, err
}

func historyFilter(req *morrowv1.HistoryRequest) (filter backlog.Filter, err error) {
	switch {
	case req.Tag != "" && req.Id+req.Key != "":
		err = refusal.New(morrowv1.Reason_REASON_CONFLICTING_FIELDS, "tag", "give at most one of id, key and tag")
	case req.Tag != "":
		filter.Tag, err = req.Tag, field{}.checkLength("tag", req.Tag, settings.MaxTagBytes)
	case req.Id+req.Key != "":
		var search backlog.Search
		if search, err = searchForOne(req.Id, req.Key); req.Key != "" {
			filter.Keys = []string{req.Key}
		}
		filter.IDs = search.IDs
	}
	return filter, err
}

type historyPage struct {
	call
	listing
	subscription string
	now          int64

	marks    *marks
	entries  []*morrowv1.HistoryEntry
	size     int
	next     record.Position // record.End until the page is full
	nextItem uint64
}

func (p *historyPage) add(homes []record.Record) error {
	if len(homes) == 0 {
		return nil
	}
	slots := make([]uint64, len(homes))
	for i := range homes {
		slots[i] = homes[i].Slot
	}
	outcomes, err := p.reader.Outcomes(p.ctx, p.topic, slots, p.now)
	for i := range homes {
		r := &homes[i]
		var message *morrowv1.Message
		for _, o := range outcomes[r.Slot] {
			if p.subscription != "" && o.Subscription != p.subscription || r.Position == p.from && o.Slot < p.fromItem {
				continue
			}
			var ok bool
			p.size, ok = fits(p.size+entryFrame+len(o.Subscription)+6*len(o.Consumer), r)
			if len(p.entries) == p.pageSize || !ok && len(p.entries) > 0 {
				p.next, p.nextItem = r.Position, o.Slot
				return nil
			}
			if message == nil {
				message = &morrowv1.Message{Id: r.ID.String(), DeliverAt: timestamp(r.Due), Attempt: int32(r.Attempts + 1)}
				setContent(message, r)
			}
			p.marks.add(p.listing, r.Position, o.Slot)
			p.entries = append(p.entries, &morrowv1.HistoryEntry{
				Message: message, Outcome: morrowv1.Outcome(o.Outcome), Subscription: o.Subscription,
				FinishedAt: timestamp(o.Due), Attempt: int32(o.Attempt), Consumer: o.Consumer,
			})
		}
	}
	return err
}

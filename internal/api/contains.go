package api

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// maxRanges keeps a Contains response under MaxResponseBytes in JSON.
const maxRanges = 100_000

// Contains implements QueueService.
func (s *Service) Contains(ctx context.Context, req *morrowv1.ContainsRequest) (*morrowv1.ContainsResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	switch {
	case err != nil:
		return nil, err
	case req.Ledger < 0:
		return nil, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "ledger", "is %d, and must be at least 0", req.Ledger)
	case req.LastEntry < req.FirstEntry:
		return nil, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "lastEntry", "is %d, and must be at least firstEntry, which is %d", req.LastEntry, req.FirstEntry)
	}
	var held *roaring.Bitmap
	err = c.read(func(_ *state.State, t *state.Topic) error {
		if !t.Settings.CallerIds {
			return refusal.New(morrowv1.Reason_REASON_WRONG_TOPIC_KIND, "topic", "%q is not a tracker topic (callerIds); use Get", t.Name)
		}
		held = t.HeldEntries(uint64(req.Ledger), req.FirstEntry, req.LastEntry)
		return nil
	})
	if err != nil {
		return nil, err
	}
	var ranges []*morrowv1.EntryRange
	for entry := range roaring.Values(held) {
		switch n := len(ranges); {
		case n > 0 && ranges[n-1].Last+1 == entry:
			ranges[n-1].Last = entry
		case n == maxRanges:
			return nil, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "lastEntry",
				"is %d, which takes in more than %d ranges; ask for entries up to %d first", req.LastEntry, maxRanges, entry-1)
		default:
			ranges = append(ranges, &morrowv1.EntryRange{First: entry, Last: entry})
		}
	}
	return &morrowv1.ContainsResponse{Ranges: ranges}, nil
}

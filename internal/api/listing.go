package api

import (
	"cmp"
	"context"
	"math"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// listing is one page's part of a list in due order.
type listing struct {
	kind        byte
	incarnation uint64
	from        record.Position
	fromItem    uint64 // among those that a listing has for the record at from
	before      int64
	pageSize    int
}

type listRequest interface {
	GetFrom() *timestamppb.Timestamp
	GetTo() *timestamppb.Timestamp
	GetPageSize() int32
	GetPageToken() string
}

// beginListing is also the call's read.
func (c call) beginListing(req listRequest, kind byte) (listing, error) {
	pageSize, badSize := howMany("pageSize", req.GetPageSize())
	from, badFrom := bound("from", req.GetFrom(), 0)
	before, badTo := bound("to", req.GetTo(), record.End.Due)
	l := listing{kind: kind, from: record.Position{Due: from}, before: before, pageSize: pageSize}
	if err := cmp.Or(badSize, badFrom, badTo); err != nil {
		return l, err
	}
	var token [4]uint64
	given := req.GetPageToken()
	if given != "" && (!parseNumbers(nil, kind, given, token[:l.numbers()]) || token[1] > math.MaxInt64) {
		return l, badPageToken(given)
	}
	if int64(token[1]) >= from {
		l.from, l.fromItem = record.Position{Due: int64(token[1]), Slot: token[2]}, token[3]
	}
	err := c.read(func(_ *state.State, t *state.Topic) error {
		if l.incarnation = t.Incarnation; given != "" && token[0] != t.Incarnation {
			return badPageToken(given)
		}
		return nil
	})
	return l, err
}

func (l listing) numbers() int {
	if l.kind == peekTokenKind {
		return 3
	}
	return 4
}

// token is empty at the end.
func (l listing) token(next record.Position, item uint64) string {
	if next == record.End {
		return ""
	}
	return string(appendNumbers(nil, nil, l.kind, []uint64{l.incarnation, uint64(next.Due), next.Slot, item}[:l.numbers()]))
}

// marks is where each item of a page stands, and then the next page. A nil one keeps nothing.
type marks []*peerv1.ListResponse_Item

func (m *marks) add(l listing, at record.Position, item uint64) {
	if m != nil && at != record.End {
		*m = append(*m, &peerv1.ListResponse_Item{Due: at.Due, PageToken: l.token(at, item)})
	}
}

// List implements GroupService.
func (s *Service) List(ctx context.Context, req *peerv1.ListRequest) (*peerv1.ListResponse, error) {
	var items marks
	if req.GetHistory() != nil {
		page, err := s.history(ctx, req.GetHistory(), &items)
		for i, entry := range page.GetEntries() {
			items[i].Entry = entry
		}
		return &peerv1.ListResponse{Items: items}, err
	}
	page, err := s.peek(ctx, cmp.Or(req.GetPeek(), &morrowv1.PeekRequest{}), req.ListedFrom, &items)
	for i, message := range page.GetMessages() {
		items[i].Message = message
	}
	return &peerv1.ListResponse{Items: items}, err
}

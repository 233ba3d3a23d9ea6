package router

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/core/refusal"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type listRequest interface {
	GetFrom() *timestamppb.Timestamp
	GetPageSize() int32
	GetPageToken() string
}

// Peek implements QueueService.
func (r *Router) Peek(ctx context.Context, req *morrowv1.PeekRequest) (*morrowv1.PeekResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.Peek, func(ctx context.Context, t *topic, req *morrowv1.PeekRequest) (*morrowv1.PeekResponse, error) {
		items, next, err := merge(ctx, t, t.all(), req, func(from *timestamppb.Timestamp, token string) *peerv1.ListRequest {
			own := shallow(req)
			own.From, own.PageToken = from, token
			return &peerv1.ListRequest{List: &peerv1.ListRequest_Peek{Peek: own}, ListedFrom: api.ListedFrom(req)}
		})
		response := &morrowv1.PeekResponse{NextPageToken: next}
		for _, each := range items {
			response.Messages = append(response.Messages, each.Message)
		}
		return response, err
	})
}

// History implements QueueService.
func (r *Router) History(ctx context.Context, req *morrowv1.HistoryRequest) (*morrowv1.HistoryResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.History, func(ctx context.Context, t *topic, req *morrowv1.HistoryRequest) (*morrowv1.HistoryResponse, error) {
		parts := t.all()
		if req.Id+req.Key != "" {
			parts = t.holders(req.Id, req.Key)
		}
		items, next, err := merge(ctx, t, parts, req, func(from *timestamppb.Timestamp, token string) *peerv1.ListRequest {
			own := shallow(req)
			own.From, own.PageToken = from, token
			return &peerv1.ListRequest{List: &peerv1.ListRequest_History{History: own}}
		})
		response := &morrowv1.HistoryResponse{NextPageToken: next}
		for _, each := range items {
			response.Entries = append(response.Entries, each.Entry)
		}
		return response, err
	})
}

// item is one of a merged list. Its order is by due time, then partition, then that partition's own.
type item struct {
	*peerv1.ListResponse_Item
	partition int
}

func (i item) endsPage() bool { return i.Message == nil && i.Entry == nil }

// token starts a page at the item.
func (i item) token() string { return fmt.Sprintf("%s.%d.%d", i.PageToken, i.partition, i.Due) }

// parseToken takes a partition's own token for one of the first partition, which a dead-letter topic
// gave before it had more.
func parseToken(token string, partitions int) (start item, err error) {
	start.ListResponse_Item = &peerv1.ListResponse_Item{}
	own, place, merged := strings.Cut(token, ".")
	if start.PageToken = own; merged {
		_, err = fmt.Sscanf(place, "%d.%d", &start.partition, &start.Due)
	}
	if err != nil || start.partition < 0 || start.partition >= partitions || merged && (start.token() != token || own == "") {
		err = refusal.New(morrowv1.Reason_REASON_INVALID_PAGE_TOKEN, "pageToken", "%s is not a nextPageToken of this listing", refusal.Quote(token))
	}
	return start, err
}

// merge asks the partitions one after another, and so never has more than two pages.
func merge(ctx context.Context, t *topic, parts []part, req listRequest, ask func(from *timestamppb.Timestamp, token string) *peerv1.ListRequest) (page []item, next string, err error) {
	size, badSize := api.PageSize(req.GetPageSize())
	start, badToken := parseToken(req.GetPageToken(), len(t.Groups))
	if err := cmp.Or(badSize, badToken); err != nil {
		return nil, "", err
	}
	if err := api.ReserveReply(ctx); err != nil {
		return nil, "", err
	}
	for _, p := range parts {
		from, token := req.GetFrom(), ""
		switch due := time.UnixMilli(start.Due); {
		case p.index == start.partition:
			token = start.PageToken
		case start.Due == 0 || from != nil && from.AsTime().After(due):
		case p.index < start.partition:
			from = timestamppb.New(due.Add(time.Millisecond))
		default:
			from = timestamppb.New(due)
		}
		response, err := call(ctx, p, relay.Group.List, ask(from, token))
		if err != nil {
			return nil, "", err
		}
		for _, each := range response.Items {
			page = append(page, item{each, p.index})
		}
		slices.SortStableFunc(page, func(a, b item) int { return cmp.Compare(a.Due, b.Due) })
		page = cutPage(page, size)
	}
	if last := len(page) - 1; last >= 0 && page[last].endsPage() {
		return page[:last], page[last].token(), nil
	}
	return page, "", nil
}

// cutPage ends a list that is too long with an item that only says where the next page starts.
func cutPage(page []item, most int) []item {
	bytes := 0
	for i, each := range page {
		if bytes += api.ListedBytes(each.ListResponse_Item); each.endsPage() || i == most || i > 0 && bytes > api.MaxResponseBytes {
			page[i].ListResponse_Item = &peerv1.ListResponse_Item{Due: each.Due, PageToken: each.PageToken}
			return slices.Delete(page, i+1, len(page))
		}
	}
	return page
}

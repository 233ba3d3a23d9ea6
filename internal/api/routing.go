package api

import (
	"cmp"
	"context"
	"time"

	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// What package router needs, to check a call as a whole before it splits it.

type routingKey struct{}

// WithRouting marks a call as one that was routed to a group.
func WithRouting(ctx context.Context, routing *peerv1.Routing) context.Context {
	return context.WithValue(ctx, routingKey{}, routing)
}

// RoutingOf is nil for a call that was not.
func RoutingOf(ctx context.Context) *peerv1.Routing {
	routing, _ := ctx.Value(routingKey{}).(*peerv1.Routing)
	return routing
}

// ReserveReply waits for room for the largest reply.
func ReserveReply(ctx context.Context) error {
	return budget.FromContext(ctx).Wait(ctx, MaxResponseBytes)
}

// PageSize reads that of a request.
func PageSize(given int32) (int, error) { return howMany("pageSize", given) }

// CheckSchedule gives any invalid_argument that a request would get in a topic of these settings.
func CheckSchedule(req *morrowv1.ScheduleRequest, topic string, settings *logv1.TopicSettings, now time.Time) error {
	b, err := pack(req, topic, func() bool { return settings.CallerIds }, now)
	if err = cmp.Or(err, field{}.checkLength("requestId", req.RequestId, maxLabelBytes)); err != nil {
		return err
	}
	b.startCrons(state.Instant(now.UnixNano()), settings.DelayLevels)
	return state.CheckSchedule(topic, settings, b.op, state.Instant(now.UnixNano()))
}

// CheckPoll returns the name of the subscription, and how long the poll may wait.
func CheckPoll(req *morrowv1.PollRequest) (subscription string, wait time.Duration, err error) {
	poll, err := checkPoll(req)
	return poll.Subscription, poll.Wait, err
}

// GroupsOfReceipts checks those of the field that is named list.
func GroupsOfReceipts(list string, receipts []string) ([]uint32, error) {
	if _, err := parseReceipts(list, receipts, issuer{}); err != nil {
		return nil, err
	}
	groups := make([]uint32, len(receipts))
	for i, receipt := range receipts {
		_, groups[i], _ = splitReceipt(receipt)
	}
	return groups, nil
}

// CheckCancel returns the group of each id, if the request has ids.
func CheckCancel(req *morrowv1.CancelRequest) (groups []uint32, err error) {
	search, err := searchForMany(req.Ids, req.Keys)
	for _, id := range search.IDs {
		groups = append(groups, state.GroupOf(id))
	}
	return groups, err
}

// ListedBytes is at least what an item adds to a page in JSON.
func ListedBytes(item *peerv1.ListResponse_Item) int {
	payload := len(cmp.Or(item.Message, item.Entry.GetMessage()).GetPayload())
	return messageFrame + payload*4/3 + (item.SizeVT()-payload)*6
}

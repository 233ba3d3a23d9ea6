package client

import (
	"context"
	"iter"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// HistoryEntry is one thing that became of a message.
type HistoryEntry struct {
	// Message is as it was before any retry, except that Attempt is the one that ended so.
	Message
	// Outcome is Acked, DeadLettered, Cancelled, Replaced or Expired.
	Outcome    Outcome
	FinishedAt time.Time
	// Subscription, Consumer and Attempt are set for Acked and DeadLettered only.
	Subscription, Consumer string
}

// HistoryOptions may be nil.
type HistoryOptions struct {
	// One of ID, Key and Tag, if set, limits the list to the messages that have it.
	ID, Key, Tag string
	// Subscription, if set, limits it to what that one acked or dead-lettered.
	Subscription string
	// From and To, if set, limit it to what was first due at or after From, and before To.
	From, To time.Time
}

// History lists what became of the messages of a topic that has a retention, in the
// order in which they were first due, a page at a time. An error ends the list.
func (c *Client) History(ctx context.Context, topic string, options *HistoryOptions) iter.Seq2[*HistoryEntry, error] {
	o := orZero(options)
	return paged(func(token string) ([]*HistoryEntry, string, error) {
		page, err := c.queue.History(ctx, &morrowv1.HistoryRequest{
			Topic: topic, Id: o.ID, Key: o.Key, Tag: o.Tag, Subscription: o.Subscription,
			From: optionalTime(o.From), To: optionalTime(o.To), PageSize: pageSize, PageToken: token,
		})
		entries := make([]*HistoryEntry, len(page.GetEntries()))
		for i, e := range page.GetEntries() {
			entries[i] = &HistoryEntry{
				Message: messageOf(e.Message), Outcome: outcomeOf(e.Outcome, Acked, DeadLettered, Cancelled, Replaced, Expired),
				FinishedAt: timeOf(e.FinishedAt), Subscription: e.Subscription, Consumer: e.Consumer,
			}
			entries[i].Attempt = int(e.Attempt)
		}
		return entries, page.GetNextPageToken(), err
	})
}

// ReplayOptions says what to replay. Set either IDs, or one or both of From and To.
type ReplayOptions struct {
	// Subscription is `default` if empty. It must exist, and may be newer than the messages.
	Subscription string
	// IDs are at most 10,000.
	IDs []string
	// From and To are as in HistoryOptions.
	From, To time.Time
	// DryRun only counts the messages.
	DryRun bool
	// RequestID is as in ScheduleOptions: a repeat finishes a replay that failed midway.
	RequestID string
}

// Replay gives retained messages again to one subscription, as attempt 1 and with their
// first ids and due times, and returns how many. It takes those that some subscription has
// acked or dead-lettered. What was cancelled never comes back, and no series restarts.
func (c *Client) Replay(ctx context.Context, topic string, options *ReplayOptions) (messages int64, err error) {
	o := orZero(options)
	response, err := c.admin.Replay(ctx, &morrowv1.ReplayRequest{
		Topic: topic, Subscription: o.Subscription, Ids: o.IDs, From: optionalTime(o.From), To: optionalTime(o.To),
		DryRun: o.DryRun, RequestId: o.RequestID,
	})
	return response.GetMessages(), err
}

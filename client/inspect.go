package client

import (
	"context"
	"iter"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// HeldMessage is a message and where it stands.
type HeldMessage struct {
	Message
	// Waiting means that it has yet to go out, and so can be rescheduled.
	Waiting bool
}

// Get returns a held message, or [ErrMessageNotFound]. By key it is the one scheduled last.
func (c *Client) Get(ctx context.Context, topic string, ref Ref) (*HeldMessage, error) {
	response, err := c.queue.Get(ctx, &morrowv1.GetRequest{Topic: topic, Id: ref.id, Key: ref.key})
	if err != nil {
		return nil, err
	}
	message := messagesOf([]*morrowv1.Message{response.Message}, source{})[0]
	return &HeldMessage{Message: *message, Waiting: response.Waiting}, nil
}

// PeekOptions may be nil.
type PeekOptions struct {
	// Subscription, if set, limits the list to its backlog.
	Subscription string
	// From and To, if set, limit it to what is due at or after From, and before To.
	From, To time.Time
}

// Peek lists held messages in due order, a page at a time, and takes no lease. An error ends the list.
func (c *Client) Peek(ctx context.Context, topic string, options *PeekOptions) iter.Seq2[*Message, error] {
	o := orZero(options)
	return func(yield func(*Message, error) bool) {
		request := &morrowv1.PeekRequest{Topic: topic, Subscription: o.Subscription, From: optionalTime(o.From), To: optionalTime(o.To), PageSize: 1000}
		for {
			page, err := c.queue.Peek(ctx, request)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, m := range messagesOf(page.Messages, source{}) {
				if !yield(m, nil) {
					return
				}
			}
			if request.PageToken = page.NextPageToken; request.PageToken == "" {
				return
			}
		}
	}
}

// EntryRange is a run of a ledger's entries. Both bounds are inclusive.
type EntryRange struct{ First, Last uint32 }

// Contains tells the reader of a log which entries within a range a tracker topic
// holds, and so which to skip. They are in ascending order.
func (c *Client) Contains(ctx context.Context, topic string, ledger int64, within EntryRange) ([]EntryRange, error) {
	response, err := c.queue.Contains(ctx, &morrowv1.ContainsRequest{Topic: topic, Ledger: ledger, FirstEntry: within.First, LastEntry: within.Last})
	if err != nil {
		return nil, err
	}
	ranges := make([]EntryRange, len(response.Ranges))
	for i, r := range response.Ranges {
		ranges[i] = EntryRange{r.First, r.Last}
	}
	return ranges, nil
}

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
	return &HeldMessage{Message: messageOf(response.Message), Waiting: response.Waiting}, nil
}

// PeekOptions may be nil.
type PeekOptions struct {
	// Subscription, if set, limits the list to its backlog.
	Subscription string
	// Tag, if set, limits it to the messages that have that tag.
	Tag string
	// From and To, if set, limit it to what is due at or after From, and before To.
	From, To time.Time
}

// Peek lists held messages in due order, a page at a time, and takes no lease. An error ends the list.
func (c *Client) Peek(ctx context.Context, topic string, options *PeekOptions) iter.Seq2[*Message, error] {
	o := orZero(options)
	return paged(func(token string) ([]*Message, string, error) {
		page, err := c.queue.Peek(ctx, &morrowv1.PeekRequest{
			Topic: topic, Subscription: o.Subscription, Tag: o.Tag,
			From: optionalTime(o.From), To: optionalTime(o.To), PageSize: pageSize, PageToken: token,
		})
		return messagesOf(page.GetMessages(), source{}), page.GetNextPageToken(), err
	})
}

const pageSize = 1000

// paged lists the items of one page after another, until the last page or an error.
func paged[T any](fetch func(token string) (items []*T, next string, err error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for token := ""; ; {
			items, next, err := fetch(token)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if token = next; token == "" {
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

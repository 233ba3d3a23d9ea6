package workload

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// wholeRun is a retention that outlasts any run, and any step of a clock.
const wholeRun = 30 * 24 * time.Hour

// lately is a time from which a history stays short however long the run is.
func (c *client) lately() int64 {
	return time.Now().Add(-c.upTo(6 * time.Second)).Truncate(time.Millisecond).UnixNano()
}

// bound is nil for an open end.
func bound(t int64) *timestamppb.Timestamp {
	if t == 0 {
		return nil
	}
	return timestamppb.New(time.Unix(0, t))
}

// replay is given the id of the one message that a selection names, if it does.
func (c *client) replay(ctx context.Context, topic, subscription string, of history.Selection, id string) {
	call := &history.Call{Kind: history.Replay, Topic: topic, Subscription: subscription, Select: of}
	request := &morrowv1.ReplayRequest{Topic: topic, Subscription: subscription, From: bound(of.From), To: bound(of.To), RequestId: c.newName()}
	if id != "" {
		request.Ids = []string{id}
	}
	c.record(ctx, call, true, func(ctx context.Context, api testcluster.Client) error {
		response, err := api.Replay(ctx, request)
		call.Moved = int(response.GetMessages())
		return err
	})
}

// readHistory takes an id as replay does. Its pages are small, so that some end among a message's entries.
func (c *client) readHistory(ctx context.Context, topic string, of history.Selection, id string) {
	call := &history.Call{Kind: history.ReadHistory, Topic: topic, Select: of}
	c.record(ctx, call, false, func(ctx context.Context, api testcluster.Client) (err error) {
		call.Messages, err = c.entries(ctx, api, &morrowv1.HistoryRequest{
			Topic: topic, Id: id, Key: of.Key, Tag: of.Tag, From: bound(of.From), To: bound(of.To), PageSize: int32(3 + c.rand.IntN(20)),
		})
		return err
	})
}

// readEndings records the whole history of each topic that keeps one, once the clients have stopped.
func (w *Workload) readEndings(ctx context.Context) error {
	for _, t := range w.topics() {
		if t.Retention == 0 {
			continue
		}
		call := history.Call{Kind: history.ReadHistory, Topic: t.Name, All: true, Outcome: history.Done, Began: time.Now().UnixNano()}
		if err := w.onLeader(ctx, func(ctx context.Context, api testcluster.Client) (err error) {
			call.Messages, err = w.entries(ctx, api, &morrowv1.HistoryRequest{Topic: t.Name, PageSize: 500})
			return err
		}); err != nil {
			return err
		}
		call.Ended = time.Now().UnixNano()
		w.mu.Lock()
		w.history.Calls = append(w.history.Calls, call)
		w.mu.Unlock()
	}
	return nil
}

// entries reads all pages, or returns none.
func (w *Workload) entries(ctx context.Context, api testcluster.Client, request *morrowv1.HistoryRequest) (all []history.Message, err error) {
	for {
		page, err := api.History(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, e := range page.Entries {
			seen := w.identify(request.Topic, e.Message)
			seen.Result, seen.Attempt = resultOf(e.Outcome), int(e.Attempt)
			seen.Entry = history.Entry{Subscription: e.Subscription, Consumer: e.Consumer, Finished: nanos(e.FinishedAt)}
			all = append(all, seen)
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return all, nil
		}
	}
}

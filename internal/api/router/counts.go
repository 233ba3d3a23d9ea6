package router

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// maxPushErrors is how many a PushStatus has.
const maxPushErrors = 20

// GetTopic implements AdminService.
func (r *Router) GetTopic(ctx context.Context, req *morrowv1.GetTopicRequest) (*morrowv1.GetTopicResponse, error) {
	return route(ctx, r, req, relay.Group.GetTopic, r.getTopic)
}

func (r *Router) getTopic(ctx context.Context, req *morrowv1.GetTopicRequest) (*morrowv1.GetTopicResponse, error) {
	if req.ConfigOnly {
		_ = r.refresh(ctx) // without the catalogue's leader, no setting changes
	}
	return withTopic(ctx, r, req, nil, func(t *topic) (*morrowv1.GetTopicResponse, error) {
		if err := api.ReserveReply(ctx); err != nil {
			return nil, err
		}
		if req.ConfigOnly {
			return r.describeConfig(t.name)
		}
		responses, err := readAll(ctx, t, relay.Group.GetTopic, req)
		if err != nil {
			return nil, err
		}
		merged := responses[0]
		for i, response := range responses[1:] {
			addPartition(merged, response, i+1)
		}
		r.config.Cluster.ViewCatalogue(func(st *state.State) {
			merged.IsDeadLetterTopic = api.IsDeadLetterTopic(st, t.name)
			if defined := st.Topic(t.name); defined != nil && t.partitions() > 1 {
				showWholeLimits(merged, defined)
			}
		})
		return merged, nil
	})
}

func (r *Router) describeConfig(name string) (response *morrowv1.GetTopicResponse, err error) {
	err = errRedefined
	r.config.Cluster.ViewCatalogue(func(st *state.State) {
		if t := st.Topic(name); t != nil {
			response, err = api.DescribeConfig(t), nil
		}
	})
	return response, err
}

func addPartition(to, p *morrowv1.GetTopicResponse, index int) {
	p.Partitions[0].Index = int32(index)
	for _, b := range p.Buckets {
		b.Id += fmt.Sprint(".", p.Partitions[0].Group) // each group numbers its own
	}
	to.Partitions, to.Buckets = append(to.Partitions, p.Partitions...), append(to.Buckets, p.Buckets...)
	to.Waiting, to.Held, to.Expired, to.Retained = to.Waiting+p.Waiting, to.Held+p.Held, to.Expired+p.Expired, to.Retained+p.Retained
	to.MutableMessages, to.LoadedMessages = to.MutableMessages+p.MutableMessages, to.LoadedMessages+p.LoadedMessages
	to.ColdBytes += p.ColdBytes
	for _, part := range p.Subscriptions {
		sub := subscriptionNamed(to, part.Name)
		if sub == nil {
			continue // it is coming or going
		}
		sub.Backlog, sub.Leased, sub.DeadLetters = sub.Backlog+part.Backlog, sub.Leased+part.Leased, sub.DeadLetters+part.DeadLetters
		sub.OwnDeadLetters = api.SumIfKnown(sub.OwnDeadLetters, part.OwnDeadLetters)
		if sub.OldestDueAt = earlier(sub.OldestDueAt, part.OldestDueAt); sub.PushStatus != nil && part.PushStatus != nil {
			addPushStatus(sub.PushStatus, part.PushStatus)
		}
	}
}

func addPushStatus(to, part *morrowv1.PushStatus) {
	if to.OpenRequests += part.OpenRequests; part.LastSuccessAt.AsTime().After(to.LastSuccessAt.AsTime()) {
		to.LastSuccessAt = part.LastSuccessAt
	}
	all := slices.Concat(to.Errors, part.Errors)
	slices.SortStableFunc(all, func(a, b *morrowv1.PushError) int { return b.At.AsTime().Compare(a.At.AsTime()) })
	to.Errors = nil
	for _, e := range all {
		if i := slices.IndexFunc(to.Errors, func(o *morrowv1.PushError) bool { return o.Host == e.Host && o.Reason == e.Reason }); i >= 0 {
			to.Errors[i].Count += e.Count
		} else if len(to.Errors) < maxPushErrors {
			to.Errors = append(to.Errors, e)
		}
	}
}

// showWholeLimits replaces those of which each partition has a share.
func showWholeLimits(described *morrowv1.GetTopicResponse, defined *state.Topic) {
	for _, sub := range described.Subscriptions {
		whole := defined.Subscription(sub.Name)
		if whole == nil {
			continue
		}
		config := settings.SubscriptionConfig(whole.Settings, defined.MaxAttempts(whole))
		if sub.Config.MaxRate, sub.Config.MaxLeased = config.MaxRate, config.MaxLeased; sub.Config.Push != nil && config.Push != nil {
			sub.Config.Push.MaxConcurrency = config.Push.MaxConcurrency
		}
	}
}

func subscriptionNamed(t *morrowv1.GetTopicResponse, name string) *morrowv1.Subscription {
	if i, ok := slices.BinarySearchFunc(t.Subscriptions, name, func(sub *morrowv1.Subscription, name string) int { return strings.Compare(sub.Name, name) }); ok {
		return t.Subscriptions[i]
	}
	return nil
}

// GetForecast implements AdminService.
func (r *Router) GetForecast(ctx context.Context, req *morrowv1.GetForecastRequest) (*morrowv1.GetForecastResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.GetForecast, func(ctx context.Context, t *topic, req *morrowv1.GetForecastRequest) (*morrowv1.GetForecastResponse, error) {
		own := shallow(req)
		own.From = cmp.Or(req.From, timestamppb.New(r.config.Now().Truncate(time.Millisecond)))
		responses, err := readAll(ctx, t, relay.Group.GetForecast, own)
		if err != nil {
			return nil, err
		}
		merged := responses[0]
		for _, response := range responses[1:] {
			merged.Earlier, merged.Later = merged.Earlier+response.Earlier, merged.Later+response.Later
			for i, messages := range response.Messages {
				merged.Messages[i] += messages
			}
		}
		return merged, nil
	})
}

// ListTopics implements AdminService.
func (r *Router) ListTopics(ctx context.Context, req *morrowv1.ListTopicsRequest) (*morrowv1.ListTopicsResponse, error) {
	return route(ctx, r, req, relay.Group.ListTopics, r.listTopics)
}

// listTopics takes the names from the catalogue. A group's own page from the same token has all of them that it holds.
func (r *Router) listTopics(ctx context.Context, req *morrowv1.ListTopicsRequest) (*morrowv1.ListTopicsResponse, error) {
	query, err := api.ParseTopicQuery(req)
	if err == nil {
		err = api.ReserveReply(ctx)
	}
	if err != nil {
		return nil, err
	}
	_ = r.refresh(ctx) // without the catalogue's leader, no topic comes or goes
	page := query.Page(auth.FromContext(ctx), func(look func(*state.State)) { r.config.Cluster.ViewCatalogue(look) })
	byGroup := map[uint32]map[string]*morrowv1.TopicSummary{}
	r.config.Cluster.ViewCatalogue(func(st *state.State) {
		page.Topics = slices.DeleteFunc(page.Topics, func(summary *morrowv1.TopicSummary) bool { return st.Topic(summary.Topic) == nil })
		for _, summary := range page.Topics {
			t := st.Topic(summary.Topic)
			summary.Subscriptions, summary.OwnDeadLetters = int32(len(t.Subscriptions)), new(int64)
			for _, group := range t.Groups {
				if byGroup[group] == nil {
					byGroup[group] = map[string]*morrowv1.TopicSummary{}
				}
				byGroup[group][t.Name] = summary
			}
		}
	})
	var parts []part
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		parts = append(parts, r.group(group))
	}
	ctx = budget.NewContext(ctx, nil)
	responses, errs := each(parts, func(p part) (*morrowv1.ListTopicsResponse, error) { return call(ctx, p, relay.Group.ListTopics, req) })
	for i, p := range parts {
		if errs[i] != nil && connect.CodeOf(errs[i]) != connect.CodeUnavailable {
			return nil, errs[i]
		}
		for _, summary := range byGroup[p.group] {
			if errs[i] != nil {
				summary.SilentGroups = append(summary.SilentGroups, int32(p.group))
			}
		}
		for _, part := range responses[i].GetTopics() {
			if to := byGroup[p.group][part.Topic]; to != nil {
				to.Waiting, to.Held, to.Leased, to.Overdue = to.Waiting+part.Waiting, to.Held+part.Held, to.Leased+part.Leased, to.Overdue+part.Overdue
				to.OwnDeadLetters = api.SumIfKnown(to.OwnDeadLetters, part.OwnDeadLetters)
				to.DeadLetters, to.Buckets, to.OldestDueAt = to.DeadLetters+part.DeadLetters, to.Buckets+part.Buckets, earlier(to.OldestDueAt, part.OldestDueAt)
			}
		}
	}
	return page, nil
}

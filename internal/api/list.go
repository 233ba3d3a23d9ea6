package api

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const maxForecastSteps = 1000

// ListTopics implements AdminService.
func (s *Service) ListTopics(ctx context.Context, req *morrowv1.ListTopicsRequest) (*morrowv1.ListTopicsResponse, error) {
	query, err := ParseTopicQuery(req)
	if err != nil {
		return nil, err
	}
	c, err := s.leadLatest(ctx)
	if err == nil {
		err = c.reserveReply()
	}
	if err != nil {
		return nil, err
	}
	page := query.Page(auth.FromContext(ctx), s.config.Store.View)
	response := &morrowv1.ListTopicsResponse{NextPageToken: page.NextPageToken}
	letters := c.reader.CountLetters()
	for _, named := range page.Topics {
		c.topic = named.Topic
		if summary, err := c.summarize(letters); err == nil {
			summary.IsDeadLetterTopic = named.IsDeadLetterTopic
			response.Topics = append(response.Topics, summary)
		} else if !isMissing(err) {
			return nil, err
		}
	}
	return response, nil
}

// TopicQuery is a ListTopics that has been checked.
type TopicQuery struct {
	pageSize               int
	prefix, feeding, after string
}

// ParseTopicQuery checks a request.
func ParseTopicQuery(req *morrowv1.ListTopicsRequest) (q TopicQuery, err error) {
	if q.pageSize, err = howMany("pageSize", req.PageSize); err != nil {
		return q, err
	}
	after, ok := tokenContent(nil, listTokenKind, req.PageToken)
	if req.PageToken != "" && !ok {
		return q, badPageToken(req.PageToken)
	}
	if given := req.DeadLetterTopic; given != "" {
		if q.feeding, err = names.Topic(given); err != nil {
			return q, badName("deadLetterTopic", given, err)
		}
	}
	q.prefix, q.after = strings.TrimPrefix(req.Prefix, names.Scheme), string(after)
	return q, nil
}

// Page lists a state's topics without their counts.
func (q TopicQuery) Page(grant auth.Grant, view func(func(*state.State))) *morrowv1.ListTopicsResponse {
	var found []string
	deadLetterTopics, short := map[string]bool{}, names.DefaultNamespace+"/"+q.prefix
	view(func(st *state.State) {
		for t := range st.Topics() {
			feeds := q.feeding == ""
			for _, sub := range t.Subscriptions {
				deadLetterTopics[sub.Settings.DeadLetterTopic] = true
				feeds = feeds || sub.Settings.DeadLetterTopic == q.feeding
			}
			if feeds && t.Name > q.after && (strings.HasPrefix(t.Name, q.prefix) || strings.HasPrefix(t.Name, short)) {
				found = append(found, t.Name)
			}
		}
	})
	found = slices.DeleteFunc(found, func(name string) bool { return !grant.Sees(name) })
	slices.Sort(found)
	page, size := &morrowv1.ListTopicsResponse{}, 0
	for i, name := range found {
		if size += len(name) + messageFrame; i == q.pageSize || size > MaxResponseBytes {
			page.NextPageToken = string(appendToken(nil, listTokenKind, []byte(found[i-1])))
			break
		}
		page.Topics = append(page.Topics, &morrowv1.TopicSummary{Topic: name, IsDeadLetterTopic: deadLetterTopics[name]})
	}
	return page
}

func (c call) summarize(letters *backlog.LetterCount) (summary *morrowv1.TopicSummary, err error) {
	now := c.config.Now().UnixMilli()
	var leases []*state.LeaseSnapshot
	letterTopics := map[string]string{} // by subscription
	err = c.view(func(s *state.State, t *state.Topic) error {
		summary = &morrowv1.TopicSummary{
			Topic: t.Name, Waiting: t.Waiting(), Held: t.Held, Subscriptions: int32(len(t.Subscriptions)), Buckets: int32(len(t.Buckets)),
			OwnDeadLetters: new(int64),
		}
		counted := map[string]bool{}
		for _, sub := range t.Subscriptions {
			leases, letterTopics[sub.Name] = append(leases, sub.SnapshotLeases()), sub.Settings.DeadLetterTopic
			if deadLetters := sub.Settings.DeadLetterTopic; !counted[deadLetters] {
				counted[deadLetters] = true
				summary.DeadLetters += c.deadLetters(s, sub)
			}
		}
		return nil
	})
	for _, table := range leases {
		summary.Leased += table.Lasting(now)
	}
	for name, letterTopic := range letterTopics {
		summary.OwnDeadLetters = SumIfKnown(summary.OwnDeadLetters, letters.Of(c.ctx, letterTopic, c.topic, name))
	}
	if err != nil || summary.Held == 0 {
		return summary, err
	}
	summary.OldestDueAt, err = c.oldestDue(backlog.Set{Topic: c.topic})
	if summary.OldestDueAt == nil || ceilMillis(summary.OldestDueAt) > now {
		return summary, err
	}
	counts, err := c.reader.Forecast(c.ctx, c.topic, backlog.Steps{From: now + 1, Length: 1}, now)
	if err != nil {
		return nil, err
	}
	summary.Overdue = max(counts[0], 1)
	return summary, nil
}

// SumIfKnown adds counts of which nil is not known.
func SumIfKnown(a, b *int64) *int64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a + *b)
}

// GetForecast implements AdminService.
func (s *Service) GetForecast(ctx context.Context, req *morrowv1.GetForecastRequest) (*morrowv1.GetForecastResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	now, steps := s.config.Now().UnixMilli(), backlog.Steps{Count: int(req.Steps)}
	if steps.From, err = bound("from", req.From, now); err != nil {
		return nil, err
	}
	if req.Step == nil {
		return nil, refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, "step", "is required")
	}
	if steps.Length, err = settings.Millis("step", req.Step, time.Second, settings.MaxAhead); err != nil {
		return nil, err
	}
	if req.Steps < 1 || req.Steps > maxForecastSteps {
		return nil, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "steps", "is %d, and must be from 1 to %d", req.Steps, maxForecastSteps)
	}
	if err := c.term.Barrier(ctx); err != nil {
		return nil, err
	}
	counts, err := s.reader.Forecast(ctx, c.topic, steps, now)
	if err != nil {
		return nil, err
	}
	last := len(counts) - 1
	return &morrowv1.GetForecastResponse{From: timestamp(steps.From), Earlier: counts[0], Messages: counts[1:last], Later: counts[last]}, nil
}

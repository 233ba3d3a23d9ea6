package api

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/morrow/morrow/actors/series"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/repeat"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const deduplicateFor = 5 * time.Minute

// batch is a Schedule's command, and what it still needs of the leader.
type batch struct {
	op     *logv1.Schedule
	search backlog.Search
	crons  map[int]*repeat.Rule // by message
	rules  series.Rules
	needs  string // the first field that needs format 2
}

func (c call) packSchedule(req *morrowv1.ScheduleRequest) (*batch, error) {
	tracker := func() (is bool) {
		_ = c.view(func(_ *state.State, t *state.Topic) error {
			is = t.Settings.CallerIds
			return nil
		})
		return is
	}
	b, err := pack(req, c.topic, tracker, c.config.Now())
	if err != nil {
		return nil, err
	}
	return b, c.needsV2(b.needs != "", b.needs)
}

func pack(req *morrowv1.ScheduleRequest, topic string, tracker func() bool, now time.Time) (*batch, error) {
	n := len(req.Messages)
	if n == 0 {
		return nil, refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, "messages", "must have at least one message")
	}
	if _, known := morrowv1.OnConflict_name[int32(req.OnConflict)]; !known {
		return nil, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "onConflict",
			"is %d, and must be ON_CONFLICT_KEEP, ON_CONFLICT_REPLACE or ON_CONFLICT_SUPERSEDE", req.OnConflict)
	}
	if err := cmp.Or(checkItems("messages", n), checkAllOrNoIDs(topic, tracker, req.Messages)); err != nil {
		return nil, err
	}
	size := 0
	for _, m := range req.Messages {
		size += len(m.Payload) + len(m.Key) + len(m.OrderingKey) + 5
	}
	supersede := req.OnConflict == morrowv1.OnConflict_ON_CONFLICT_SUPERSEDE
	b := &batch{search: backlog.Search{KeysMeanWaiting: !supersede}, op: &logv1.Schedule{
		Bodies: make([]byte, 0, size), BodySizes: make([]uint32, n), WhenKinds: make([]logv1.WhenKind, n), Whens: make([]int64, n),
		Replace: supersede || req.OnConflict == morrowv1.OnConflict_ON_CONFLICT_REPLACE, Supersede: supersede,
	}}
	if supersede {
		b.needs = "onConflict"
	}
	for i, m := range req.Messages {
		if err := b.add(i, m, now); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func (b *batch) add(i int, m *morrowv1.NewMessage, now time.Time) error {
	f, op := field{"messages", i}, b.op
	content := record.Content{Key: m.Key, OrderingKey: m.OrderingKey, Properties: m.Properties, Payload: m.Payload}
	err := f.checkMessage(m)
	if err == nil {
		op.WhenKinds[i], op.Whens[i], err = f.when(m.DeliverAt, m.Delay, m.DelayLevel, now)
	}
	if err == nil && m.Id != "" {
		var id record.ID
		id, err = f.parseID("id", m.Id)
		op.Ids, b.search.IDs = append(op.Ids, state.LogID(id)), append(b.search.IDs, id)
	}
	if err == nil && (len(m.Tags) > 0 || m.Repeat != nil || m.Resume != nil) {
		content.Extras, err = b.extras(f, m, now)
	}
	if err != nil {
		return err
	}
	if m.DeduplicationId != "" {
		if op.DeduplicationIds == nil {
			op.DeduplicationIds, op.DeduplicateFor = make([]string, len(op.Whens)), deduplicateFor.Milliseconds()
			b.needs = cmp.Or(b.needs, f.name("deduplicationId"))
		}
		op.DeduplicationIds[i] = strings.Clone(m.DeduplicationId) // the command may outlive the request's bytes
	}
	start := len(op.Bodies)
	op.Bodies = content.Append(op.Bodies)
	op.BodySizes[i] = uint32(len(op.Bodies) - start)
	if m.Key != "" {
		if b.search.Keys == nil {
			b.search.Keys = make([][]byte, len(op.Whens))
		}
		b.search.Keys[i] = record.Body(op.Bodies[start:]).Key()
	}
	return nil
}

func (b *batch) extras(f field, m *morrowv1.NewMessage, now time.Time) (extras *logv1.Extras, err error) {
	if len(m.Tags) > settings.MaxTags {
		return nil, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, f.name("tags"), "has %d tags, and the limit is %d", len(m.Tags), settings.MaxTags)
	}
	extras = &logv1.Extras{}
	for _, tag := range m.Tags {
		if err := f.checkTag("tags", tag); err != nil {
			return nil, err
		}
		if !slices.Contains(extras.Tags, tag) {
			extras.Tags = append(extras.Tags, tag)
		}
	}
	member := "tags"
	switch {
	case m.Repeat != nil:
		var rule *repeat.Rule
		if extras.Series, rule, err = f.parseSeries(m, &b.rules, now); err != nil {
			return nil, err
		}
		if member = "repeat"; m.Repeat.Cron != "" && m.Resume == nil {
			if b.crons == nil {
				b.crons = map[int]*repeat.Rule{}
			}
			b.crons[f.index] = rule
		}
	case m.Resume != nil:
		return nil, refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, f.name("repeat"), "is required with resume")
	}
	if b.needs == "" {
		b.needs = f.name(member)
	}
	return extras, nil
}

// startCrons moves each new cron series to its first match. That depends on the clock,
// and so comes after the request's content is hashed.
func (c call) startCrons(b *batch) {
	if len(b.crons) == 0 {
		return
	}
	levels := settings.DefaultTopic().DelayLevels
	_ = c.view(func(_ *state.State, t *state.Topic) error {
		levels = t.Settings.DelayLevels
		return nil
	})
	b.startCrons(state.Instant(c.config.Now().UnixNano()), levels)
}

func (b *batch) startCrons(now state.Instant, levels []int64) {
	for i, rule := range b.crons {
		// A rule that compiles fires within decades, and no due time is near the year 9999.
		first, _ := rule.First(now.Due(b.op.WhenKinds[i], b.op.Whens[i], levels))
		b.op.WhenKinds[i], b.op.Whens[i] = logv1.WhenKind_WHEN_KIND_AT, first
	}
}

func (f field) checkMessage(m *morrowv1.NewMessage) error {
	size := 0
	for name, value := range m.Properties {
		size += len(name) + len(value)
	}
	if size > settings.MaxPropertyBytes {
		return refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, f.name("properties"), "have %d bytes, and the limit is %d", size, settings.MaxPropertyBytes)
	}
	return cmp.Or(
		f.checkLength("key", m.Key, settings.MaxKeyBytes), f.checkLength("orderingKey", m.OrderingKey, settings.MaxKeyBytes),
		f.checkLength("deduplicationId", m.DeduplicationId, settings.MaxKeyBytes),
	)
}

// checkAllOrNoIDs refuses a mixed batch, which is wrong on any topic, at the message that is wrong on this one.
func checkAllOrNoIDs(topic string, tracker func() bool, messages []*morrowv1.NewMessage) error {
	with := slices.IndexFunc(messages, func(m *morrowv1.NewMessage) bool { return m.Id != "" })
	without := slices.IndexFunc(messages, func(m *morrowv1.NewMessage) bool { return m.Id == "" })
	if with < 0 || without < 0 {
		return nil
	}
	if tracker() {
		return state.MissingID(topic, without)
	}
	return state.UnwantedID(topic, with, messages[with].Id)
}

package api

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/morrow/morrow/actors/series"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/repeat"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const defaultPreview, maxPreview = 10, 1000

// PreviewRepeat implements QueueService.
func (s *Service) PreviewRepeat(_ context.Context, req *morrowv1.PreviewRepeatRequest) (*morrowv1.PreviewRepeatResponse, error) {
	return PreviewRepeat(req, s.config.Now())
}

// PreviewRepeat needs no group.
func PreviewRepeat(req *morrowv1.PreviewRepeatRequest, now time.Time) (*morrowv1.PreviewRepeatResponse, error) {
	if req.Repeat == nil {
		return nil, refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, "repeat", "is required")
	}
	if req.Count < 0 || req.Count > maxPreview {
		return nil, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "count", "is %d, and must be from 1 to %d", req.Count, maxPreview)
	}
	place, rule, err := field{}.parseRepeat(req.Repeat, &series.Rules{})
	if err == nil {
		err = field{}.parseResume(req.Resume, place, now)
	}
	if err != nil {
		return nil, err
	}
	due := now.UnixMilli()
	if req.From != nil {
		if due, err = (field{}).dueTime("from", req.From, now); err != nil {
			return nil, err
		}
	}
	ok, notBefore := true, now.UnixMilli()
	if req.Resume == nil {
		due, ok = rule.First(due)
		ok, notBefore = ok && (place.Until == 0 || due <= place.Until), 0
	}

	response := &morrowv1.PreviewRepeatResponse{}
	place.First, _ = state.Place(place, due)
	for ; ok && len(response.Times) < int(cmp.Or(req.Count, defaultPreview)); place.Occurrence++ {
		response.Times = append(response.Times, timestamp(due))
		due, ok = series.Next(rule, place, due, max(due, notBefore))
		place.Planned = 0
	}
	return response, nil
}

// parseRepeat returns a series at its first occurrence.
func (f field) parseRepeat(given *morrowv1.Repeat, rules *series.Rules) (s *logv1.Series, rule *repeat.Rule, err error) {
	refuse := func(member, format string, args ...any) error {
		return refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, f.name("repeat."+member), format, args...)
	}
	s = &logv1.Series{Cron: given.Cron, Months: given.Months, TimeZone: given.TimeZone, Count: given.Count, Missed: int32(given.Missed), Occurrence: 1}
	if every := given.Every; every != nil {
		if s.Every, err = settings.Millis(f.name("repeat.every"), every, time.Second, settings.MaxAhead); err != nil {
			return nil, nil, err
		}
		if every.Nanos%1e6 != 0 {
			return nil, nil, refuse("every", "is %v, and must be whole milliseconds, or the series would drift", every.AsDuration())
		}
	}
	if given.Until != nil {
		if s.Until, err = bound(f.name("repeat.until"), given.Until, 0); err != nil {
			return nil, nil, err
		}
		s.Until = max(s.Until, 1)
	}
	if given.Count < 0 {
		return nil, nil, refuse("count", "is %d, and must be at least 1", given.Count)
	}
	if _, known := morrowv1.Missed_name[s.Missed]; !known {
		return nil, nil, refuse("missed", "is %d, and must be MISSED_SKIP or MISSED_ALL", s.Missed)
	}

	rule, err = rules.Of(s)
	switch bad, refused := errors.AsType[*repeat.FieldError](err); {
	case refused && bad.Field != "":
		err = refuse(bad.Field, "%s", bad.Problem)
	case refused && s.Cron == "" && s.Every == 0 && s.Months == 0:
		err = refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, f.name("repeat"), "%s", bad.Problem)
	case refused:
		err = refusal.New(morrowv1.Reason_REASON_CONFLICTING_FIELDS, f.name("repeat"), "%s", bad.Problem)
	}
	return s, rule, err
}

// parseSeries takes a message that has a repeat.
func (f field) parseSeries(m *morrowv1.NewMessage, rules *series.Rules, now time.Time) (*logv1.Series, *repeat.Rule, error) {
	if m.Key == "" {
		return nil, nil, refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, f.name("key"), "is required with repeat: it names the series")
	}
	s, rule, err := f.parseRepeat(m.Repeat, rules)
	if err != nil {
		return nil, nil, err
	}
	return s, rule, f.parseResume(m.Resume, s, now)
}

// parseResume moves a series to a place, if one is given.
func (f field) parseResume(given *morrowv1.SeriesPlace, s *logv1.Series, now time.Time) (err error) {
	if given == nil {
		return nil
	}
	if s.Occurrence = given.Occurrence; s.Occurrence < 1 || s.Count > 0 && s.Occurrence > s.Count {
		return refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, f.name("resume.occurrence"),
			"is %d, and must be at least 1, and at most the repeat's count", s.Occurrence)
	}
	if at := given.FirstAt; at != nil {
		s.First, err = f.dueTime("resume.firstAt", at, now)
	}
	if at := given.PlannedAt; at != nil && err == nil {
		s.Planned, err = f.dueTime("resume.plannedAt", at, now)
	}
	return err
}

func showRepeat(s *logv1.Series) *morrowv1.Repeat {
	shown := &morrowv1.Repeat{Cron: s.Cron, Months: s.Months, TimeZone: s.TimeZone, Count: s.Count, Missed: morrowv1.Missed(s.Missed)}
	if s.Every > 0 {
		shown.Every = settings.Duration(s.Every)
	}
	if s.Until > 0 {
		shown.Until = timestamp(s.Until)
	}
	return shown
}

func showPlace(s *logv1.Series, due int64) *morrowv1.SeriesPlace {
	first, planned := state.Place(s, due)
	return &morrowv1.SeriesPlace{FirstAt: timestamp(first), PlannedAt: timestamp(planned), Occurrence: s.Occurrence}
}

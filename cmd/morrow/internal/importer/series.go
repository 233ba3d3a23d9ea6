package importer

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/base/human"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/repeat"
	"github.com/morrow/morrow/internal/core/settings"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// zones has those that were loaded, which costs far more than the rest of a row.
type zones map[string]*time.Location

func (z zones) load(name string) (zone *time.Location, err error) {
	if zone = z[name]; zone == nil {
		zone, err = time.LoadLocation(name)
		z[name] = zone
	}
	return zone, err
}

// firstDue is when a message with that time is due: later, if it starts a cron series.
func (z zones) firstDue(m *morrowv1.NewMessage, when time.Time) (time.Time, error) {
	r := m.Repeat
	if r == nil {
		return when, nil
	}
	every := r.Every.AsDuration()
	if r.Every != nil && (every < time.Second || every > settings.MaxAhead || every%time.Millisecond != 0) {
		return when, fmt.Errorf("repeat every is %s, and must be whole milliseconds, from 1s to 100 years", human.Span(every))
	}
	rule, err := repeat.Compile(repeat.Spec{Cron: r.Cron, Every: every.Milliseconds(), Months: r.Months, TimeZone: r.TimeZone}, z.load)
	if bad, refused := errors.AsType[*repeat.FieldError](err); refused && bad.Field != "" {
		return when, fmt.Errorf("repeat %w", err)
	} else if err != nil {
		return when, err
	}
	if first, ok := rule.First(when.UnixMilli()); ok && m.Resume == nil {
		return time.UnixMilli(first).UTC(), nil
	}
	return when, nil
}

func (r Rules) checkFormat(m *morrowv1.NewMessage) error {
	if r.Format == format.V1 && (len(m.Tags) > 0 || m.Repeat != nil) {
		return errors.New("has tags or a repeat, which the cluster's format lacks: run `morrow cluster upgrade`, or give --tags-column=- --repeat-column=- --resume-column=- to import each row as a message that comes once")
	}
	return nil
}

func (r Rules) checkSeries(m *morrowv1.NewMessage, due time.Time) error {
	place, last := m.Resume, m.Repeat.GetCount()
	switch {
	case m.Repeat == nil && place == nil:
		return nil
	case m.Repeat == nil:
		return errors.New("has a resume and no repeat: to ignore the column, give --resume-column=-")
	case m.Key == "":
		return errors.New("has a repeat and no key, which names the series")
	case r.Config.GetCallerIds():
		return errors.New("has a repeat, and a tracker topic takes no series")
	case place != nil && (place.Occurrence < 1 || last > 0 && place.Occurrence > last):
		return fmt.Errorf("resume occurrence is %d, and must be at least 1, and at most the repeat's count", place.Occurrence)
	}
	for _, at := range []*timestamppb.Timestamp{place.GetFirstAt(), place.GetPlannedAt()} {
		if at != nil && !r.plausible(at.AsTime()) {
			return fmt.Errorf("resume has the time %s, %s", human.Time(at.AsTime()), implausible)
		}
	}
	planned := cmp.Or(place.GetPlannedAt(), timestamppb.New(due)).AsTime()
	if until := m.Repeat.Until; until != nil && until.AsTime().Before(planned) {
		return fmt.Errorf("repeat until is before the first occurrence, at %s, so the series would never fire", human.Time(planned))
	}
	return nil
}

// movedOn reports whether a key's message may be a later occurrence of a row's series.
func movedOn(held *morrowv1.Message, row *morrowv1.NewMessage) bool {
	return row.Repeat != nil && held.Occurrence > max(row.Resume.GetOccurrence(), 1)
}

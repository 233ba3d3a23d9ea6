// Package repeat works out when the occurrences of a series are due. All times are Unix
// milliseconds, from the year 1 to 9999.
//
// Zone data differs between builds and machines, so two nodes may disagree on a time. A state
// machine must take it from the log, and not from here.
package repeat

import (
	"fmt"
	"time"
)

const (
	second = int64(1000)
	day    = 24 * 60 * 60 * second

	minTime = -62135596800 * second   // the start of the year 1
	maxTime = 253402300800*second - 1 // the end of the year 9999

	maxYears = 100 // between two occurrences of every or months
)

// Spec is a rule as a user gives it. It has exactly one of Cron, Every and Months.
type Spec struct {
	// Cron has five fields, or six with seconds first, or is a shorthand such as @daily.
	//
	// A day must match one of the two day fields if both are restricted, and otherwise both. As in
	// Vixie cron, a field that starts with * or ? is not restricted: "0 0 */2 * MON" is the Mondays
	// with an odd date, and "0 0 1-31/2 * MON" is all odd dates and all Mondays.
	Cron string
	// Every is the milliseconds between occurrences.
	Every int64
	// Months is the calendar months between occurrences.
	Months int32
	// TimeZone is an IANA name, or empty for UTC. It does not affect the times of Every.
	TimeZone string
}

// FieldError says why a Spec is refused.
type FieldError struct {
	// Field is "cron", "every", "months" or "timeZone", or empty if no single one is at fault.
	Field string
	// Problem reads on from the name of the field, or of the rule. It quotes the user's text.
	Problem string
}

func (e *FieldError) Error() string {
	if e.Field == "" {
		return "repeat " + e.Problem
	}
	return e.Field + " " + e.Problem
}

func refuse(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// Rule is a compiled Spec. It never changes, and is safe for concurrent use.
//
// A local time that the clocks skip is due at the moment they jump, once however many were
// skipped. One that comes twice is due the first time. A cron whose hour field is * (or ? or */1)
// is instead due whenever the clocks show a match: twice in a repeated hour, never in a skipped one.
type Rule struct {
	cron   *cron
	every  int64
	months int
	zone   zone
}

// Compile checks a Spec. Its error is a *FieldError. To load a zone costs far more than Next, so load should keep them.
func Compile(s Spec, load func(name string) (*time.Location, error)) (*Rule, error) {
	r := &Rule{every: s.Every, months: int(s.Months)}
	var err error
	switch hasCron, hasEvery, hasMonths := s.Cron != "", s.Every != 0, s.Months != 0; {
	case hasCron && !hasEvery && !hasMonths:
		if r.cron, err = parseCron(s.Cron); err != nil {
			return nil, refuse("cron", "%v", err)
		}
	case hasEvery && !hasCron && !hasMonths:
		if s.Every < second {
			return nil, refuse("every", "is %d ms, and must be at least 1 s", s.Every)
		}
		if s.Every > maxYears*366*day {
			return nil, refuse("every", "is over %d years. The unit looks wrong", maxYears)
		}
	case hasMonths && !hasCron && !hasEvery:
		if s.Months < 1 || s.Months > maxYears*12 {
			return nil, refuse("months", "is %d, and may be 1 to %d", s.Months, maxYears*12)
		}
	default:
		return nil, refuse("", "needs exactly one of cron, every and months")
	}
	if r.zone, err = loadZone(s.TimeZone, load); err != nil {
		return nil, refuse("timeZone", "%v", err)
	}
	return r, nil
}

// Location is the rule's time zone.
func (r *Rule) Location() *time.Location { return r.zone.location }

// First is the first occurrence of a series whose "when" is given: when itself, or with cron the
// first match at or after it. There is none outside the years 1 to 9999.
func (r *Rule) First(when int64) (due int64, ok bool) {
	if when < minTime || when > maxTime {
		return 0, false
	}
	if r.cron == nil {
		return when, true
	}
	return bounded(r.nextCron(when - 1))
}

// Next is the earliest occurrence strictly after `after`, of the series whose first occurrence was
// at `first`. It costs the same however far apart they are, and does not allocate. There is none
// past the year 9999.
func (r *Rule) Next(first, after int64) (due int64, ok bool) {
	switch {
	case first < minTime || after >= maxTime:
		return 0, false
	case after < first:
		return bounded(first)
	case r.cron != nil:
		return bounded(r.nextCron(after))
	case r.months != 0:
		return bounded(r.nextMonths(first, after))
	default:
		return bounded(after + r.every - (after-first)%r.every)
	}
}

func bounded(due int64) (int64, bool) {
	if due > maxTime {
		return 0, false
	}
	return due, true
}

func (r *Rule) nextCron(after int64) int64 {
	if !r.cron.realTime {
		return r.zone.firstReaching(r.cron.match(r.zone.latestShown(after) + 1))
	}
	for from := after + 1; ; {
		offset, end := r.zone.period(from)
		if due := int64(r.cron.match(local(from+offset))) - offset; due < end || end > maxTime {
			return due
		}
		from = end
	}
}

func (r *Rule) nextMonths(first, after int64) int64 {
	offset, _ := r.zone.period(first)
	firstMonth, date, timeOfDay := local(first + offset).split()
	shown := r.zone.latestShown(after)
	shownMonth, _, _ := shown.split()
	step := month(r.months)
	for m := firstMonth + max((shownMonth-firstMonth)/step, 1)*step; ; m += step {
		if at := m.at(min(date, m.days()), timeOfDay); at > shown {
			return r.zone.firstReaching(at)
		}
	}
}

// Package human reads spans and points of time as people and databases write
// them. It refuses what is ambiguous, and names the flag that settles it.
package human

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// ErrNoUnit is the cause when a span is a bare number.
var ErrNoUnit = errors.New("has no unit")

var (
	number = regexp.MustCompile(`^\d+(\.\d+)?$`)
	// The hours must not be the end of another number.
	spanClock = regexp.MustCompile(`(^|[^\d.])(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
	// spanDays is how .NET and SQL put days before a clock.
	spanDays = regexp.MustCompile(`^([+-]?\d+)(?:\.([01]\d|2[0-3])| ([01]?\d|2[0-3])):`)
	spanISO  = regexp.MustCompile(`^P(\d+[WD])?(?:T((?:[\d.]+[HMS])+))?$`)
	calendar = regexp.MustCompile(`(?i)\d\s*(y|yrs?|years?|mos?|mons?|months?)(\b|\d)`)
	spanWord = regexp.MustCompile(`(?i)\s*(?:(ms)|(w)eeks?|(d)ays?|(h)(?:ou)?rs?|(m)in(?:ute)?s?|(s)ec(?:ond)?s?|([wdhs])|(?-i:(m)))\b,?\s*`)
)

// ParseSpan reads 90s, 2h30m, 7d, "30 minutes", "1 day 02:30:00", 1.02:30:00 and PT30M. A day is 24 hours.
func ParseSpan(given string) (time.Duration, error) {
	text := strings.TrimSpace(given)
	span, err := str2duration.ParseDuration(text)
	if err != nil {
		if number.MatchString(text) {
			return 0, fmt.Errorf("%.60q %w, such as s, m, h or d", given, ErrNoUnit)
		}
		span, err = str2duration.ParseDuration(shortUnits(text))
	}
	switch {
	case err != nil && calendar.MatchString(text):
		return 0, fmt.Errorf("%.60q is not a span, since months and years vary in length: use days, such as 365d, or a time, as with --at", given)
	case err != nil && scientific.MatchString(text):
		return 0, fmt.Errorf("%.60q %w", given, errRounded)
	case err != nil:
		return 0, fmt.Errorf("%.60q is not a span of time such as 90s, 2h30m or 7d", given)
	case span < 0:
		return 0, fmt.Errorf("%.60q is negative", given)
	}
	return span, nil
}

// shortUnits leaves a capital M alone, since it may mean months.
func shortUnits(text string) string {
	if parts := spanISO.FindStringSubmatch(text); parts != nil {
		return strings.ToLower(parts[1] + parts[2])
	}
	text = spanClock.ReplaceAllString(spanDays.ReplaceAllString(text, "${1}d ${2}${3}:"), "${1}${2}h${3}m${4}s")
	return spanWord.ReplaceAllStringFunc(text, func(word string) string {
		return strings.ToLower(spanWord.ReplaceAllString(word, "$1$2$3$4$5$6$7$8"))
	})
}

// Span writes what ParseSpan reads.
func Span(span time.Duration) string { return str2duration.String(span) }

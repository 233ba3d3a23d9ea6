package repeat

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const maxCronBytes = 1024

var shorthands = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

// field describes one field of a cron.
type field struct {
	name     string
	min, max int
	names    []string // of the values from min on; their first three letters also do
	hasLast  bool     // L is a value
	wraps    bool     // max+1 is another way to write min
}

var fields = [...]field{
	{name: "second", max: 59},
	{name: "minute", max: 59},
	{name: "hour", max: 23},
	{name: "day of the month", min: 1, max: 31, hasLast: true},
	{name: "month", min: 1, max: 12, names: strings.Fields(
		"JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER")},
	{name: "day of the week", max: 6, wraps: true, names: strings.Fields(
		"SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY")},
}

func parseCron(text string) (*cron, error) {
	words, err := sixFields(text)
	if err != nil {
		return nil, err
	}
	hour, date, weekday := words[2], words[3], words[5]
	if strings.Contains(words[4], "?") {
		return nil, errors.New("has ? for the month, as a rule of EventBridge would: six fields begin with the second, so leave out the year")
	}
	c := &cron{
		eitherDay: date[0] != '*' && weekday[0] != '*' && date[0] != '?' && weekday[0] != '?',
		realTime:  isStar(strings.TrimSuffix(hour, "/1")),
	}
	for i, values := range []*set{&c.seconds, &c.minutes, &c.hours, &c.dates, &c.months, &c.weekdays} {
		for item := range strings.SplitSeq(words[i], ",") {
			more, err := fields[i].parse(item)
			if err != nil {
				return nil, fmt.Errorf("has %q for the %s: %w", words[i], fields[i].name, err)
			}
			*values |= more
		}
	}
	if !c.eitherDay && !c.hasDate() {
		return nil, fmt.Errorf("never fires: month %q has no day %q", words[4], date)
	}
	return c, nil
}

// sixFields splits a cron, spelling out a shorthand and the seconds.
func sixFields(text string) ([]string, error) {
	if len(text) > maxCronBytes {
		return nil, fmt.Errorf("has %d bytes, and may have %d", len(text), maxCronBytes)
	}
	text = strings.TrimSpace(text)
	switch lower := strings.ToLower(text); {
	case strings.HasPrefix(lower, "tz="), strings.HasPrefix(lower, "cron_tz="):
		return nil, errors.New("starts with a zone, which belongs in timeZone")
	case strings.HasPrefix(lower, "@every"):
		return nil, errors.New("has no @every. Give the interval as every, in place of cron")
	case strings.HasPrefix(lower, "@"):
		if shorthands[lower] == "" {
			return nil, fmt.Errorf("is %q, and the shorthands are @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually", text)
		}
		text = shorthands[lower]
	}
	switch words := strings.Fields(text); len(words) {
	case 5:
		return append([]string{"0"}, words...), nil
	case 6:
		return words, nil
	default:
		return nil, fmt.Errorf("needs five fields (minute, hour, day of the month, month, day of the week), "+
			"or six with seconds first, and has %d", len(words))
	}
}

// hasDate says whether one of the months ever has one of the dates. Each date that exists falls
// on every weekday sooner or later.
func (c *cron) hasDate() bool {
	const leapYear = month(2000 * 12)
	earliest, _ := c.dates.from(0)
	for m := leapYear; m < leapYear+12; m++ {
		if c.months.has(m.ofYear()) && earliest <= m.days() {
			return true
		}
	}
	return false
}

func isStar(text string) bool { return text == "*" || text == "?" }

// parse reads one item of a list: L, or a star, value or range with an optional step.
func (f field) parse(item string) (set, error) {
	if f.hasLast && strings.EqualFold(item, "L") {
		return 1 << lastDate, nil
	}
	span, stepText, stepped := strings.Cut(item, "/")
	low, high, err := f.span(span, stepped)
	if err != nil {
		return 0, err
	}
	size, step := f.max-f.min+1, 1
	if stepped {
		n, err := strconv.ParseUint(stepText, 10, 8)
		if step = int(n); err != nil || step < 1 || step > size {
			return 0, fmt.Errorf("the step %q is not a number from 1 to %d", stepText, size)
		}
	}
	var values set
	for v := low; v <= high; v += step {
		values |= 1 << (f.min + (v-f.min)%size)
	}
	return values, nil
}

// span reads a star, value or range. Before a step, a value runs on to the field's end.
func (f field) span(text string, stepped bool) (low, high int, err error) {
	if isStar(text) {
		return f.min, f.max, nil
	}
	lowText, highText, isRange := strings.Cut(text, "-")
	if low, err = f.value(lowText); err != nil {
		return 0, 0, err
	}
	if !isRange {
		if stepped {
			return low, max(low, f.max), nil
		}
		return low, low, nil
	}
	if high, err = f.value(highText); err != nil {
		return 0, 0, err
	}
	if f.wraps && high == f.min && low > high { // FRI-SUN
		high = f.max + 1
	}
	if low > high {
		return 0, 0, fmt.Errorf("the range %q runs backwards. Write it as two, with a comma between", text)
	}
	return low, high, nil
}

func (f field) value(text string) (int, error) {
	for i, name := range f.names {
		if strings.EqualFold(text, name) || strings.EqualFold(text, name[:3]) {
			return f.min + i, nil
		}
	}
	most := f.max
	if f.wraps {
		most++
	}
	if n, err := strconv.ParseUint(text, 10, 8); err == nil && int(n) >= f.min && int(n) <= most {
		return int(n), nil
	}
	other := ""
	if f.names != nil {
		other = ", or a name such as " + f.names[1][:3]
	} else if f.hasLast {
		other = ", or L by itself"
	}
	return 0, fmt.Errorf("%q is not a number from %d to %d%s", text, f.min, most, other)
}

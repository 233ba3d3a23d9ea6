package human

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // containers and some servers have no zone files
)

// Times settles what a written time leaves open. The zero value settles nothing.
type Times struct {
	// Zone is that of a time with no offset.
	Zone *time.Location
	// DateOrder is "dmy" or "mdy".
	DateOrder string
	// ClockChange is "earlier" or "later": which of the two readings to take of
	// a local time that a clock change skips or repeats.
	ClockChange string
}

var (
	dateAndClock = regexp.MustCompile(`(?i)^(.+?),?(?:T|\s+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?\s*([ap]m\b)?\s*(.*)$`)
	numericDate  = regexp.MustCompile(`^(\d{1,4})[-/.] ?(\d{1,2})[-/.] ?(\d{1,4})$`)
	offset       = regexp.MustCompile(`(?i)^(?:UTC|GMT)?([+-])(\d\d?)(?::?([0-5]\d))?(?::([0-5]\d))?(?: [A-Z]{3,5})?$`)
	scientific   = regexp.MustCompile(`(?i)^\d([.,]\d+)?E\+?\d+$`)

	errRounded = errors.New("was rounded by a spreadsheet: format the column as a whole number and save it again")
	errNoTime  = errors.New("is not a time such as 2031-03-04T09:30:00Z, 2031-03-04 09:30:00+01, or Unix seconds or milliseconds")
)

// Parse reads a point in time.
func (o Times) Parse(given string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339Nano, given); err == nil {
		return t, nil
	}
	t, err := o.parse(strings.Join(strings.Fields(given), " "))
	if err != nil {
		return t, fmt.Errorf("%.60q %w", given, err)
	}
	return t, nil
}

func (o Times) parse(text string) (time.Time, error) {
	if number.MatchString(text) {
		return unix(text)
	}
	if scientific.MatchString(text) {
		return time.Time{}, errRounded
	}
	parts := dateAndClock.FindStringSubmatch(text)
	if parts == nil {
		parts = []string{1: text, 7: ""}
	}
	day, err := o.date(parts[1])
	if err != nil {
		return day, err
	}
	hour, minute, second := whole(parts[2]), whole(parts[3]), whole(parts[4])
	half := strings.ToLower(parts[6])
	if hour > 23 || minute > 59 || second > 59 || half != "" && (hour == 0 || hour > 12) {
		return day, errors.New("has a time of day that does not exist")
	}
	if half != "" {
		if hour %= 12; half == "pm" {
			hour += 12
		}
	}
	wall := time.Date(day.Year(), day.Month(), day.Day(), hour, minute, second, fraction(parts[5], 9), time.UTC)
	return o.place(wall, parts[7])
}

// unix tells seconds from milliseconds by size: from the year 2000 to 2286 they do not overlap.
func unix(text string) (time.Time, error) {
	const year2000, limit = 946_684_800, 10_000_000_000
	digits, rest, _ := strings.Cut(text, ".")
	switch n, _ := strconv.ParseInt(digits, 10, 64); {
	case len(digits) == 5:
		return time.Time{}, errors.New("looks like a spreadsheet's count of days: format the column as yyyy-mm-dd hh:mm:ss and save it again")
	case n >= year2000 && n < limit:
		return time.Unix(n, int64(fraction(rest, 9))), nil
	case n >= year2000*1000 && n < limit*1000:
		return time.UnixMilli(n).Add(time.Duration(fraction(rest, 6))), nil
	}
	return time.Time{}, errors.New("is not a time from the year 2000 on in Unix seconds or milliseconds; write it as 2031-03-04T09:30:00Z")
}

func (o Times) date(text string) (time.Time, error) {
	parts := numericDate.FindStringSubmatch(text)
	if parts == nil {
		for _, layout := range []string{"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006", "Mon 2 Jan 2006", "Monday January 2 2006"} {
			if day, err := time.Parse(layout, strings.ReplaceAll(text, ",", "")); err == nil {
				return day, nil
			}
		}
		return time.Time{}, errNoTime
	}
	year, month, day := whole(parts[1]), whole(parts[2]), whole(parts[3])
	if len(parts[1]) != 4 {
		if len(parts[3]) != 4 {
			return time.Time{}, errors.New("needs a year of four digits")
		}
		first, second := year, month
		year, month, day = day, second, first
		switch {
		case o.DateOrder == "mdy", o.DateOrder == "" && second > 12:
			month, day = first, second
		case o.DateOrder == "" && first <= 12 && first != second:
			return time.Time{}, errors.New("may have the day or the month first: give --date-order dmy or --date-order mdy")
		}
	}
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if t.Day() != day || int(t.Month()) != month {
		return t, errors.New("has a date that does not exist")
	}
	return t, nil
}

// place finds the instant at which the clocks of a zone show wall.
func (o Times) place(wall time.Time, zone string) (time.Time, error) {
	if parts := offset.FindStringSubmatch(zone); parts != nil && whole(parts[2]) <= 15 {
		ahead := time.Duration(whole(parts[2])*3600+whole(parts[3])*60+whole(parts[4])) * time.Second
		if parts[1] == "-" {
			ahead = -ahead
		}
		return wall.Add(-ahead), nil
	}
	switch upper := strings.ToUpper(zone); {
	case upper == "Z" || upper == "UTC" || upper == "GMT":
		return wall, nil
	case zone != "":
		return wall, errors.New("ends in neither Z, UTC nor an offset such as +01:00; for a named zone, leave it out and give --timezone")
	case o.Zone == nil:
		return wall, errors.New("has no time zone: give one such as --timezone UTC or --timezone Europe/Berlin")
	}
	// time.Date picks a reading silently, so try the offsets on both sides of any change.
	reading := func(side time.Duration) (time.Time, bool) {
		_, ahead := wall.Add(side).In(o.Zone).Zone()
		t := wall.Add(-time.Duration(ahead) * time.Second)
		_, then := t.In(o.Zone).Zone()
		return t, then == ahead
	}
	one, oneHolds := reading(-24 * time.Hour)
	other, otherHolds := reading(24 * time.Hour)
	switch {
	case one.Equal(other), oneHolds && !otherHolds:
		return one, nil
	case otherHolds && !oneHolds:
		return other, nil
	case o.ClockChange == "":
		verb := "skips"
		if oneHolds {
			verb = "repeats"
		}
		return wall, fmt.Errorf("is a time that a clock change in %s %s: give --clock-change earlier or --clock-change later", o.Zone, verb)
	case one.Before(other) == (o.ClockChange == "earlier"):
		return one, nil
	}
	return other, nil
}

// whole reads digits that a pattern has matched.
func whole(digits string) int {
	n, _ := strconv.Atoi(cmp.Or(digits, "0"))
	return n
}

func fraction(digits string, places int) int {
	return whole((digits + "000000000")[:places])
}

// Time writes a point in time in UTC, as RFC 3339.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

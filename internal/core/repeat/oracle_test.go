package repeat

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// tick divides every offset and every moment of change in the years below.
const tick = 15 * time.Minute

var oddYears = map[string][]int{
	"Australia/Lord_Howe": {2027, 2040},       // half an hour
	"America/Sao_Paulo":   {2017, 2019},       // at midnight, back into the day before
	"America/Havana":      {2027, 2100},       // midnight comes twice
	"Pacific/Apia":        {2011},             // no 30 December
	"Pacific/Kwajalein":   {1969, 1993},       // 23 hours twice; a skipped day
	"Africa/Casablanca":   {2019, 2027, 2088}, // by the moon
	"Antarctica/Troll":    {2027, 2400},       // two hours
	"Europe/Dublin":       {2037, 2038},       // where zone files stop listing changes
	"America/Nuuk":        {2023, 2024, 2044}, // a new offset and a new rule
	"America/New_York":    {2007, 2028, 9996},
}

// shown is what the clocks show, as a time in UTC.
func shown(at time.Time) time.Time {
	_, offset := at.Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// watch is the oracle. It looks at the clocks at every tick, and ticks off each local time that
// they reach or pass for the first time.
func watch(from, to time.Time, realTime bool, matches func(time.Time) bool) (dues []int64) {
	pending := shown(from)
	for at := from; at.Before(to); at = at.Add(tick) {
		fires := false
		for ; !pending.After(shown(at)); pending = pending.Add(tick) {
			fires = fires || matches(pending)
		}
		if realTime {
			fires = matches(shown(at))
		}
		if fires {
			dues = append(dues, at.UnixMilli())
		}
	}
	return dues
}

// aroundChanges calls check for each change of the clocks, and for the end of each year.
func aroundChanges(t *testing.T, check func(t *testing.T, rng *rand.Rand, change time.Time)) {
	for zone, years := range oddYears {
		t.Run(zone, func(t *testing.T) {
			location, err := time.LoadLocation(zone)
			if err != nil {
				t.Fatal(err)
			}
			rng, changes := rand.New(rand.NewPCG(1, uint64(len(zone)))), 0
			for _, year := range years {
				at := time.Date(year, 1, 1, 0, 0, 0, 0, location)
				for ; at.Year() == year; at = at.Add(time.Hour) {
					if shown(at).Sub(shown(at.Add(-time.Hour))) != time.Hour {
						changes++
						check(t, rng, at)
					}
				}
				check(t, rng, at)
			}
			if changes == 0 {
				t.Fatal("the clocks never changed")
			}
		})
	}
}

// agree asks for the next occurrence at, just before and between the ticks around a change.
func agree(t *testing.T, spec Spec, r *Rule, first int64, change time.Time, dues []int64) {
	t.Helper()
	for at := change.Add(-30 * time.Hour); at.Before(change.Add(30 * time.Hour)); at = at.Add(tick) {
		for _, after := range []int64{at.UnixMilli() - 1, at.UnixMilli(), at.UnixMilli() + 61_001} {
			got, ok := r.Next(first, after)
			i, _ := slices.BinarySearch(dues, after+1)
			if !ok || i < len(dues) && got != dues[i] || i == len(dues) && got < change.UnixMilli()+3*day {
				in := func(ms int64) time.Time { return time.UnixMilli(ms).In(r.Location()) }
				t.Fatalf("%+v from %v: after %v got %v (%v), want the first of %v", spec, in(first), in(after), in(got), ok, dues[i:])
			}
		}
	}
}

// someOf draws a cron field: a star, or a list.
func someOf(rng *rand.Rand, starOneIn int, values ...int) (string, func(int) bool) {
	if rng.IntN(starOneIn) == 0 {
		return "*", func(int) bool { return true }
	}
	rng.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
	values = values[:1+rng.IntN(len(values))]
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ","), func(v int) bool { return slices.Contains(values, v) }
}

func TestCronAgreesWithWatchingTheClocks(t *testing.T) {
	aroundChanges(t, func(t *testing.T, rng *rand.Rand, change time.Time) {
		before := change.Add(-24 * time.Hour)
		for range 25 {
			minutes, minute := someOf(rng, math.MaxInt, 0, 15, 30, 45)
			hours, hour := someOf(rng, 4, 0, 1, 2, 3, 12, 22, 23)
			dates, date := someOf(rng, 2, before.Day(), change.Day(), 30)
			weekdays, weekday := someOf(rng, 2, 0, 1, 5, 6)
			spec := Spec{Cron: strings.Join([]string{minutes, hours, dates, "*", weekdays}, " "), TimeZone: change.Location().String()}
			dues := watch(change.Add(-72*time.Hour), change.Add(72*time.Hour), hours == "*", func(l time.Time) bool {
				onDay := date(l.Day()) && weekday(int(l.Weekday()))
				if dates != "*" && weekdays != "*" {
					onDay = date(l.Day()) || weekday(int(l.Weekday()))
				}
				return onDay && hour(l.Hour()) && minute(l.Minute())
			})
			agree(t, spec, compile(t, spec), minTime, change, dues)
		}
	})
}

func TestMonthsAgreeWithWatchingTheClocks(t *testing.T) {
	aroundChanges(t, func(t *testing.T, rng *rand.Rand, change time.Time) {
		for range 25 {
			spec := Spec{Months: 1 + rng.Int32N(3), TimeZone: change.Location().String()}
			near := shown(change).Add(time.Duration(rng.IntN(20)-14)*tick).AddDate(0, -2-rng.IntN(30), -rng.IntN(2))
			first := time.Date(near.Year(), near.Month(), near.Day(), near.Hour(), near.Minute(), 0, 0, change.Location())
			dues := watch(change.Add(-72*time.Hour), change.Add(72*time.Hour), false, func(l time.Time) bool {
				months := (l.Year()-first.Year())*12 + int(l.Month()-first.Month())
				onDay := l.Day() == first.Day() || l.Day() < first.Day() && l.AddDate(0, 0, 1).Day() == 1
				return months%int(spec.Months) == 0 && onDay && l.Hour() == first.Hour() && l.Minute() == first.Minute()
			})
			agree(t, spec, compile(t, spec), first.UnixMilli(), change, dues)
		}
	})
}

package repeat

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"
	"unicode"
)

func compile(t testing.TB, s Spec) *Rule {
	t.Helper()
	r, err := Compile(s, time.LoadLocation)
	if err != nil {
		t.Fatalf("%+v: %v", s, err)
	}
	return r
}

func millis(t testing.TB, text string) int64 {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at.UnixMilli()
}

func TestOccurrences(t *testing.T) {
	const york, newYear = "America/New_York", "2027-01-01T00:00:00Z" // a Friday
	for name, c := range map[string]struct {
		spec       Spec
		when, want string
	}{
		"a match at when counts":    {Spec{Cron: "@Daily"}, newYear, newYear + " 2027-01-02T00:00:00Z"},
		"one just before does not":  {Spec{Cron: "@hourly"}, "2027-01-01T00:00:00.001Z", "2027-01-01T01:00:00Z"},
		"seconds come first":        {Spec{Cron: "10/25 1 * * * ?"}, newYear, "2027-01-01T00:01:10Z 2027-01-01T00:01:35Z 2027-01-01T01:01:10Z"},
		"names, lists and steps":    {Spec{Cron: "0 9-17/8 1 feb,December *"}, newYear, "2027-02-01T09:00:00Z 2027-02-01T17:00:00Z 2027-12-01T09:00:00Z"},
		"7 is Sunday":               {Spec{Cron: "0 0 ? * 7"}, newYear, "2027-01-03T00:00:00Z 2027-01-10T00:00:00Z"},
		"a range may end on Sunday": {Spec{Cron: "0 0 * * SAT-SUN"}, newYear, "2027-01-02T00:00:00Z 2027-01-03T00:00:00Z 2027-01-09T00:00:00Z"},
		"the last day":              {Spec{Cron: "0 0 30,L * *"}, newYear, "2027-01-30T00:00:00Z 2027-01-31T00:00:00Z 2027-02-28T00:00:00Z"},
		"either day field":          {Spec{Cron: "0 0 1-31/2 * MON"}, newYear, newYear + " 2027-01-03T00:00:00Z 2027-01-04T00:00:00Z"},
		"both after a star":         {Spec{Cron: "0 0 */2 * MON"}, newYear, "2027-01-11T00:00:00Z 2027-01-25T00:00:00Z"},
		"a weekday and no date":     {Spec{Cron: "0 0 30 2 MON"}, newYear, "2027-02-01T00:00:00Z"},
		"29 February":               {Spec{Cron: "0 0 29 2 *"}, "2095-01-01T00:00:00Z", "2096-02-29T00:00:00Z 2104-02-29T00:00:00Z"},
		"29 February on a Sunday":   {Spec{Cron: "0 * 29 2 */7", TimeZone: york}, "2089-01-01T00:00:00Z", "2128-02-29T00:00:00-05:00"},
		"before 1970":               {Spec{Cron: "@hourly"}, "1969-12-31T22:59:59.5Z", "1969-12-31T23:00:00Z 1970-01-01T00:00:00Z"},
		"skipped times fire once": {Spec{Cron: "10,30 2 * * *", TimeZone: york}, "2027-03-14T00:00:00Z",
			"2027-03-14T03:00:00-04:00 2027-03-15T02:10:00-04:00"},
		"a repeated time fires first": {Spec{Cron: "30 1 * * *", TimeZone: york}, "2027-11-07T00:00:00Z",
			"2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		"every hour through a repeat": {Spec{Cron: "30 * * * *", TimeZone: york}, "2027-11-07T01:00:00-04:00",
			"2027-11-07T01:30:00-04:00 2027-11-07T01:30:00-05:00 2027-11-07T02:30:00-05:00"},
		"every hour through a jump": {Spec{Cron: "30 * * * *", TimeZone: york}, "2027-03-14T01:00:00-05:00",
			"2027-03-14T01:30:00-05:00 2027-03-14T03:30:00-04:00"},
		"every ignores the zone": {Spec{Every: day, TimeZone: york}, "2027-03-13T12:00:00.007-05:00",
			"2027-03-13T12:00:00.007-05:00 2027-03-14T13:00:00.007-04:00"},
		"the 31st comes back": {Spec{Months: 1, TimeZone: york}, "2028-01-31T23:00:00.25-05:00",
			"2028-01-31T23:00:00.25-05:00 2028-02-29T23:00:00.25-05:00 2028-03-31T23:00:00.25-04:00"},
		"months keep a skipped time": {Spec{Months: 2, TimeZone: york}, "2027-01-14T02:30:00.5-05:00",
			"2027-01-14T02:30:00.5-05:00 2027-03-14T03:00:00-04:00 2027-05-14T02:30:00.5-04:00"},
	} {
		t.Run(name, func(t *testing.T) {
			r := compile(t, c.spec)
			first, ok := r.First(millis(t, c.when))
			due := first
			for want := range strings.FieldsSeq(c.want) {
				if !ok || due != millis(t, want) {
					t.Fatalf("got %v (%v), want %s", time.UnixMilli(due).In(r.Location()), ok, want)
				}
				due, ok = r.Next(first, due)
			}
		})
	}
}

func TestDailyRuleFiresOnceADayAllYear(t *testing.T) {
	for _, zone := range []string{"America/New_York", "Europe/London", "Europe/Berlin", "Australia/Lord_Howe"} {
		for _, cron := range []string{"30 1 * * *", "30 2 * * *"} {
			r := compile(t, Spec{Cron: cron, TimeZone: zone})
			first, _ := r.First(time.Date(2027, 1, 1, 0, 0, 0, 0, r.Location()).UnixMilli())
			for due, n := first, 1; n <= 365; n++ {
				if at := time.UnixMilli(due).In(r.Location()); at.YearDay() != n {
					t.Fatalf("%s in %s: occurrence %d is at %v", cron, zone, n, at)
				}
				due, _ = r.Next(first, due)
			}
		}
	}
}

func TestEveryDoesNotDrift(t *testing.T) {
	r := compile(t, Spec{Every: 1500})
	for after, want := range map[int64]int64{-9000: 7, 7: 1507, 1506: 1507, 1507: 3007, 3e12: 3e12 + 7} {
		if due, ok := r.Next(7, after); !ok || due != want {
			t.Errorf("after %d: got %d (%v), want %d", after, due, ok, want)
		}
	}
}

var common = map[string]Spec{
	"every":   {Every: second},
	"months":  {Months: 1, TimeZone: "Europe/Berlin"},
	"daily":   {Cron: "30 9 * * MON-FRI", TimeZone: "America/New_York"},
	"minutes": {Cron: "*/5 * * * *", TimeZone: "America/New_York"},
	"utc":     {Cron: "@daily"},
}

func TestSeriesEndsWithTheYear9999(t *testing.T) {
	for name, spec := range common {
		for _, after := range []int64{maxTime - 1, maxTime, math.MaxInt64} {
			if due, ok := compile(t, spec).Next(0, after); ok {
				t.Errorf("%s goes on to %d after %d", name, due, after)
			}
		}
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	for name, spec := range common {
		r := compile(t, spec)
		if n := testing.AllocsPerRun(10, func() { r.Next(0, 1.8e12); r.Next(0, 9e12) }); n != 0 {
			t.Errorf("%s allocates %v times", name, n)
		}
	}
}

func BenchmarkNext(b *testing.B) {
	for name, spec := range common {
		for era, after := range map[string]int64{"2027": 1.8e12, "2096": 4e12} {
			b.Run(name+"/"+era, func(b *testing.B) {
				r := compile(b, spec)
				for b.Loop() {
					r.Next(1.7e12, after)
				}
			})
		}
	}
}

var refusals = map[Spec]string{
	{}:                                "repeat needs exactly one",
	{Cron: "@daily", Months: 1}:       "repeat needs exactly one",
	{Every: second, Months: 1}:        "repeat needs exactly one",
	{Every: 999}:                      "every is 999 ms",
	{Every: math.MaxInt64}:            "every is over 100 years",
	{Months: -1}:                      "months is -1",
	{Months: 1201}:                    "months is 1201",
	{Cron: "0 0 30 2 *"}:              "cron never fires",
	{Cron: "0 0 31 APR,JUN */2"}:      "cron never fires",
	{Cron: "0 12 * * ? *"}:            "leave out the year",
	{Cron: " "}:                       "cron needs five fields",
	{Cron: "0 0 0 1 1 * 2030"}:        "and has 7",
	{Cron: "60 * * * *"}:              `for the minute: "60" is not a number from 0 to 59`,
	{Cron: "1,,2 * * * *"}:            `"" is not a number`,
	{Cron: "*/0 * * * *"}:             `the step "0"`,
	{Cron: "*/90 * * * *"}:            `the step "90" is not a number from 1 to 60`,
	{Cron: "0 22-2 * * *"}:            "runs backwards",
	{Cron: "0 0 0 * *"}:               "from 1 to 31",
	{Cron: "0 0 L-1 * *"}:             "L by itself",
	{Cron: "0 0 * * 5#2"}:             "from 0 to 7, or a name such as MON",
	{Cron: "0 0 * * \x1b[0m"}:         `"\x1b[0m"`,
	{Cron: "@reboot"}:                 "the shorthands are",
	{Cron: "@every 5m"}:               "as every",
	{Cron: "TZ=UTC 0 0 * * *"}:        "belongs in timeZone",
	{Cron: strings.Repeat("1,", 600)}: "cron has 1200 bytes",
}

func TestRefusalNamesTheCause(t *testing.T) {
	check := func(spec Spec, want string) {
		var refusal *FieldError
		if _, err := Compile(spec, time.LoadLocation); !errors.As(err, &refusal) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", spec, err, want)
		}
	}
	for spec, want := range refusals {
		check(spec, want)
	}
	for _, zone := range []string{"Local", "0", "localtime", "/etc/localtime", "../UTC", "./UTC", "Europe//Berlin",
		"right/UTC", "Europe", "Mars/Olympus", "+02:00", "UTC\n", strings.Repeat("A", 65)} {
		check(Spec{Every: second, TimeZone: zone}, "timeZone ")
	}
}

func FuzzRule(f *testing.F) {
	for s := range refusals {
		f.Add(s.Cron, s.Every, s.Months, s.TimeZone, int64(0), int64(0))
	}
	for _, s := range common {
		for _, when := range []int64{math.MinInt64, minTime, -1, 1.8e12, maxTime, math.MaxInt64} {
			f.Add(s.Cron, s.Every, s.Months, s.TimeZone, when, when+day)
		}
	}
	f.Fuzz(func(t *testing.T, cron string, every int64, months int32, zone string, when, after int64) {
		r, err := Compile(Spec{cron, every, months, zone}, time.LoadLocation)
		if err != nil {
			if refusal := new(FieldError); !errors.As(err, &refusal) || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("refused with %q", err)
			}
			return
		}
		first, ok := r.First(when)
		if !ok {
			if when >= minTime && when < maxTime-41*366*day {
				t.Fatal("accepted, and never fires")
			}
			return
		}
		if first < when {
			t.Fatalf("the first, %d, is early", first)
		}
		if due, ok := r.Next(first, after); ok {
			if again, _ := r.Next(first, due-1); due <= after || due < first || again != due {
				t.Fatalf("next is %d, and from just before that %d", due, again)
			}
		}
	})
}

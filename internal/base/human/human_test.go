package human

import (
	"strings"
	"testing"
	"time"
)

func TestSpansReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0s", "90s": "1m30s", "2h30m": "2h30m0s", "7d": "168h0m0s", "2h 30m": "2h30m0s", "2H": "2h0m0s", "1.5 hours": "1h30m0s",
		"30 Minutes": "30m0s", "1 day 02:30:00": "26h30m0s", "00:00:01.5": "1.5s", "PT30M": "30m0s", "P1DT1S": "24h0m1s",
		"30": "no unit", "-5m": "negative", "1M": "not a span", "P1M": "not a span", "1 mon": "not a span", "02:30": "not a span",
		"1y": "vary in length", "1mo": "vary in length", "2 Years 3 days": "vary in length", "1y6mo": "vary in length",
		"7.00:00:00": "168h0m0s", "1.12:00:00": "36h0m0s", "1.00:00:00.5000000": "24h0m0.5s", "7 0:00:00": "168h0m0s", "1 day, 2:30:00": "26h30m0s",
		"36:00:00": "36h0m0s", "-1.12:00:00": "negative", "1.5:00:00": "not a span", "1.30:00:00": "not a span", ".12:00:00": "not a span",
		"1 day 1.12:00:00": "not a span", "7:00:00:00": "not a span", "1 day -01:00:00": "not a span", "1,12:00:00": "not a span",
		"8.64E+04": "rounded", "1 5m": "not a span", "": "not a span", "999999d": "not a span",
	} {
		if span, err := ParseSpan(text); err == nil && span.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q is %v, %v; want %s", text, span, err, want)
		}
	}
}

func TestTimesAreReadOrRefusedWithTheFlagThatSettlesThem(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	const usual = "2031-03-04T09:30:00Z"
	for options, cases := range map[Times]map[string]string{
		{}: {
			"2031-03-04 09:30:00Z": usual, "2031-03-04 10:30:00+01": usual, "2031-03-04 15:00:00+05:30": usual, "2031-03-04T04:30-0500": usual,
			"2031/3/4 9:30 UTC": usual, "1930383000": usual, "1930383000000": usual, "Tue, 04 Mar 2031 09:30:00 GMT": usual,
			"2031-03-04 09:30:00.25+00": "2031-03-04T09:30:00.25Z", "1930383000.5": "2031-03-04T09:30:00.5Z",
			"25.12.2031 12:00 AM Z": "2031-12-25T00:00:00Z", "12/25/2031 1:05 pm Z": "2031-12-25T13:05:00Z",
			"2031-03-04 09:30:00": "--timezone", "2031-03-04": "--timezone", "2031-03-04 09:30 CST": "--timezone", "03/04/2031": "--date-order",
			"03/04/31": "four digits", "2031-02-30 09:30Z": "does not exist", "2031-03-04 25:00Z": "does not exist",
			"47911.4": "count of days", "1930383000000000": "Unix seconds", "1.93E+12": "rounded", "soon": "not a time",
		},
		{Zone: time.UTC, DateOrder: "dmy"}: {"04/03/2031 09:30": usual, "12/25/2031": "does not exist"},
		{Zone: time.UTC, DateOrder: "mdy"}: {"03/04/2031 09:30": usual},
		{Zone: berlin}: {
			"2031-03-04 10:30": usual, "2031-03-04 09:30Z": usual, "2031-03-30 01:59": "2031-03-30T00:59:00Z", "2031-03-30 03:00": "2031-03-30T01:00:00Z",
			"2031-03-30 02:30": "skips: give --clock-change", "2031-10-26 02:30": "repeats: give --clock-change",
		},
		{Zone: berlin, ClockChange: "earlier"}: {"2031-03-30 02:30": "2031-03-30T00:30:00Z", "2031-10-26 02:30": "2031-10-26T00:30:00Z"},
		{Zone: berlin, ClockChange: "later"}:   {"2031-03-30 02:30": "2031-03-30T01:30:00Z", "2031-10-26 02:30": "2031-10-26T01:30:00Z"},
	} {
		for text, want := range cases {
			if at, err := options.Parse(text); err == nil && Time(at) != want || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%q with %+v is %v, %v; want %s", text, options, Time(at), err, want)
			}
		}
	}
}

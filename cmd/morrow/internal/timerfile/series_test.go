package timerfile

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/base/human"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func withCell(column, cell string) string {
	return "delay,payload," + column + "\n1h,x,\"" + strings.ReplaceAll(cell, `"`, `""`) + "\"\n"
}

func TestTagsAreReadAsProgramsAndPeopleListThem(t *testing.T) {
	for cell, want := range map[string][]string{
		`["a,b", 9, "a,b"]`: {"a,b", "9"}, `{a,"b, \"c\"","NULL"}`: {"a", `b, "c"`, "NULL"}, "{}": nil, "[]": nil, "": nil,
		"vip customer": {"vip customer"}, "a, b,": {"a", "b"}, "a;b|c\nd": {"a", "b", "c", "d"},
	} {
		if got, err := readAll(withCell("tags", cell), Options{}); err != nil || !slices.Equal(got[0].Tags, want) {
			t.Errorf("%s gives %v, %v", cell, got, err)
		}
	}
}

func TestARuleIsReadAsTheAPIAndPeopleWriteIt(t *testing.T) {
	until := timestamppb.New(time.Date(2031, 3, 4, 0, 0, 0, 0, time.UTC))
	hourly := &morrowv1.Repeat{Every: durationpb.New(time.Hour), Until: until, Count: 3, Missed: morrowv1.Missed_MISSED_ALL}
	for cell, want := range map[string]*morrowv1.Repeat{
		`{"cron":"","every":"3600s","months":0,"until":"2031-03-04T00:00:00Z","count":3,"missed":"MISSED_ALL"}`: hourly,
		`{"Every":"1 hour","until":"4 Mar 2031","count":"3","missed":"all","cron":null}`:                        hourly,

		`{"months":1.0,"timeZone":"Asia/Tokyo "}`: {Months: 1, TimeZone: "Asia/Tokyo"},
		"0,30 9 * * *": {Cron: "0,30 9 * * *", TimeZone: "UTC"},
	} {
		if got, err := readAll(withCell("repeat", cell), Options{Times: human.Times{Zone: time.UTC}}); err != nil || !proto.Equal(got[0].Repeat, want) {
			t.Errorf("%s gives %v, %v", cell, got, err)
		}
	}
}

func TestNoTagOrRuleIsMisreadInSilence(t *testing.T) {
	for content, want := range map[string]string{
		withCell("tags", "['a', 'b']"):                    "is not a list.*--tags-column=-",
		withCell("tags", `{"a":"b"}`):                     "is not a list",
		withCell("tags", `[{"name":"a"}]`):                "is not a list",
		withCell("tags", `"a","b"`):                       "is not a list",
		withCell("tags", "{a,NULL}"):                      "empty or null",
		withCell("tags", "1.23457E+11"):                   "--allow-floats",
		withCell("repeat", "weekly"):                      "neither a cron rule.*--repeat-column=-",
		withCell("repeat", "@daily"):                      "has no time zone",
		withCell("repeat", `{"every":3600}`):              "every .* has no unit",
		withCell("repeat", `{"months":1,"tz":"UTC"}`):     `has "tz"`,
		withCell("repeat", `{"months":1,"Months":2}`):     "each once",
		withCell("repeat", `{"months":4294967297}`):       "not a whole number",
		withCell("repeat", `{"months":1,"missed":"one"}`): "neither skip nor all",
		withCell("resume", "cv.pdf"):                      "--resume-column=-",

		`{"key":"k","repeat":{"every":"1h"}}`:                                         "has neither deliver_at nor delay",
		`{"id":"1:0","delay":"0s","payload":"","repeat":{"months":1},"occurrence":2}`: "start the series anew",
	} {
		if got, err := readAll(content, Options{}); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%q gives %v, %v, want %s", content, got, err, want)
		}
	}
}

package importer

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/client/morrowtest"
	"github.com/morrow/morrow/cmd/morrow/internal/timerfile"
	"github.com/morrow/morrow/internal/core/format"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// checkRow takes the members of a row that is due in 2031.
func checkRow(t *testing.T, members string, rules Rules) (digest string, err error) {
	rows, err := timerfile.NewReader(strings.NewReader(`{"deliver_at":"2031-03-04T09:30:00Z",`+members+"}"), timerfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	rules.Now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	file, err := Check(t.Context(), rows, rules)
	if err != nil {
		return "", err
	}
	return file.digest, file.Close()
}

func TestTheCheckRefusesTheTagsAndRulesThatANodeWould(t *testing.T) {
	const monthly = `"key":"k","repeat":{"months":1,"count":2},`
	for members, want := range map[string]string{
		`"tags":"1,2,3,4,5,6,7,8,9"`:                   "9 tags",
		`"tags":"` + strings.Repeat("x", 257) + `"`:    "257 bytes",
		`"repeat":{"months":1}`:                        "no key",
		`"key":"k","repeat":{}`:                        "line 1: repeat needs exactly one",
		`"key":"k","repeat":{"cron":"0 0 30 2 *"}`:     "repeat cron",
		`"key":"k","repeat":{"every":"0s","months":1}`: "repeat every",
		`"key":"k","repeat":{"every":"1.0005s"}`:       "whole milliseconds",
		`"key":"k","resume":{"occurrence":1}`:          "no repeat",
		monthly + `"resume":{"occurrence":3}`:          "occurrence is 3",
		monthly + `"resume":{}`:                        "occurrence is 0",

		`"key":"k","repeat":{"months":1,"time_zone":"Mars/Tharsis"}`:            "IANA",
		`"key":"k","repeat":{"cron":"@daily","until":"2031-03-04T12:00:00Z"}`:   "never fire",
		monthly + `"resume":{"occurrence":1,"first_at":"1999-01-01T00:00:00Z"}`: "before the year 2000",
	} {
		if _, err := checkRow(t, members, Rules{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", members, err, want)
		}
	}
	if _, err := checkRow(t, `"tags":"a"`, Rules{Format: format.V1}); err == nil || !strings.Contains(err.Error(), "cluster upgrade") {
		t.Errorf("at format 1: %v", err)
	}
	tracker := &morrowv1.TopicConfig{CallerIds: new(true), MaxPayloadBytes: new(int32(1))}
	if _, err := checkRow(t, monthly+`"tracker_id":"1:1"`, Rules{Config: tracker}); err == nil || !strings.Contains(err.Error(), "takes no series") {
		t.Errorf("on a tracker topic: %v", err)
	}
}

func TestOtherTagsOrRulesMakeAnotherImport(t *testing.T) {
	seen := map[string]string{}
	for _, members := range []string{
		`"tags":[]`, `"tags":["ab"]`, `"tags":["a","b"]`, `"repeat":{"months":1}`, `"repeat":{"months":2}`, `"repeat":{"months":1,"count":2}`,
		`"repeat":{"months":1},"resume":{"occurrence":1}`, `"repeat":{"months":1},"resume":{"occurrence":2}`,
	} {
		digest, err := checkRow(t, `"key":"k",`+members, Rules{})
		if err != nil || seen[digest] != "" {
			t.Errorf("%s gives %v, or the digest of %s", members, err, seen[digest])
		}
		seen[digest] = members
	}
}

func TestAnUnansweredBatchNeverTakesASeriesBack(t *testing.T) {
	server := morrowtest.New(t)
	const content = `{"key":"k","deliver_at":"2020-01-01T09:30:00Z","repeat":{"cron":"@daily"}}`
	for name, occurrence := range map[string]int{"waiting": 1, "moved-on": 2} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, server)
			s.Replace = true
			_, _ = s.run(t.Context(), content, &line{breakAt: 1, arrives: true})
			if occurrence == 2 {
				s.consume()
			}
			result, err := s.run(t.Context(), content, &line{})
			held, missing := server.Client.Get(t.Context(), s.Topic, client.ByKey("k"))
			s.must(missing)
			if _, asks := errors.AsType[*Conflict](err); asks != (occurrence == 2) || result.Replaced != 0 || held.Occurrence != occurrence {
				t.Fatalf("%+v, %v, and occurrence %d waits", result, err, held.Occurrence)
			}
		})
	}
}

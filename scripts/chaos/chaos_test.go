package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	_ "github.com/morrow/morrow/internal/node" // so that a change to it voids cached results
)

func TestAShortSeededRoundBreaksNoPromise(t *testing.T) {
	for name, soak := range map[string]soakCommand{
		"0 groups":               {},
		"3 groups":               {Groups: 3},
		"secure, with a standby": {Secure: true, Standby: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var out strings.Builder
			soak.Seed, soak.Seeds, soak.Length, soak.Parallel, soak.Pause = 1, 1, 9*time.Second, 1, 200*time.Millisecond
			if err := soak.Run(t.Context(), &out); err != nil || strings.Contains(out.String(), " 0 deliveries") {
				t.Fatalf("%v\n%s", err, &out)
			}
		})
	}
}

func TestTheLossOfARegionLosesNothingFromBeforeShippedAt(t *testing.T) {
	var out strings.Builder
	region := regionCommand{Seed: 1, Length: 2 * time.Second, Groups: 2, Pause: 100 * time.Millisecond}
	if err := region.Run(t.Context(), &out); err != nil || strings.Contains(out.String(), " 0 deliveries") {
		t.Fatalf("%v\n%s", err, &out)
	}
}

func TestEverySeedPlansWhatAClusterSurvivesAndTwentyHaveEveryFault(t *testing.T) {
	rounds, err := (&soakCommand{Seed: 1, Seeds: 100, Length: 17 * time.Second}).rounds()
	if err != nil {
		t.Fatal(err)
	}
	counts, total := map[string]int{}, 0
	for _, r := range rounds[:20] {
		for _, s := range r.steps {
			counts[s.kind()]++
		}
	}
	for _, f := range faults(false) {
		if total += counts[f.kind]; counts[f.kind] == 0 {
			t.Errorf("no seed has %q", f.kind)
		}
	}
	if total < 200 {
		t.Errorf("20 seeds have %d faults", total)
	}
	if plan(7, 3, false, time.Minute) != plan(7, 3, false, time.Minute+time.Nanosecond) {
		t.Error("one seed gave two plans")
	}
}

func TestAScenarioIsReadAsEditorsSaveIt(t *testing.T) {
	const text = "# Failover\r\n\r\nAt 5 s  Kill the leader, at 9s start it.\r\n\tat 1m:\u00a0set the clock of n2 off by -1.5 s # behind"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, content := range []string{text, "\ufeff" + text, utf16} {
		steps, err := parse(content, 3)
		var got string
		for _, s := range steps {
			got += fmt.Sprintf("%d %s %s|%s|%s\n", s.line, s.at, s.phrase, s.who, s.span)
		}
		if want := "3 5s kill WHO|the leader|0s\n3 9s start WHO|it|0s\n4 1m0s set the clock of WHO off by SPAN|n2|-1.5s\n"; got != want {
			t.Errorf("got %v:\n%s", err, got)
		}
	}
}

func TestAWrongLineIsNamedWithItsCause(t *testing.T) {
	for line, cause := range map[string]string{
		"kill the leader":                         `a step is "at", a time and an action`,
		"at 5 kill the leader":                    `"5" is no time`,
		"at 5s kil the leader":                    `"kil the leader" is no action`,
		"at 5s kill the boss":                     `"the boss" is no node`,
		"at 5s kill n4":                           "only n1 to n3",
		"at 5s start it":                          "no step before it names a node",
		"at 5s slow n1 by much":                   `"much" is no time`,
		"at 0s kill n1":                           "must be in order",
		"at 5s wipe every node":                   "one node at a time",
		"at 5s wipe n1, at 6s wipe n2":            "only one loss of data",
		"at 5s remove n1":                         "fewer than 3",
		"at 5s kill n1\x1b[2J and clear a screen": `n1\x1b[2j`,
	} {
		_, err := parse("at 1s heal\n\n"+line, 3)
		if err == nil || !strings.HasPrefix(err.Error(), "line 3,") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v", line, err)
		}
	}
}

package history

import (
	"testing"
	"time"
)

func TestWhatLeavesByADoorIsNeitherLostEarlyNorDoubled(t *testing.T) {
	took, left := Arrival{Name: "a", ID: "1", At: 1010 * ms, Taken: true}, Arrival{Name: "a", ID: "1", At: 1010 * ms}
	early := Arrival{Name: "a", ID: "1", At: 1009 * ms, Taken: true}
	for name, test := range map[string]struct {
		want     Promise
		stored   bool
		skew     time.Duration
		arrivals []Arrival
	}{
		"a second attempt":              {"", true, 0, []Arrival{left, took}},
		"a try that stored nothing":     {"", false, 0, nil},
		"a clock that is ahead":         {"", true, time.Second, []Arrival{early}},
		"a loss":                        {NeverLost, true, 0, nil},
		"a loss after an attempt":       {NeverLost, false, 0, []Arrival{left}},
		"a message that no one sent":    {NeverLost, false, 0, []Arrival{{Name: "b", Taken: true}}},
		"an early arrival":              {NeverEarly, true, 0, []Arrival{early}},
		"a stepped clock that was used": {NeverEarly, true, time.Hour, []Arrival{early}},
		"two messages from one sending": {DoneIsDone, true, 0, []Arrival{took, {Name: "a", ID: "2", At: 1020 * ms}}},
	} {
		got := Check(&History{
			Sendings: []Sending{{Name: "a", Began: 10 * ms, Delay: time.Second, Stored: test.stored}},
			Arrivals: test.arrivals, Skews: []Skew{{To: 2000 * ms, Offset: test.skew}},
		})
		if test.want == "" && len(got) > 0 || test.want != "" && (len(got) != 1 || got[0].Promise != test.want) {
			t.Errorf("%s: got %v, want %q", name, got, test.want)
		}
	}
}

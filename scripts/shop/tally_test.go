package main

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/morrow/morrow/client"
)

func TestTheCountingCatchesEachBrokenPromise(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(1e9+int64(second), 0) }
	// delivery is a poll that begins and ends at these seconds. It is acked a second later, if at all.
	type delivery struct {
		id                       string
		attempt, asked, received int
		acked                    bool
		payload                  string
	}
	good := delivery{id: "1:1", attempt: 1, asked: 9, received: 10, acked: true}
	for _, c := range []struct {
		want       string
		due        int
		deliveries []delivery
	}{
		{"", 10, []delivery{good}},
		{"", 10, []delivery{{"1:1", 1, 9, 10, false, ""}, {"1:1", 2, 15, 16, true, ""}}},
		{"1 lost", 10, nil},
		{"1 early", 11, []delivery{good}},
		{"1 early", 8, []delivery{{"1:1", 1, 8, 9, true, ""}}}, // the due time itself is too soon
		{"1 delivered again after a successful ack", 10, []delivery{good, {"1:1", 1, 12, 13, true, ""}}},
		{"1 delivered again after a successful ack", 10, []delivery{{"1:1", 2, 9, 10, true, ""}, good}},
		{"1 scheduled twice", 10, []delivery{good, {"1:2", 1, 9, 10, true, ""}}},
		{"1 lost, 1 garbled", 10, []delivery{{"1:1", 1, 9, 10, true, `{"order":0,"customer":"someone else"}`}}},
		{"1 garbled", 10, []delivery{good, {"1:2", 1, 9, 10, true, string(appendPayload(nil, 1))}}},
	} {
		tally := newTally(1)
		for _, d := range c.deliveries {
			m := &client.Message{ID: d.id, Attempt: d.attempt, Payload: appendPayload(nil, 0)}
			if d.payload != "" {
				m.Payload = []byte(d.payload)
			}
			tally.delivered(orderOf(m.Payload), m, at(d.asked), at(d.received))
			if d.acked {
				tally.acked(orderOf(m.Payload), m, at(d.received+1))
			}
		}
		tally.scheduled(0, client.Result{ID: "1:1", DeliverAt: at(c.due)}, at(10), at(1))

		r, got := tally.report(at(0)), ""
		if err := r.verdict(); err != nil {
			got = strings.TrimPrefix(err.Error(), "a promise was broken: ")
		}
		if got != c.want {
			var printed bytes.Buffer
			r.print(&printed)
			t.Errorf("%+v: got %q, want %q\n%s", c.deliveries, got, c.want, &printed)
		}
	}
}

func TestAPayloadIsJSON(t *testing.T) {
	var decoded struct{ Order int }
	if err := json.Unmarshal(appendPayload(nil, 17), &decoded); err != nil || decoded.Order != 17 {
		t.Fatal(decoded, err)
	}
}

package history

import (
	"testing"
	"time"
)

func TestAPromotionExcusesOnlyTheWritesAfterShippedAt(t *testing.T) {
	a := schedule(10, "a", 50)
	renamed := poll(300, "a", 50, 2)
	renamed.Messages[0].ID = "other"
	lostAck := func(tries int) Call {
		c := ack(90, "a", 1)
		c.Ended, c.Tries, c.Messages[0].Result = 210*ms, tries, Lost
		return c
	}
	for name, test := range map[string]struct {
		want  Promise
		calls []Call
	}{
		"a shipped message is lost":               {NeverLost, []Call{a}},
		"a message that was not shipped is lost":  {"", []Call{schedule(110, "a", 150)}},
		"a message of the new cluster is lost":    {NeverLost, []Call{schedule(210, "a", 250)}},
		"a shipped ack is undone":                 {DoneIsDone, []Call{a, poll(60, "a", 50, 1), ack(70, "a", 1), poll(300, "a", 50, 2)}},
		"an ack that was not shipped is undone":   {"", []Call{a, poll(60, "a", 50, 1), ack(120, "a", 1), poll(300, "a", 50, 2)}},
		"a shipped cancel is undone":              {DoneIsDone, []Call{a, answer(Cancel, 20, "a", Cancelled), poll(300, "a", 50, 1)}},
		"a cancel that was not shipped is undone": {"", []Call{a, answer(Cancel, 120, "a", Cancelled), poll(300, "a", 50, 1)}},
		"a shipped message gets another id":       {DoneIsDone, []Call{a, renamed, ack(310, "a", 2)}},
		"a lost message gets another id":          {"", []Call{schedule(110, "a", 50), poll(120, "a", 50, 1), renamed}},
		"an ack is repeated on the new cluster":   {"", []Call{a, poll(60, "a", 50, 1), lostAck(2)}},
		"an ack's only try is lost":               {NeverLost, []Call{a, poll(60, "a", 50, 1), lostAck(1)}},
		"the new cluster delivers early":          {NeverEarly, []Call{schedule(10, "a", 400), poll(300, "a", 400, 1), ack(310, "a", 1)}},
	} {
		var got Promise
		violations := Check(&History{
			Topics: []Topic{{Name: "t", Subscriptions: []Subscription{{Name: "s", Type: Shared, Lease: 100 * time.Millisecond}}}},
			Calls:  test.calls, Loss: Loss{ShippedAt: 100 * ms, Promoted: 200 * ms},
		})
		if len(violations) > 0 {
			got = violations[0].Promise
		}
		if got != test.want || len(violations) > 1 {
			t.Errorf("%s: want %q, got %v", name, test.want, violations)
		}
	}
}

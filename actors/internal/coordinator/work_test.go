package coordinator

import (
	"fmt"
	"testing"
	"time"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// delivered has a script note the names that polls get.
func (s *script) delivered(then func()) *[]string {
	var names []string
	s.afterStep = func(effects []Effect) {
		for _, e := range effects {
			if a, ok := e.(Answer); ok {
				s.must(a.Err)
				for _, g := range a.Leased.Grants {
					names = append(names, s.names[a.Leased.Records[g.Index].Slot])
				}
			}
		}
		then()
	}
	return &names
}

func TestNoStepGoesThroughALargeLeaseTable(t *testing.T) {
	const leases = 10 * maxWork
	for _, kind := range []string{"SHARED", "KEY_SHARED"} {
		for _, cause := range []string{"time", "a restart", "new settings"} {
			t.Run(kind+" after "+cause, func(t *testing.T) {
				s := quiet(t)
				s.do("sub s type:%s", kind)
				s.do("schedule m*%d/k*", leases)
				s.do("poll p s max=%d", leases)
				s.do("schedule fresh")
				if cause != "time" {
					s.do("wait 1m")
				}

				queued := func(l *backlog) int { return len(l.open.queue) + len(l.blocked.review.now) }
				watched := s.c.dispatchers["s"].backlog
				before, total := queued(watched), 0
				got := s.delivered(func() {
					l := s.c.dispatchers["s"].backlog
					if l != watched {
						watched, before = l, 0
					}
					n := queued(l)
					if max(n-before, before-n) > 3*maxWork {
						t.Fatalf("one step went from %d queued records and lanes to %d", before, n)
					}
					before, total = n, total+n
				})
				// The poll comes while the table is being walked, and must not pass what has yet to be found.
				switch s.elapsed += time.Minute; cause {
				case "a restart":
					s.c = New(orders, 0)
				case "new settings":
					s.subscribe("s", []string{"lease:20000"})
				}
				s.do("poll p s max=2")
				if fmt.Sprint(*got) != "[m1 m2]" || total < leases {
					t.Errorf("the poll got %v, and %d records were queued", *got, total)
				}

				s.do("ack s")
				s.do("poll p s")
				if fmt.Sprint(*got) != "[m1 m2 fresh]" {
					t.Errorf("after all were acked, the polls have got %v", *got)
				}
			})
		}
	}
}

func TestLastAttemptsAreDeadLetteredABatchAtATime(t *testing.T) {
	const leases = 3 * maxWork
	s := quiet(t)
	s.do("sub s max_attempts:1")
	s.do("schedule m*%d", leases)
	s.do("poll p s max=%d", leases)
	s.afterStep = func(effects []Effect) {
		for _, e := range effects {
			if d, ok := e.(DeadLetter); ok && len(d.Receipts) > maxDeadLetters {
				t.Fatalf("one effect names %d leases", len(d.Receipts))
			}
		}
	}
	if s.do("wait 1m"); s.topic().Held != 0 {
		t.Errorf("%d messages stay", s.topic().Held)
	}
}

// Each lane's second message is due before its first, so all of those come to the front and are blocked.
func TestAPollGetsPastMoreBlockedRecordsThanOneStepLooksAt(t *testing.T) {
	const keys = 2 * maxWork
	s := quiet(t)
	s.do("sub s type:KEY_SHARED")
	s.do("schedule first*%d/k* second*%[1]d/k*", keys)
	s.do("poll p s max=%d", 2*keys)
	for slot := range uint64(keys) {
		s.names[slot+1] = "first"
	}
	s.do("nack s 2s first")
	s.do("release s")
	s.do("wait 2s")
	got := s.delivered(func() {})
	if s.do("poll p s"); fmt.Sprint(*got) != "[first1]" {
		t.Errorf("the poll got %v", *got)
	}
}

func TestAMessageCostsEachWaitingSubscriptionAFewTurns(t *testing.T) {
	const subscriptions = 300
	s := quiet(t)
	for i := range subscriptions {
		s.do("sub s%d", i)
		s.do("poll p s%d wait=20s", i)
	}
	// A turn with a poll sets idleAt from the clock, which here differs in every step.
	turns := 0
	s.elapsed++
	got := s.delivered(func() {
		for _, d := range s.c.dispatchers {
			if d.idleAt.Equal(s.mono().Add(idleAfter)) {
				turns++
			}
		}
		s.elapsed++
	})

	if s.do("schedule tomorrow@24h"); turns != 0 {
		t.Errorf("a message that is not due cost %d turns", turns)
	}
	s.do("schedule now")
	for i := range subscriptions {
		s.do("poll p s%d wait=20s", i)
		s.do("nack s%d 1h", i)
	}
	if len(*got) != subscriptions || turns < subscriptions || turns > 4*subscriptions {
		t.Errorf("%d deliveries, polls and nacks cost %d turns", len(*got), turns)
	}
}

func TestRecordsAreFetchedAboutOnceForEachDelivery(t *testing.T) {
	const messages = 2 * fetchRecords
	for name, release := range map[string]bool{"released again": true, "drained": false} {
		t.Run(name, func(t *testing.T) {
			s := quiet(t)
			s.do("sub s")
			s.do("schedule m*%d", messages)
			s.do("seal")
			s.do("poll p s max=%d", messages)
			s.do("release s")
			fetches, fetched := 0, 0
			s.afterStep = func(effects []Effect) {
				for _, e := range effects {
					if f, ok := e.(Fetch); ok {
						fetches, fetched = fetches+1, fetched+len(f.At)
					}
				}
			}
			const polls = 500
			for range polls {
				if s.do("poll p s"); release {
					s.do("release s m1")
				}
			}
			if fetched < polls || fetched > 2*polls+10 || !release && fetches > 12 {
				t.Errorf("%d polls fetched %d records, in %d fetches", polls, fetched, fetches)
			}
		})
	}
}

func TestManySubscriptionsLoadAFewLargeRecordsAtATime(t *testing.T) {
	const subscriptions, size = 10 * maxTopicReads, 500_000
	s := quiet(t)
	s.do("memory 1000000")
	s.do("schedule m*2+%d@2s", size)
	s.do("seal")
	for i := range subscriptions {
		s.do("sub s%d", i)
		s.do("poll p s%d max=2 wait=20s", i)
	}
	var most int64
	got := s.delivered(func() {
		records := s.c.Loaded().Records
		for p := range s.polls {
			records += int64(len(p.batch.records))
		}
		most = max(most, records)
	})
	s.do("wait 2s")
	if len(s.polls) > 0 || len(*got) < subscriptions || most > ownLoadBytes/size+3*maxTopicReads {
		t.Errorf("%d polls wait, %d records went out, and %d were in memory at once", len(s.polls), len(*got), most)
	}
}

func TestSubscriptionsThatWaitForALostLedgerKeepNoOtherFromReading(t *testing.T) {
	s := quiet(t)
	s.do("sub done")
	for i := range 2 * maxTopicReads {
		s.do("sub behind%d", i)
	}
	s.do("schedule a")
	s.do("poll p done")
	s.do("seal")
	s.do("ack done a")
	s.do("schedule b")
	s.do("seal")
	s.do("lose 1")
	s.do("restart")
	for i := range 2 * maxTopicReads {
		s.do("poll p behind%d wait=20s", i)
	}
	got := s.delivered(func() {})
	s.do("poll p done")
	if s.do("wait 10ms"); fmt.Sprint(*got) != "[b]" {
		t.Errorf("the polls got %v", *got)
	}
}

func TestAPollThatHadNoTurnToReadIsNotToldOfDamage(t *testing.T) {
	const unread = 2 * maxTopicReads
	const subscriptions = int(loadPatience/readAgainAfter)*maxTopicReads + unread
	s := quiet(t)
	for i := range subscriptions {
		s.do("sub s%d", i)
	}
	s.do("schedule a")
	s.do("seal")
	s.do("hold read")
	reasons := map[morrowv1.Reason]int{}
	s.afterStep = func(effects []Effect) {
		for _, e := range effects {
			if a, ok := e.(Answer); ok {
				reasons[refusal.Reason(a.Err)]++
			}
		}
	}
	for i := range subscriptions {
		s.do("poll p s%d", i)
	}
	s.do("wait %s", loadPatience)
	if n := reasons[morrowv1.Reason_REASON_OVERLOADED]; n == 0 || n > unread || n+reasons[morrowv1.Reason_REASON_LEDGER_DAMAGED] != subscriptions {
		t.Errorf("the polls got %v", reasons)
	}
}

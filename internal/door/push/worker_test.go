package push

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const shortLease = `{"lease":"0.1s","push":{"url":"https://main","timeout":"60s","maxConcurrency":64}}`

var errUnavailable = connect.NewError(connect.CodeUnavailable, errors.New("not now"))

func TestAReplySlowerThanTheLeaseGetsNoSecondRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := simulate(t, shortLease, okAfter(map[string]time.Duration{"main": 50 * time.Second}))
		s.schedule(1, "", 0, nil)
		time.Sleep(time.Minute)
		if c := s.count(); len(s.arrivals("main")) != 1 || c.leases != 1 || c.acked != 1 {
			t.Errorf("the host got %v: %+v", s.arrivals("main"), c)
		}
	})
}

func TestNoSecondRequestOpensEvenIfTheLeaseRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := simulate(t, shortLease, okAfter(map[string]time.Duration{"main": 10 * time.Second}))
		s.edit(func() { s.extendErr = errUnavailable })
		s.schedule(1, "", 0, nil)
		time.Sleep(5 * time.Second)
		s.edit(func() { s.extendErr = nil })
		time.Sleep(time.Minute)
		if c := s.count(); s.busiest("main") != 1 || c.leases < 2 || c.acked != 1 {
			t.Errorf("the host had %d open: %+v", s.busiest("main"), c)
		}
	})
}

func TestRetryAfterIsWaitedOutWithinTheCapAndNeverSpins(t *testing.T) {
	start := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // synctest's
	for _, c := range []struct {
		status          int
		header, attempt string
		wait            time.Duration
	}{
		{429, "120", "1", 2 * time.Minute},
		{503, start.Add(90 * time.Second).Format(http.TimeFormat), "1", 90 * time.Second},
		{429, start.Add(-time.Hour).Format(http.TimeFormat), "1", time.Second},
		{429, "0", "1", time.Second},
		{503, "31536000", "1", time.Hour},
		{503, strings.Repeat("9", 30), "1", time.Hour},
		{429, "Fri, 31 Dec 9999 23:59:59 GMT", "1", time.Hour},
		{429, "soon", "2", fakeRetryDelay},
		{429, "-5", "2", fakeRetryDelay},
		{503, "", "2", fakeRetryDelay},
		{500, "120", "2", fakeRetryDelay},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := simulate(t, usual, func(*http.Request) *head { return reply(c.status, c.header) })
			s.schedule(1, "", 0, nil)
			time.Sleep(c.wait + time.Second/2)
			if got := s.arrivals("main"); len(got) != 2 || got[1].at.Sub(start) != c.wait || got[1].attempt != c.attempt {
				t.Errorf("%+v: the host got %v", c, got)
			}
		})
	}
}

func TestAVerdictIsRepeatedUntilItIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := simulate(t, usual, okAfter(map[string]time.Duration{"main": time.Millisecond}))
		s.edit(func() { s.settleErr = errUnavailable })
		s.schedule(7000, "", 0, nil)
		time.Sleep(5 * time.Second)
		if s.leased() > maxUnsettled+2*window {
			t.Errorf("the polls went on to %d messages", s.leased())
		}
		s.edit(func() { s.settleErr = nil })
		time.Sleep(5 * time.Second)
		if c := s.count(); c.acked != 7000 || len(s.arrivals("main")) != 7000 {
			t.Errorf("after %d requests: %+v", len(s.arrivals("main")), c)
		}
	})
}

func TestASubscriptionWithOneConsumerSendsOneAtATimeInOrder(t *testing.T) {
	for _, kind := range []string{"EXCLUSIVE", "FAILOVER"} {
		synctest.Test(t, func(t *testing.T) {
			s := simulate(t, `{"type":"SUBSCRIPTION_TYPE_`+kind+`",`+usual[1:], func(r *http.Request) *head {
				if time.Sleep(time.Millisecond); strings.HasSuffix(r.Header.Get("morrow-id"), "7") {
					time.Sleep(2 * maxUnsentFor)
				}
				return reply(http.StatusOK)
			})
			s.schedule(100, "", 0, nil)
			time.Sleep(time.Minute)
			for i, a := range s.arrivals("main") {
				if a.id != fmt.Sprint("1:", i) || a.attempt != "1" {
					t.Fatalf("%s: request %d was %v", kind, i, a)
				}
			}
			if s.count().acked != 100 || s.busiest("main") != 1 {
				t.Errorf("%s had %d open: %+v", kind, s.busiest("main"), s.count())
			}
		})
	}
}

func TestStopSettlesWhatEndsInTimeAndReleasesTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := simulate(t, usual, okAfter(map[string]time.Duration{"slow": time.Second}))
		s.schedule(1, "https://slow", 0, nil)
		s.schedule(500, "", 0, nil)
		time.Sleep(tick)
		began := time.Now()
		s.pusher.Stop()
		if c := s.count(); c.acked != 1 || c.failures+c.snoozes > 0 || c.leases <= 65 || s.leased() > 0 || time.Since(began) > stopGrace+tick {
			t.Errorf("after %v, %d are leased: %+v", time.Since(began), s.leased(), c)
		}
	})
}

func TestADeposedLeaderCutsOffItsRequestsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := simulate(t, usual, okAfter(nil))
		s.schedule(100, "", 0, nil)
		time.Sleep(time.Second)
		s.depose()
		synctest.Wait()
		if held := s.pusher.requests.Held(); held > 0 || len(s.arrivals("main")) != 64 {
			t.Errorf("%d bytes of requests are open, after %d in all", held, len(s.arrivals("main")))
		}
	})
}

func TestANodeThatMayCallNothingUsesNoAttemptsAndSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := newFakeQueue()
		p := newPusher(t, queue)
		p.transport = newReceivers(okAfter(nil))
		queue.schedule(1, "", 0, nil)
		assign(t.Context(), t, p, "hooks", usual)
		time.Sleep(time.Minute)
		if status := p.Status("hooks", "hooks"); queue.count().leases > 0 || !strings.Contains(status.String(), "--push-allow") {
			t.Errorf("%v, with %+v", status, queue.count())
		}
	})
}

func TestTheStatusKeepsTheLatestErrorsAndCountsTheirRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := simulate(t, usual, func(*http.Request) *head { return reply(http.StatusGone) })
		for i := range 2 * maxErrors {
			s.schedule(3, fmt.Sprintf("https://host-%d/token?token", i), time.Duration(i)*time.Second, nil)
		}
		time.Sleep(time.Minute)
		status := s.pusher.Status("hooks", "hooks")
		if len(status.Errors) != maxErrors || status.LastSuccessAt != nil || strings.Contains(status.String(), "token") || s.count().dead != 6*maxErrors {
			t.Fatalf("%v, with %+v", status, s.count())
		}
		if e := status.Errors[0]; e.Host != "host-39:443" || e.Count != 3 || e.Attempt != 1 || e.Reason != "the receiver answered 410 Gone" {
			t.Errorf("the latest is %v", e)
		}
	})
}

func TestAMessageThatCannotBeSentFailsWithItsCause(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{urlProperty, "", "morrow.push.url must be a URL"},
		{urlProperty, "file:///token", "must be a URL"},
		{urlProperty, "https://a/token\r\nHost: b", "must be a URL"},
		{urlProperty, "https://a/?token HTTP/1.0", "must be a URL"},
		{urlProperty, "https://me:token@a", "no user or password"},
		{urlProperty, "https://a:65536/token", "a port from 1 to 65535"},
		{urlProperty, "https://bücher.example/token", "xn--"},
		{urlProperty, "https://a/" + strings.Repeat("token", 500), "the limit is 2048"},
		{"Content-Type", "text/plain\n", "content-type must be printable ASCII"},
		{contentTypeProperty, "text/plain\r\nX-Token: token", "content-type must be printable ASCII"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := simulate(t, usual, okAfter(nil))
			m := &stored{Message: &morrowv1.Message{Id: "1:0", Attempt: 1, Properties: map[string]string{c.name: c.value}}}
			s.edit(func() { s.messages = append(s.messages, m) })
			synctest.Wait()
			if s.count().failures != 1 || !strings.Contains(m.reason, c.want) || strings.Contains(m.reason, "token") || len(s.seen) > 0 {
				t.Errorf("%+v failed with %q, after the requests %v", c, m.reason, s.seen)
			}
		})
	}
}

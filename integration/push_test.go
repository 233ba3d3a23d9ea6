package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Every call goes through a follower.
func TestPush(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Nodes: 3, Flags: []string{patientElections, allowLoopback, "--log-level=debug"}})
	together(t, c.Follower().JSON(), map[string]func(*topic){
		"requests pass the check of Standard Webhooks' library": requestsAreSigned,
		"secrets rotate, and outlast other changes":             secretsRotate,
		"a request carries the message's traceparent":           pushCarriesATraceparent,
		"a redirect fails and is not followed":                  redirectsFail,
		"403 for ever and 410 end in the dead-letter topic":     refusalsAreDeadLettered,
		"Retry-After uses no attempt":                           retryAfterSnoozes,
		"a reply slower than the lease gets one request":        slowRepliesGetOneRequest,
		"a hanging host holds up no other":                      func(q *topic) { hangingHostHoldsUpNoOther(q, c.Leader()) },
		"an ordering key goes out in order, one at a time":      keysArePushedInOrder,
		"push takes over from polls, and gives way to them":     pushTakesOverFromPolls,
	})
	for _, n := range c.Nodes() {
		if strings.Contains(n.Log()+fmt.Sprint(scrapeOf(newTopic(t, n.JSON()), n)), secretPart) {
			t.Errorf("%s shows a secret in its log or its metrics", n.ID)
		}
	}
}

// signers lists the secrets by which a request can be verified.
func signers(q *topic, p pushed) (secrets []string) {
	for _, secret := range []string{oldSecret, newSecret} {
		verifier, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			q.Fatal(err)
		}
		if verifier.Verify([]byte(p.body), p.Header) == nil {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

func failsFirst(p pushed, _ http.Header) int {
	if p.Get("morrow-attempt") == "1" {
		return http.StatusInternalServerError
	}
	return http.StatusNoContent
}

func requestsAreSigned(q *topic) {
	const key, payload = "größe +%41\r\nX-Injected: 1", "\x00\xff not text"
	r, other := newReceiver(q, failsFirst), newReceiver(q, nil)
	q.as("other").pushTo(other, "", "")
	q.pushTo(r, `,"secrets":`+jsonList([]string{oldSecret, newSecret}), `,"retryDelays":["0s"]`)
	id := q.schedule(&morrowv1.NewMessage{Key: key, Payload: []byte(payload), Properties: map[string]string{"content-type": "image/png", "private": "1"}})[0].Id
	q.awaitSettled()
	got := r.all()
	sameList(q, "attempts", r.attempts(), []string{payload + "#1", payload + "#2"})
	for _, p := range got {
		sameList(q, "signers", signers(q, p), []string{oldSecret, newSecret})
		topic, _ := url.PathUnescape(p.Get("morrow-topic"))
		sentKey, _ := url.QueryUnescape(p.Get("morrow-key"))
		sameList(q, "the request", []string{p.path, topic, sentKey, p.Get("morrow-id"), p.Get("content-type"), p.Get("webhook-id"), p.Get("x-injected") + p.Get("private")},
			[]string{"POST /hooks?token=1", q.name, key, id, "image/png", got[0].Get("webhook-id"), ""})
	}
	if unsigned := other.all()[0]; unsigned.Get("webhook-id") == got[0].Get("webhook-id") || unsigned.Get("webhook-signature") != "" {
		q.Errorf("another subscription, with no secret, sent %v", unsigned.Header)
	}
}

func secretsRotate(q *topic) {
	r := newReceiver(q, nil)
	q.pushTo(r, fmt.Sprintf(`,"secrets":[%q]`, oldSecret), "")
	for i, step := range []struct {
		change  string
		signers []string
	}{
		{`"lease":"20s"`, []string{oldSecret}},
		{fmt.Sprintf(`"push":{"url":%q}`, r.URL), []string{oldSecret}},
		{fmt.Sprintf(`"push":{"secrets":[%q],"keepSecrets":true}`, newSecret), []string{oldSecret, newSecret}},
		{fmt.Sprintf(`"push":{"secrets":[%q]}`, newSecret), []string{newSecret}},
	} {
		answer := do(q, q.PutSubscription, `"config":{%s}`, step.change)
		q.schedule(&morrowv1.NewMessage{})
		sameList(q, "signers", signers(q, r.await(i + 1)[i]), step.signers)
		if shown := answer.String() + q.describe().String(); strings.Contains(shown, secretPart) || int(answer.PushStatus.SecretCount) != len(step.signers) {
			q.Errorf("the calls show %s", shown)
		}
	}
}

func (q *topic) deadLetterReasons() (reasons []string) {
	q.awaitSettled()
	dead := q.sibling("orders-default-DLQ")
	for _, m := range do(dead, dead.Peek, "").Messages {
		reasons = append(reasons, m.Key+" after "+m.Properties["morrow.attempts"]+": "+m.Properties["morrow.reason"])
	}
	slices.Sort(reasons)
	return reasons
}

func redirectsFail(q *topic) {
	page := newReceiver(q, nil)
	r := newReceiver(q, func(_ pushed, reply http.Header) int {
		reply.Set("Location", page.URL)
		return http.StatusFound
	})
	q.pushTo(r, "", `,"maxAttempts":1`).schedule(dueNow("a")...)
	sameList(q, "dead letters", q.deadLetterReasons(), []string{"a after 1: the receiver answered 302 Found, and redirects are not followed"})
	sameList(q, "requests to the page", page.attempts(), nil)
}

func refusalsAreDeadLettered(q *topic) {
	r := newReceiver(q, func(p pushed, _ http.Header) int { return map[string]int{"forbidden": 403, "gone": 410}[p.body] })
	q.pushTo(r, "", `,"maxAttempts":3,"retryDelays":["0.01s"]`).schedule(dueNow("forbidden", "gone")...)
	sameList(q, "dead letters", q.deadLetterReasons(), []string{"forbidden after 3: the receiver answered 403 Forbidden", "gone after 1: the receiver answered 410 Gone"})
	counts := map[string]int64{}
	for _, e := range q.describe().Subscriptions[0].PushStatus.Errors {
		counts[e.Host+" "+e.Reason[len("the receiver answered "):]] = e.Count
	}
	host := r.Listener.Addr().String()
	same(q, "errors", fmt.Sprint(counts), fmt.Sprint(map[string]int64{host + " 403 Forbidden": 3, host + " 410 Gone": 1}))
}

func retryAfterSnoozes(q *topic) {
	var requests atomic.Int64
	r := newReceiver(q, func(_ pushed, reply http.Header) int {
		reply.Set("Retry-After", "0")
		return []int{429, 503, 200}[requests.Add(1)-1]
	})
	q.pushTo(r, "", `,"maxAttempts":1`).schedule(dueNow("a")...)
	q.awaitSettled()
	sameList(q, "attempts", r.attempts(), []string{"a#1", "a#1", "a#1"})
}

func slowRepliesGetOneRequest(q *topic) {
	open := make(chan struct{})
	r := newReceiver(q, heldUntil(open))
	q.pushTo(r, `,"timeout":"600s"`, `,"lease":"0.1s"`).schedule(dueNow("a")...)
	r.await(1)
	q.awaitRenewals("a")
	same(q, "open requests", len(r.all()), 1)
	close(open)
	q.awaitSettled()
}

func hangingHostHoldsUpNoOther(q *topic, leader *testcluster.Node) {
	const backlog, concurrency = 5000, 4
	hanging, healthy := newReceiver(q, heldUntil(nil)), newReceiver(q, nil)
	q.configure(bucketsOf(1000, 500)).pushTo(hanging, fmt.Sprintf(`,"timeout":"600s","maxConcurrency":%d`, concurrency), `,"maxAttempts":1`)
	q.schedule(dueNow(numbered("stuck", backlog)...)...)
	hanging.await(concurrency)
	same(q, "messages that no poll has touched", q.describe().Waiting, backlog-concurrency)

	for i := range 3 {
		q.schedule(addressed(healthy.URL, dueIn("healthy", 0))...)
		healthy.await(i + 1)
	}
	described := q.await("the backlog to be on disk", func(d *morrowv1.GetTopicResponse) bool {
		return d.Held == backlog && d.Subscriptions[0].Leased == concurrency
	})
	same(q, "dead letters", described.Subscriptions[0].DeadLetters, 0)
	same(q, "open requests", described.Subscriptions[0].PushStatus.OpenRequests, concurrency)
	same(q, "requests to the hanging host", len(hanging.all()), concurrency)
	metrics := scrapeOf(q, leader)
	same(q, "requests counted", metrics.sum("morrow_push_requests_total", q.name, `result="ok"`), 3)
	if deferred := metrics.sum("morrow_push_deferred_total", q.name); deferred < backlog-concurrency {
		q.Errorf("%v messages are counted as deferred", deferred)
	}
}

func keysArePushedInOrder(q *topic) {
	const keys, each = 5, 40
	var mu sync.Mutex
	done, busy := map[string]int{}, map[string]bool{}
	mark := func(key string, now bool, succeeded int) (was bool, before int) {
		mu.Lock()
		defer mu.Unlock()
		was, before = busy[key], done[key]
		busy[key], done[key] = now, before+succeeded
		return was, before
	}
	r := newReceiver(q, func(p pushed, reply http.Header) int {
		key, number, _ := strings.Cut(p.body, "/")
		if overlaps, next := mark(key, true, 0); overlaps || number != fmt.Sprint(next) {
			q.Errorf("%s came when %d was next, and the key busy: %v", p.body, next, overlaps)
		}
		if strings.HasSuffix(number, "3") && failsFirst(p, reply) != http.StatusNoContent {
			mark(key, false, 0)
			return http.StatusInternalServerError
		}
		mark(key, false, 1)
		return http.StatusOK
	})
	var messages []*morrowv1.NewMessage
	for i := range keys * each {
		key := fmt.Sprint(i % keys)
		messages = append(messages, &morrowv1.NewMessage{OrderingKey: key, Payload: fmt.Appendf(nil, "%s/%d", key, i/keys)})
	}
	q.pushTo(r, "", `,"type":"SUBSCRIPTION_TYPE_KEY_SHARED","maxAttempts":2,"retryDelays":["0.02s"]`).schedule(messages...)
	q.awaitSettled()
	same(q, "requests", len(r.all()), keys*(each+each/10))
}

func pushTakesOverFromPolls(q *topic) {
	r := newReceiver(q, nil)
	q.subscribe(`"type":"SUBSCRIPTION_TYPE_EXCLUSIVE","lease":"0.1s"`)
	ended := make(chan error)
	go func() {
		_, err := try(q, q.Poll, longWait+`,"consumer":"worker"`)
		ended <- err
	}()
	q.pushTo(r, "", "")
	if err := <-ended; err == nil || !strings.Contains(err.Error(), "pushes its messages") {
		q.Fatalf("a poll that waited ended with %v", err)
	}
	refused(q, morrowv1.Reason_REASON_PUSH_SUBSCRIPTION, q.Poll, `"consumer":"morrow-push"`)
	q.schedule(dueNow("pushed")...)
	q.awaitSettled()

	q.subscribe(`"paused":true`).schedule(dueNow("polled")...)
	do(q, q.PutSubscription, `"reset":["push","paused","type"]`)
	q.ack(q.receive("polled")...)
	sameList(q, "attempts", r.attempts(), []string{"pushed#1"})

	// The node's own polls must not bring a deleted topic back.
	do(q.pushTo(r, "", ""), q.DeleteTopic, "")
	refused(q, morrowv1.Reason_REASON_TOPIC_NOT_FOUND, q.GetTopic, "")
}

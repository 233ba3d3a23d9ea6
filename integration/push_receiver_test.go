package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	allowLoopback = "--push-allow=127.0.0.1"
	// Both secrets have secretPart in them.
	oldSecret, newSecret = "whsec_U0VDUkVUU0VDUkVUU0VDUkVUb2xkb2xk", "whsec_U0VDUkVUU0VDUkVUU0VDUkVUbmV3bmV3"
	secretPart           = "U0VDUkVU"
)

// receiver is a listener on loopback that keeps what is pushed to it.
type receiver struct {
	*httptest.Server
	q *topic

	mu  sync.Mutex
	got []pushed
}

type pushed struct {
	http.Header
	path, body string
	// gone is closed when the node hangs up.
	gone <-chan struct{}
}

// newReceiver answers with the status that answer returns, or with 200 if it is nil.
func newReceiver(q *topic, answer func(pushed, http.Header) int) *receiver {
	r := &receiver{q: q}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		p := pushed{request.Header, request.Method + " " + request.RequestURI, string(body), request.Context().Done()}
		r.mu.Lock()
		r.got = append(r.got, p)
		r.mu.Unlock()
		if answer != nil {
			w.WriteHeader(answer(p, w.Header()))
		}
	}))
	q.Cleanup(func() {
		r.Listener.Close()
		r.CloseClientConnections()
	})
	return r
}

// heldUntil is an answer of 200 that comes only once a channel is closed.
func heldUntil(open <-chan struct{}) func(pushed, http.Header) int {
	return func(p pushed, _ http.Header) int {
		select {
		case <-open:
		case <-p.gone:
		}
		return http.StatusOK
	}
}

func (r *receiver) all() []pushed {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.got)
}

func (r *receiver) await(n int) []pushed {
	r.q.Helper()
	r.q.eventually(func() error {
		if got := len(r.all()); got < n {
			return fmt.Errorf("%d of %d requests have come", got, n)
		}
		return nil
	})
	return r.all()
}

// attempts lists each request as its body and its attempt.
func (r *receiver) attempts() (list []string) {
	for _, p := range r.all() {
		list = append(list, p.body+"#"+p.Get("morrow-attempt"))
	}
	return list
}

// pushTo subscribes a receiver, with further members of the push config and then of the subscription's.
func (q *topic) pushTo(r *receiver, push, config string) *topic {
	q.Helper()
	return q.subscribe(fmt.Sprintf(`"push":{"url":%q%s}%s`, r.URL+"/hooks?token=1", push, config))
}

func addressed(url string, messages ...*morrowv1.NewMessage) []*morrowv1.NewMessage {
	for _, m := range messages {
		m.Properties = map[string]string{"morrow.push.url": url}
	}
	return messages
}

func (q *topic) awaitSettled() {
	q.Helper()
	q.await("nothing to be held", func(d *morrowv1.GetTopicResponse) bool { return d.Held == 0 })
}

// awaitRenewals returns once a message's lease has been extended past the end that it has now.
func (q *topic) awaitRenewals(key string) {
	q.Helper()
	end := do(q, q.Get, `"key":%q`, key).Subscriptions[0].LeaseExpiresAt.AsTime()
	q.eventually(func() error {
		if now := do(q, q.Get, `"key":%q`, key).Subscriptions[0].LeaseExpiresAt.AsTime(); !now.After(end) || time.Now().Before(end) {
			return fmt.Errorf("the lease that ended at %v now ends at %v", end, now)
		}
		return nil
	})
}

package client_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/client/morrowtest"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// The cluster calls a URL in three days, with no worker. The test server's clock skips the wait.
func Example_push() {
	server, err := morrowtest.Start()
	if err != nil {
		panic(err)
	}
	defer server.Close()
	c, ctx := server.Client, context.Background()

	const secret = "whsec_YSBzZWNyZXQgZm9yIHRoaXMgZXhhbXBsZQ=="
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		panic(err)
	}
	calls := make(chan string, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		calls <- fmt.Sprintf("%s %s, signed: %t", r.URL.Path, body, err == nil && verifier.Verify(body, r.Header) == nil)
	}))
	defer receiver.Close()

	push := &morrowv1.PushConfig{Url: receiver.URL + "/remind", Secrets: []string{secret}}
	_, err = c.Admin().PutSubscription(ctx, &morrowv1.PutSubscriptionRequest{Topic: "trials", Config: &morrowv1.SubscriptionConfig{Push: push}})
	if err != nil {
		panic(err)
	}
	const day = 24 * time.Hour
	_, err = c.ScheduleMany(ctx, "trials", []client.NewMessage{
		{Payload: []byte("customer-9"), Delay: 3 * day},
		{Payload: []byte("customer-9"), Delay: 6 * day, Properties: map[string]string{client.PushURLProperty: receiver.URL + "/close"}},
	}, nil)
	if err != nil {
		panic(err)
	}
	for range 2 {
		server.Advance(3 * day)
		fmt.Println(<-calls)
		if err := server.WaitSettled(ctx); err != nil {
			panic(err)
		}
	}
	// Output:
	// /remind customer-9, signed: true
	// /close customer-9, signed: true
}

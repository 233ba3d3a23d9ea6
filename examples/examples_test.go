//go:build examples

// These tests need python3 and node: go test -tags examples ./examples
package examples

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"
	"time"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/client/morrowtest"
)

func TestEachLanguageFailsOverAndSchedulesReceivesAndAcks(t *testing.T) {
	for interpreter, script := range map[string]string{"python3": "python/orders.py", "node": "node/orders.mjs"} {
		t.Run(interpreter, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			server := morrowtest.New(t)
			leaderless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusServiceUnavailable)
			}))
			defer leaderless.Close()

			out, err := exec.CommandContext(ctx, interpreter, script, leaderless.Listener.Addr().String(), server.Address).CombinedOutput()
			if err != nil || string(out) != "scheduled order-17\ndue: {\"order\":17}\n" {
				t.Fatalf("%v\n%s", err, out)
			}
			if m, err := server.Client.Get(ctx, "example-orders", client.ByKey("order-17")); !errors.Is(err, client.ErrMessageNotFound) {
				t.Fatal("the message was not acked:", m, err)
			}
		})
	}
}

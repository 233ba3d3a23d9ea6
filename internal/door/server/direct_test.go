package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

func TestADirectCallIsAnsweredAsConnectWould(t *testing.T) {
	service := fakeService{schedule: func(ctx context.Context, r *morrowv1.ScheduleRequest) error {
		if r.Topic == "waits" {
			<-ctx.Done()
			return ctx.Err()
		}
		return map[string]error{
			"refused": refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "max", "is wrong"),
			"full":    budget.ErrFull, "plain": errors.New("plain"), "cancelled": context.Canceled,
		}[r.Topic]
	}}
	direct, plain := startNode(t, service), startNode(t, service)
	plain.procedures[rpc.QueueServiceScheduleProcedure].direct = nil
	client := httpClient(t, false)
	answer := func(n *node, contentType, body, name, value string) string {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, n.url+rpc.QueueServiceScheduleProcedure, strings.NewReader(body))
		request.Header = http.Header{"Content-Type": {contentType}, name: {value}}
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		if response.Header.Del("Date"); response.StatusCode != http.StatusOK {
			response.Header.Del("Accept-Encoding") // as in the door's other refusals
		}
		return fmt.Sprint(response.Status, response.Header, string(content), err)
	}
	const timeout, version = "Connect-Timeout-Ms", "Connect-Protocol-Version"
	for _, c := range [][3]string{
		{"orders", version, "1"}, {"orders", version, "2"}, {strings.Repeat("t", 100), timeout, "60000"},
		{"refused", version, "1"}, {"full", version, "1"}, {"plain", version, "1"}, {"cancelled", version, "1"},
		{"waits", timeout, "1"}, {"waits", timeout, "0"}, {"orders", timeout, "-1"}, {"orders", timeout, "soon"}, {"orders", timeout, "00000000001"},
	} {
		for contentType, body := range map[string]string{
			"application/json": fmt.Sprintf(`{"topic":%q}`, c[0]), "application/proto": fmt.Sprintf("\n%c%s", len(c[0]), c[0]),
		} {
			if got, want := answer(direct, contentType, body, c[1], c[2]), answer(plain, contentType, body, c[1], c[2]); got != want {
				t.Errorf("%q as %s:\n got %s\nwant %s", c, contentType, got, want)
			}
		}
	}
	if got, want := direct.refused.Load(), plain.refused.Load(); got != want || got == 0 {
		t.Errorf("%d calls count as overloaded, want %d", got, want)
	}
}

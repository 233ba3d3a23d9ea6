package client

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestARequestIsWithdrawnOrSentButNeverBoth(t *testing.T) {
	for _, withdrawFirst := range []bool{true, false} {
		shared := newTicket()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader("body"))
		if err != nil {
			t.Fatal(err)
		}
		if shared.guard(request); withdrawFirst {
			shared.withdraw()
		}
		again, _ := request.GetBody() // a strings.Reader's cannot fail
		for _, body := range []io.Reader{again, request.Body} {
			_, err := io.ReadAll(body)
			if errors.Is(err, errWithdrawn) != withdrawFirst || shared.withdraw() != withdrawFirst {
				t.Errorf("withdrawn first: %v; reading: %v", withdrawFirst, err)
			}
		}
	}
}

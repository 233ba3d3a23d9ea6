package main

import (
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type requestIDFlag struct {
	RequestID string `name:"request-id" placeholder:"ID" help:"Makes the same command take effect once, for as long as the cluster remembers the id: ten minutes, or less on the busiest topics."`
}

// requestID makes one up if none is given. The client would too, but would keep it to itself.
func (f *requestIDFlag) requestID() string {
	if f.RequestID == "" {
		f.RequestID = rand.Text()
	}
	return f.RequestID
}

// withRequestID names the id in the error of a call that may have taken effect, unless it is too late to repeat it.
func (f *requestIDFlag) withRequestID(err error) error {
	if !errors.Is(err, client.ErrOutcomeUnknown) || refusal.Reason(err) == morrowv1.Reason_REASON_REQUEST_ID_FORGOTTEN {
		return err
	}
	return fmt.Errorf("%w; repeat it with --request-id %s, which the cluster remembers for ten minutes, or less on the busiest topics", err, f.RequestID)
}

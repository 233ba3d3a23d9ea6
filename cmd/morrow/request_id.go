package main

import (
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/morrow/morrow/client"
)

type requestIDFlag struct {
	RequestID string `name:"request-id" placeholder:"ID" help:"Makes it safe to run the same command again within ten minutes."`
}

// requestID makes one up if none is given. The client would too, but would keep it to itself.
func (f *requestIDFlag) requestID() string {
	if f.RequestID == "" {
		f.RequestID = rand.Text()
	}
	return f.RequestID
}

// withRequestID names the id in the error of a call that may have taken effect.
func (f *requestIDFlag) withRequestID(err error) error {
	if !errors.Is(err, client.ErrOutcomeUnknown) {
		return err
	}
	return fmt.Errorf("%w; it is safe to repeat within ten minutes with --request-id %s", err, f.RequestID)
}

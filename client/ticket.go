package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
)

var errWithdrawn = errors.New("the request was withdrawn")

// ticket marks a request that several callers share. It decides which came first: a caller's
// leaving, or the first byte of the body. It reaches the transport in the context.
type ticket struct {
	decide    sync.Once
	withdrawn bool
	ended     chan struct{} // closed after the last attempt
}

type ticketKey struct{}

func newTicket() *ticket { return &ticket{ended: make(chan struct{})} }

func (t *ticket) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, ticketKey{}, t)
}

// ticketIn is nil for a request that is not shared.
func ticketIn(ctx context.Context) *ticket {
	t, _ := ctx.Value(ticketKey{}).(*ticket)
	return t
}

// withdraw reports whether no node has seen the request. If so, none will.
func (t *ticket) withdraw() bool {
	t.decide.Do(func() { t.withdrawn = true })
	return t.withdrawn
}

// guard covers the copies of the body with which net/http repeats a request, too.
func (t *ticket) guard(request *http.Request) {
	request.Body = guardedBody{request.Body, t}
	if again := request.GetBody; again != nil {
		request.GetBody = func() (io.ReadCloser, error) {
			body, err := again()
			return guardedBody{body, t}, err
		}
	}
}

type guardedBody struct {
	io.ReadCloser
	ticket *ticket
}

func (b guardedBody) Read(p []byte) (int, error) {
	if b.ticket.decide.Do(func() {}); b.ticket.withdrawn {
		return 0, errWithdrawn
	}
	return b.ReadCloser.Read(p)
}

package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// forward passes the call to the leader as it came, and the answer back. The leader
// checks the token again.
func (s *Server) forward(callCtx context.Context, c *call, route Route, leader string, changed <-chan struct{}) error {
	ctx, end := context.WithCancel(callCtx)
	defer end()
	go s.watchLeader(ctx, route, leader, changed, end)

	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	request, err := s.requestTo(httptrace.WithClientTrace(ctx, trace), leader, c)
	if err != nil {
		return errDeclined
	}
	response, err := s.toLeader.RoundTrip(request)
	if _, undialled := errors.AsType[dialError](err); undialled || err != nil && !connected.Load() {
		s.Logger.Debug("cannot reach the leader", "address", leader, "error", err)
		return errDeclined
	}
	if err == nil {
		defer response.Body.Close()
		if response.Header.Get(declinedHeader) != "" {
			return errDeclined
		}
		// A call's own not_found has this status too, but never as plain text.
		if response.StatusCode == http.StatusNotFound && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
			return refusal.New(morrowv1.Reason_REASON_NODE_TOO_OLD, "",
				"node %s leads, and its release lacks this call: once every node runs this release, run `morrow cluster upgrade`", refusal.Quote(route.LeaderID()))
		}
		response.Header.Set(leaderHeader, leader)
		err = c.relay(response)
	}
	switch {
	case err == nil:
		return nil
	case c.reply.begun:
		panic(http.ErrAbortHandler) // no error can follow half a message, and it must not look whole
	case callCtx.Err() != nil:
		return interruption(callCtx)
	case refusal.Reason(err) == morrowv1.Reason_REASON_OVERLOADED:
		return err
	default:
		return refusal.New(morrowv1.Reason_REASON_LEADERSHIP_LOST, "", "the leader changed or went away under the call, and its outcome is unknown; repeat it with the same requestId")
	}
}

func (s *Server) requestTo(ctx context.Context, leader string, c *call) (*http.Request, error) {
	scheme := "http://"
	if s.Certs != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, scheme+leader+c.request.URL.Path, bytes.NewReader(c.body))
	if err != nil {
		return nil, err
	}
	for _, name := range [...]string{
		"Authorization", "Content-Type", "Te", "Grpc-Timeout", "Connect-Timeout-Ms",
		"Content-Encoding", "Grpc-Encoding", "Connect-Content-Encoding", partitionsHeader,
	} {
		if value, ok := c.request.Header[name]; ok {
			request.Header[name] = value
		}
	}
	s.passTrace(ctx, c.request.Header, request.Header)
	request.Header.Set(forwardedHeader, callerOf(c.request))
	return request, nil
}

// watchLeader ends a forwarded call once its leader is no longer the leader: one
// that is frozen or cut off would never answer.
func (s *Server) watchLeader(ctx context.Context, route Route, leader string, changed <-chan struct{}, end func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
		grace, cancel := context.WithTimeout(ctx, s.limits.handOverGrace)
		current, _, next, err := route.LeaderAddress(grace)
		if err != nil || current != leader {
			<-grace.Done()
			end()
		}
		cancel()
		changed = next
	}
}

// relay writes the leader's response. A single message is read whole first if there is room,
// so that losing the leader halfway still ends in a refusal. Otherwise it passes through at
// the caller's pace, and so keeps its room on the leader. One for a call in memory waits for room.
func (c *call) relay(response *http.Response) (err error) {
	w := c.reply
	w.reserve("")
	var head []byte
	whole := false
	if !c.streams {
		head, err = fill(response.Body, nil, maxRequestBytes, func(size int) error {
			switch {
			case size <= bufferedBytes || w.room.Try(size, nil):
				return nil
			case !c.inMemory:
				return budget.ErrFull
			case w.room.Wait(c.request.Context(), size) != nil:
				return errNoRoom()
			}
			return nil
		})
		if whole = errors.Is(err, io.EOF); err != nil && !whole && !errors.Is(err, budget.ErrFull) {
			return err
		}
	}
	if response.StatusCode != http.StatusOK {
		w.outcome.code = connect.CodeOf(refusalIn(response.StatusCode, head))
	}
	if !whole {
		w.queued = relayWindowBytes
	}
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	if _, err = w.Write(head); err == nil && !whole {
		_, err = io.Copy(flushing{w}, response.Body)
	}
	if err != nil {
		return err
	}
	if len(response.Trailer) > 0 {
		w.Flush() // or net/http declares a length, after which some clients read no trailers
	}
	for name, values := range response.Trailer {
		w.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}

type flushing struct{ reply *reply }

func (f flushing) Write(data []byte) (int, error) {
	defer f.reply.Flush()
	return f.reply.Write(data)
}

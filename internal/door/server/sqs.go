package server

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/door/sqs"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// sqsPort gives one request of the SQS door the path of every other call. The request is
// admitted once, and the calls that it makes, one after another, go under that permit.
type sqsPort struct {
	outer    call
	admitted bool
}

func (s *Server) serveSQS(w *reply, r *http.Request) {
	port := &sqsPort{outer: call{reply: w, request: r}}
	defer func() {
		if port.admitted {
			w.permit.release()
		}
	}()
	w.whole = true
	w.outcome.sqsError = s.SQS.Serve(w, r, port)
}

func (p *sqsPort) Admit(procedure string) ([]byte, error) {
	c, s := &p.outer, p.outer.reply.server
	c.procedure = s.procedures[procedure]
	if err := s.admitBody(c); err != nil {
		c.discardBody()
		s.observe(err)
		return nil, err
	}
	p.admitted = true
	return c.body, nil
}

func (p *sqsPort) Call(ctx context.Context, token, procedure string, request, response sqs.Message) error {
	outer, s := p.outer.reply, p.outer.reply.server
	body, err := request.MarshalVT()
	if err != nil {
		return err
	}
	r := (&http.Request{
		Method: http.MethodPost, URL: &url.URL{Path: procedure}, ProtoMajor: 2, RemoteAddr: outer.request.RemoteAddr,
		Header: http.Header{"Content-Type": {"application/proto"}},
	}).WithContext(ctx)
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	answer := &recording{header: http.Header{}, status: http.StatusOK}
	c := &call{procedure: s.procedures[procedure], reply: s.newReply(answer, r), request: r, body: body, inMemory: true}
	c.reply.permit = outer.permit

	// The door's answer takes over the room of the last reply, and so its place among this caller's.
	outer.room.Close()
	defer func() { outer.room = c.reply.room }()
	if ctx, err = s.authenticate(r); err == nil {
		err = s.complete(ctx, c)
	}
	switch {
	case err != nil:
		s.observe(err)
		return err
	case answer.status != http.StatusOK:
		return refusalIn(answer.status, answer.body)
	}
	return response.UnmarshalVT(answer.body)
}

// recording is the response to a call from within the node.
type recording struct {
	header http.Header
	status int
	body   []byte
}

func (r *recording) Header() http.Header    { return r.header }
func (r *recording) WriteHeader(status int) { r.status = status }

func (r *recording) Write(data []byte) (int, error) {
	r.body = append(r.body, data...)
	return len(data), nil
}

// refusalIn reads an error of the Connect protocol.
func refusalIn(status int, body []byte) error {
	var wire struct {
		Code    connect.Code
		Message string
		Details []struct{ Value string }
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return fmt.Errorf("the leader answered with the status %d: %w", status, err)
	}
	refused := connect.NewError(wire.Code, errors.New(wire.Message))
	for _, given := range wire.Details {
		reason := &morrowv1.Refusal{}
		if encoded, err := base64.RawStdEncoding.DecodeString(given.Value); err != nil || reason.UnmarshalVT(encoded) != nil {
			continue
		}
		if detail, err := connect.NewErrorDetail(reason); err == nil {
			refused.AddDetail(detail)
		}
	}
	return refused
}

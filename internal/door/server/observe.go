package server

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"connectrpc.com/connect"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/morrow/morrow/internal/door/sqs"
)

const (
	grpcStatusHeader  = "Grpc-Status"
	grpcStatusTrailer = http.TrailerPrefix + grpcStatusHeader
)

// callName is how metrics and spans name a call. A caller can cause no name of its own.
type callName struct{ door, service, method string }

// nameOf gives no door for a request that is no call.
func nameOf(r *http.Request, p *procedure) callName {
	switch {
	case sqs.Takes(r):
		return callName{"sqs", "AmazonSQS", sqs.ActionOf(r)}
	case p != nil:
		return p.name
	}
	return callName{}
}

// outcome is how a call has ended. The zero value is a success.
type outcome struct {
	code     connect.Code
	sqsError string
	status   int // of HTTP, if it was given
}

func (o outcome) String() string {
	switch {
	case o.sqsError != "":
		return o.sqsError
	case o.code != 0:
		return o.code.String()
	}
	return "ok"
}

// isOwnFault follows OpenTelemetry's conventions, by which a caller's mistake is no error of a server's span.
func (o outcome) isOwnFault() bool {
	switch o.code {
	case connect.CodeUnknown, connect.CodeDeadlineExceeded, connect.CodeUnimplemented, connect.CodeInternal, connect.CodeUnavailable, connect.CodeDataLoss:
		return true
	}
	return o.status >= http.StatusInternalServerError
}

// settle finds the code of an error that did not pass through this package: Connect's own, or the leader's.
func (o *outcome) settle(header http.Header) {
	if o.code != 0 || o.sqsError != "" {
		return
	}
	status := header[grpcStatusTrailer]
	if status == nil {
		status = header[grpcStatusHeader]
	}
	if len(status) > 0 {
		code, _ := strconv.ParseUint(status[0], 10, 8) // a node wrote it
		o.code = connect.Code(code)
	} else if o.status >= http.StatusBadRequest {
		o.code = connect.CodeUnknown
	}
}

// startSpan returns the request with a span in its context, if the node traces.
func (s *Server) startSpan(r *http.Request, name callName) *http.Request {
	if s.Tracer == nil {
		return r
	}
	caller := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	method := name.service + "/" + name.method
	ctx, _ := s.Tracer.Start(caller, method, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
		attribute.String("rpc.method", method), attribute.String("morrow.door", name.door), attribute.String("client.address", callerOf(r)),
	))
	return r.WithContext(ctx)
}

func (s *Server) traceTopic(ctx context.Context, topic string) {
	if s.Tracer != nil && topic != "" {
		trace.SpanFromContext(ctx).SetAttributes(attribute.String("messaging.destination.name", topic))
	}
}

// passTrace makes the leader's span a child of this node's or, if this one has none, of the caller's.
func (s *Server) passTrace(ctx context.Context, from, to http.Header) {
	if s.Tracer == nil {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(from))
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(to))
}

// report ends a call's span, and counts the call if this is the node that its caller reached.
// An error's text stays out of the span, since it may quote a key.
func (s *Server) report(w *reply, r *http.Request, name callName, began time.Time) {
	o := &w.outcome
	o.settle(w.Header())
	if !isForwarded(r) {
		s.Observer.Answered(name.door, name.method, o.String(), time.Since(began))
	} else if p := s.procedures[r.URL.Path]; o.code != 0 && p != nil && p.streams {
		// A stream has its error at the end of its body, which the node that passes it on does not read.
		w.Header().Set(grpcStatusTrailer, strconv.Itoa(int(o.code)))
	}
	if s.Tracer == nil {
		return
	}
	span := trace.SpanFromContext(r.Context())
	span.SetAttributes(attribute.String("rpc.response.status_code", o.String()))
	if o.isOwnFault() {
		span.SetStatus(codes.Error, o.String())
	}
	span.End()
}

package client

import (
	"context"
	"errors"
	"maps"
)

// TraceProperty is the property that names, in the W3C's form, the span in which a message was scheduled.
const TraceProperty = "traceparent"

// Tracer carries a trace from a Schedule to its handler. Package morrowotel has one for OpenTelemetry.
type Tracer interface {
	// Traceparent names the context's span. It is empty if there is none.
	Traceparent(ctx context.Context) string
	// StartHandler returns a handler's context, and what to call with its error. A snooze counts as none.
	StartHandler(ctx context.Context, topic, subscription string, message *Message) (context.Context, func(error))
}

// traceparent is empty for a call with the caller's request id. Its repeat must have the same content, and would come from another span.
func (c *Client) traceparent(ctx context.Context, requestID string) string {
	if c.tracer == nil || requestID != "" {
		return ""
	}
	return c.tracer.Traceparent(ctx)
}

// withTrace leaves the caller's map as it is, and a traceparent that is in it.
func withTrace(properties map[string]string, traceparent string) map[string]string {
	if traceparent == "" {
		return properties
	}
	traced := map[string]string{TraceProperty: traceparent}
	maps.Copy(traced, properties)
	return traced
}

var errNoReturn = errors.New("the handler did not return")

func (c *Client) traced(handler Handler) Handler {
	if c.tracer == nil {
		return handler
	}
	return func(ctx context.Context, m *Message) error {
		ctx, end := c.tracer.StartHandler(ctx, m.from.topic, m.from.subscription, m)
		failure := errNoReturn
		defer func() { end(failure) }()
		err := handler(ctx, m)
		if failure = err; errors.Is(err, errSnoozed) {
			failure = nil
		}
		return err
	}
}

// Package morrowotel carries OpenTelemetry's traces from a Schedule to its handler:
//
//	c, err := client.New(client.Config{Addresses: addresses, Tracer: morrowotel.New(otel.GetTracerProvider())})
//
// It stands apart so that a program without it compiles nothing of OpenTelemetry.
package morrowotel

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/morrow/morrow/client"
)

// New returns a tracer that runs each handler in a span of the provider's. The span starts
// a trace of its own and links to the scheduler's, which may have ended a year ago.
func New(provider trace.TracerProvider) client.Tracer { return tracer{provider.Tracer("morrow")} }

type tracer struct{ spans trace.Tracer }

func (tracer) Traceparent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[client.TraceProperty]
}

func (t tracer) StartHandler(ctx context.Context, topic, subscription string, m *client.Message) (context.Context, func(error)) {
	options := []trace.SpanStartOption{trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
		attribute.String("messaging.system", "morrow"),
		attribute.String("messaging.destination.name", topic),
		attribute.String("messaging.destination.subscription.name", subscription),
		attribute.String("messaging.message.id", m.ID),
	)}
	scheduler := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier(m.Properties))
	if link := trace.LinkFromContext(scheduler); link.SpanContext.IsValid() {
		options = append(options, trace.WithLinks(link))
	}
	ctx, span := t.spans.Start(ctx, "process "+topic, options...)
	return ctx, func(err error) {
		if err != nil {
			span.RecordError(err)
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}
}

"""Carries a trace from a Schedule to its handler, if OpenTelemetry's API is installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from ._model import Delivery
from ._verdict import Snooze

try:
    from opentelemetry import trace
    from opentelemetry.context import Context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    _installed = True
    _tracer, _w3c = trace.get_tracer("morrow"), TraceContextTextMapPropagator()
except ImportError:
    _installed = False

PROPERTY = "traceparent"


def traceparent() -> str:
    """Names the current span. It is empty if there is none."""
    carrier: dict[str, str] = {}
    if _installed and trace.get_current_span().get_span_context().is_valid:
        _w3c.inject(carrier)
    return carrier.get(PROPERTY, "")


@contextmanager
def handling(message: Delivery) -> Iterator[None]:
    """The span starts a trace of its own and links to the scheduler's, which may have ended a year ago."""
    if not _installed:
        yield
        return
    scheduler = trace.get_current_span(_w3c.extract(message.properties, Context())).get_span_context()
    with _tracer.start_as_current_span(
        f"process {message.topic}",
        context=Context(),
        kind=trace.SpanKind.CONSUMER,
        links=[trace.Link(scheduler)] if scheduler.is_valid else [],
        attributes={
            "messaging.system": "morrow",
            "messaging.destination.name": message.topic,
            "messaging.destination.subscription.name": message.subscription,
            "messaging.message.id": message.id,
        },
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield
        except Exception as error:
            if not isinstance(error, Snooze):
                span.record_exception(error)
                span.set_status(trace.StatusCode.ERROR, str(error))
            raise

// Carries a trace from a Schedule to its handler, if OpenTelemetry's API is installed.
import { createRequire } from "node:module";
import type * as OpenTelemetry from "@opentelemetry/api";
import { textOf } from "./errors.js";
import type { Delivery } from "./model.js";
import { Snooze } from "./verdict.js";

export const traceProperty = "traceparent";

const otel = (() => {
  try {
    return createRequire(import.meta.url)("@opentelemetry/api") as typeof OpenTelemetry;
  } catch {
    return undefined;
  }
})();

/** Names the current span, if there is one. The W3C's propagator is no part of the API package. */
export function traceparent(): string | undefined {
  const span = otel?.trace.getSpanContext(otel.context.active());
  if (!span || !otel?.isSpanContextValid(span)) return undefined;
  return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}`;
}

/** The span starts a trace of its own and links to the scheduler's, which may have ended a year ago. */
export function traced(message: Delivery, handle: () => unknown): unknown {
  if (!otel) return handle();
  const parts = /^(?!ff)[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})(?:-|$)/.exec(message.properties[traceProperty] ?? "");
  const [, traceId = "", spanId = "", flags = "0"] = parts ?? [];
  const context = { traceId, spanId, traceFlags: parseInt(flags, 16), isRemote: true };
  const options = {
    root: true,
    kind: otel.SpanKind.CONSUMER,
    links: otel.isSpanContextValid(context) ? [{ context }] : [],
    attributes: {
      "messaging.system": "morrow",
      "messaging.destination.name": message.topic,
      "messaging.destination.subscription.name": message.subscription,
      "messaging.message.id": message.id,
    },
  };
  return otel.trace.getTracer("morrow").startActiveSpan(`process ${message.topic}`, options, async (span) => {
    try {
      await handle();
    } catch (error) {
      if (!(error instanceof Snooze)) {
        span.recordException(error instanceof Error ? error : textOf(error));
        span.setStatus({ code: otel.SpanStatusCode.ERROR, message: textOf(error) });
      }
      throw error;
    } finally {
      span.end();
    }
  });
}

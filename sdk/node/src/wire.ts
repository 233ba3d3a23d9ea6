// Between the package's own types and the generated ones.
import { create, type DescEnum } from "@bufbuild/protobuf";
import {
  type Duration,
  durationFromMs,
  durationMs,
  type Timestamp,
  timestampDate,
  timestampFromDate,
} from "@bufbuild/protobuf/wkt";
import { OutcomeUnknownError } from "./errors.js";
import * as pb from "./gen/morrow/v1/queue_pb.js";
import type { Delivery, HistoryEntry, Message, NewMessage, OnConflict, Outcome, Repeat, Result } from "./model.js";
import { traceProperty } from "./tracing.js";

/** The API's limit on the messages or receipts in a call. */
export const maxItems = 10_000;

export function timestamp(name: string, time: Date | undefined): Timestamp | undefined {
  if (time === undefined) return undefined;
  if (!(time instanceof Date) || Number.isNaN(time.getTime())) throw new TypeError(`${name} is not a valid Date`);
  return timestampFromDate(time);
}

export function duration(name: string, ms: number | undefined): Duration | undefined {
  if (ms === undefined) return undefined;
  if (!Number.isSafeInteger(Math.ceil(ms)) || typeof ms !== "number")
    throw new TypeError(`${name} is not a number of milliseconds`);
  return durationFromMs(Math.ceil(ms));
}

/** As in the API, a misspelt `delayMs` must not mean "now". */
export function refuseUnknown(what: string, rest: object): void {
  const [name] = Object.keys(rest);
  if (name !== undefined) throw new TypeError(`${what}: there is no field ${JSON.stringify(name)}`);
}

const conflicts = new Map([
  ["keep", pb.OnConflict.UNSPECIFIED],
  ["replace", pb.OnConflict.REPLACE],
  ["supersede", pb.OnConflict.SUPERSEDE],
]);

export function onConflict(choice: OnConflict = "keep"): pb.OnConflict {
  const value = conflicts.get(choice);
  if (value === undefined) throw new TypeError(`onConflict must be one of ${[...conflicts.keys()].join(", ")}`);
  return value;
}

export function repeat({ cron, everyMs, months, timeZone, until, count, missedAll, ...rest }: Repeat): pb.Repeat {
  refuseUnknown("repeat", rest);
  const [every, missed] = [duration("everyMs", everyMs), missedAll ? pb.Missed.ALL : undefined];
  return create(pb.RepeatSchema, { cron, every, months, timeZone, until: timestamp("until", until), count, missed });
}

/** The result shares no memory with the message. */
export function newMessage(message: NewMessage, traceparent: string | undefined): pb.NewMessage {
  const { payload = "", properties, tags = [], deliverAt, delayMs, repeat: rule, ...plain } = message;
  const { key, orderingKey, id, delayLevel, deduplicationId, ...rest } = plain;
  refuseUnknown("a message", rest);
  if (typeof payload !== "string" && !(payload instanceof Uint8Array))
    throw new TypeError("payload must be a string or a Uint8Array");
  if (typeof tags === "string") throw new TypeError("tags must be an array of strings");
  return create(pb.NewMessageSchema, {
    ...{ key, orderingKey, id, delayLevel, deduplicationId },
    payload: Buffer.from(payload),
    properties: traceparent ? { [traceProperty]: traceparent, ...properties } : { ...properties },
    tags: [...tags],
    deliverAt: timestamp("deliverAt", deliverAt),
    delay: duration("delayMs", delayMs),
    repeat: rule && repeat(rule),
  });
}

const dateOf = (time: Timestamp | undefined) => time && timestampDate(time);

export function outcomeOf(schema: DescEnum, value: number | undefined): Outcome {
  const known = value ? schema.value[value] : undefined;
  return (known?.localName.toLowerCase() ?? "unknown") as Outcome;
}

export function resultOf(schema: DescEnum, r: pb.ScheduleResult | pb.RescheduleResponse): Result {
  return { outcome: outcomeOf(schema, r.outcome), id: r.id, deliverAt: dateOf(r.deliverAt) };
}

export function resultsOf({ results }: pb.ScheduleResponse, messages: number): Result[] {
  if (results.length !== messages) {
    throw new OutcomeUnknownError({
      code: "internal",
      message: `the server gave ${results.length} results for ${messages} messages`,
    });
  }
  return results.map((r) => resultOf(pb.ScheduleOutcomeSchema, r));
}

function repeatOf({ cron, every, months, timeZone, until, count, missed }: pb.Repeat): Repeat {
  return {
    cron,
    everyMs: every && durationMs(every),
    months,
    timeZone,
    until: dateOf(until),
    count,
    missedAll: missed === pb.Missed.ALL,
  };
}

export function messageOf(m: pb.Message = create(pb.MessageSchema)): Message {
  const { id, properties, key, orderingKey, tags, occurrence, attempt } = m;
  return {
    ...{ id, properties, key, orderingKey, tags, occurrence, attempt },
    payload: Buffer.from(m.payload), // a copy, so that one message does not keep its whole response in memory
    repeat: m.repeat && repeatOf(m.repeat),
    deliverAt: dateOf(m.deliverAt) ?? new Date(0),
    scheduledFor: dateOf(m.scheduledFor),
    leaseExpiresAt: dateOf(m.leaseExpiresAt),
  };
}

export function deliveriesOf(topic: string, subscription: string, response: pb.PollResponse): Delivery[] {
  return response.messages.map((m) => ({ ...messageOf(m), topic, subscription, receipt: m.receipt }));
}

export function entryOf({ message, outcome, finishedAt, subscription, consumer, attempt }: pb.HistoryEntry): HistoryEntry {
  return {
    ...{ subscription, consumer, attempt },
    message: messageOf(message),
    outcome: outcomeOf(pb.OutcomeSchema, outcome),
    finishedAt: dateOf(finishedAt) ?? new Date(0),
  };
}

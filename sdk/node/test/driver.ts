// Carries out the operations of sdk/scenarios.json for integration/sdk: a line of JSON in, and one out.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { context, trace } from "@opentelemetry/api";
import { NodeTracerProvider, type ReadableSpan } from "@opentelemetry/sdk-trace-node";
import { Client, DeadLetter, MorrowError, OutcomeUnknownError, Reason, RetryAfter, Snooze } from "morrow-client";
import type { Delivery, Message, NewMessage, OnConflict, Repeat } from "morrow-client";

/** Those of all operations. Each gets the ones that it needs. */
interface Arguments {
  addresses: string[];
  topic: string;
  messages: NewMessage[];
  repeat: Repeat;
  key: string;
  tag: string;
  cause: string;
  delayMs: number;
  id?: string;
  token?: string;
  ca?: string;
  span?: string;
  requestId?: string;
  onConflict?: OnConflict;
  deliverAt?: Date;
  from?: Date;
  dryRun?: boolean;
  patienceMs?: number;
  waitMs?: number;
  leaseMs?: number;
  graceMs?: number;
  timeoutMs?: number;
  concurrency?: number;
  bufferBytes?: number;
}

const causes: Record<string, Error> = {
  fail: new Error("it broke"),
  retry: new RetryAfter(1, "it broke"),
  snooze: new Snooze(1),
  dead: new DeadLetter("it broke"),
};

const keys = (messages: Delivery[]) => messages.map(({ key }) => key);
const show = (m: Message) => ({ ...m, payload: m.payload.toString(), everyMs: m.repeat?.everyMs });
const ref = ({ id, key }: Arguments) => (id ? { id } : { key });

function showError(error: unknown) {
  if (!(error instanceof MorrowError)) throw error;
  const { code, reason, field, message } = error;
  return { error: error instanceof OutcomeUnknownError ? "unknown" : "refused", code, reason: Reason[reason], field, message };
}

async function list<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

function connect({ addresses, token, ca, patienceMs }: Arguments): Record<string, (a: Arguments) => unknown> {
  const tls = ca ? { ca: readFileSync(ca) } : false;
  const c = new Client({ addresses, token, tls, patienceMs, logger: { warn: () => undefined } });
  const [stopping, finishing, runs] = [new AbortController(), new AbortController(), new Map<string, number>()];
  const finished = once(finishing.signal, "abort");
  const events: string[] = [];
  let polled: Delivery[] = [];
  let worked: Promise<unknown> | undefined;

  async function handle({ key, attempt, payload }: Delivery, signal: AbortSignal): Promise<void> {
    events.push(`${key} ${attempt}`);
    for (const link of (trace.getActiveSpan() as unknown as ReadableSpan).links) {
      events.push(`${key} links to ${link.context.traceId}-${link.context.spanId}`);
    }
    const [actions, run] = [payload.toString().split(","), runs.get(key) ?? 0];
    const action = actions[Math.min(run, actions.length - 1)] ?? "";
    runs.set(key, run + 1);
    if (action === "hold") await finished;
    if (action === "hang") {
      await once(signal, "abort");
      events.push(`${key} interrupted`);
      signal.throwIfAborted();
    }
    if (causes[action]) throw causes[action];
  }

  return {
    schedule: async ({ topic, messages, onConflict, requestId }) =>
      messages.length === 1 && messages[0]
        ? [await c.schedule(topic, messages[0], { onConflict, requestId })]
        : c.scheduleMany(topic, messages, { onConflict, requestId }),
    produce: async ({ topic, messages, bufferBytes }) => {
      const [producer, results] = [c.producer(topic, { bufferBytes }), new Array<Promise<unknown>>()];
      for (const message of messages) results.push((await producer.send(message)).result.catch(showError));
      return { close: await producer.close().catch(showError), results: await Promise.all(results) };
    },
    cancel: (a) => c.cancel(a.topic, ref(a)),
    cancelByTag: (a) => c.cancelByTag(a.topic, a.tag),
    reschedule: (a) => c.reschedule(a.topic, ref(a), a.deliverAt ?? { delayMs: a.delayMs }),
    get: (a) => c.get(a.topic, ref(a)),
    peek: async ({ topic, tag }) => (await list(c.peek(topic, { tag }))).map(show),
    history: async ({ topic, from }) =>
      (await list(c.history(topic, { from }))).map((entry) => ({ ...entry, key: entry.message.key })),
    replay: ({ topic, from, dryRun }) => c.replay(topic, { from, dryRun }),
    previewRepeat: ({ repeat, from }) => c.previewRepeat(repeat, { from }),
    poll: async ({ topic, waitMs }) => (polled = await c.poll(topic, { waitMs })).map(show),
    ack: () => c.ack(polled).then(keys),
    nack: ({ cause }) => c.nack(polled, { cause: causes[cause] }).then(keys),
    release: () => c.release(polled).then(keys),
    extend: ({ leaseMs }) => c.extend(polled, { leaseMs }).then(keys),
    purgeTopic: ({ topic }) => c.admin.purgeTopic({ topic }).then(() => null),
    deleteTopic: ({ topic }) => c.admin.deleteTopic({ topic }),
    work: ({ topic, concurrency, leaseMs, graceMs, timeoutMs }) => {
      worked = c.work(topic, handle, { concurrency, leaseMs, graceMs, timeoutMs, signal: stopping.signal }).catch(showError);
    },
    events: () => events,
    finish: () => finishing.abort(),
    join: () => worked,
    stop: () => {
      stopping.abort();
      return worked;
    },
  };
}

new NodeTracerProvider().register();
let operations: ReturnType<typeof connect> = {};
for await (const line of createInterface({ input: process.stdin })) {
  const withDates = (name: string, value: unknown) =>
    name === "deliverAt" || name === "from" ? new Date(value as string) : value;
  const step = JSON.parse(line, withDates) as { do: string; with: Arguments };
  const operation = step.do === "connect" ? (a: Arguments) => void (operations = connect(a)) : operations[step.do];
  if (!operation) throw new Error(`there is no operation ${step.do}`);
  const [traceId = "", spanId = ""] = step.with.span?.split("-") ?? [];
  const inSpan = trace.setSpanContext(context.active(), { traceId, spanId, traceFlags: 1 });
  const result = await Promise.resolve(context.with(inSpan, () => operation(step.with))).catch(showError);
  console.log(JSON.stringify(result ?? null).replaceAll(".000Z", "Z"));
}
process.exit(); // a worker must not outlive the test

import { timestampDate } from "@bufbuild/protobuf/wkt";
import { extend, settle } from "./deliveries.js";
import { AdminService } from "./gen/morrow/v1/admin_pb.js";
import { CancelOutcomeSchema, QueueService, RescheduleOutcomeSchema } from "./gen/morrow/v1/queue_pb.js";
import type { CancelCounts, Delivery, HeldMessage, HistoryEntry, Message, NewMessage } from "./model.js";
import type { Outcome, Ref, Repeat, Result, When } from "./model.js";
import type { CallOptions, CancelOptions, ChangeOptions, ClientOptions, HistoryOptions, PeekOptions } from "./options.js";
import type { PollOptions, ReplayOptions, ScheduleOptions, Service } from "./options.js";
import { Producer, type ProducerOptions } from "./producer.js";
import { serviceOf } from "./retry.js";
import { Route } from "./route.js";
import { traceparent } from "./tracing.js";
import { Transport } from "./transport.js";
import { acked, failed, released } from "./verdict.js";
import * as wire from "./wire.js";
import { type Handler, work, type WorkOptions } from "./worker.js";

const pageSize = 1000;

/**
 * Talks to one cluster. One is enough for a program.
 *
 * A call that fails throws a `RefusedError` or an `OutcomeUnknownError`. The client's own repeats never double a change.
 */
export class Client {
  /** Every call of the QueueService in its generated types, with the same failover. */
  readonly queue: Service<typeof QueueService>;
  /** Every call of the AdminService but Backup, likewise. */
  readonly admin: Service<typeof AdminService>;
  readonly #transport: Transport;
  readonly #logger: NonNullable<ClientOptions["logger"]>;

  /** Makes no connection, so it works while the cluster is down. */
  constructor(options: ClientOptions) {
    const { addresses, patienceMs = 60_000, logger = console } = options;
    const caller = { route: new Route(addresses), transport: new Transport(options), patienceMs, agelessUntil: -Infinity };
    this.queue = serviceOf(caller, QueueService);
    this.admin = serviceOf(caller, AdminService);
    this.#transport = caller.transport;
    this.#logger = logger;
  }

  /** Ends the open calls and the connections. Close producers and stop workers first. */
  close(): void {
    this.#transport.close();
  }

  /** Returns a producer, which must be closed. */
  producer(topic: string, options: ProducerOptions = {}): Producer {
    return new Producer(this.queue, topic, options);
  }

  /**
   * Gives each due message to the handler, and acks it unless that throws, until the signal is aborted. It resolves once
   * every handler has returned. It outlasts an outage, and logs it. A refusal that waiting cannot cure, such as a missing
   * right, stops it in the same way and is thrown.
   */
  work(topic: string, handler: Handler, options: WorkOptions = {}): Promise<void> {
    return work({ queue: this.queue, admin: this.admin, logger: this.#logger }, topic, handler, options);
  }

  /** Stores a message. When it resolves, the message is on the disks of a majority. */
  async schedule(topic: string, message: NewMessage, options?: ScheduleOptions): Promise<Result> {
    return (await this.scheduleMany(topic, [message], options))[0] as Result;
  }

  /** Stores 1 to 10,000 messages in one call, and returns a result for each. */
  async scheduleMany(topic: string, messages: readonly NewMessage[], options: ScheduleOptions = {}): Promise<Result[]> {
    const { onConflict, requestId, signal, ...rest } = options;
    wire.refuseUnknown("the options of a schedule", rest);
    // The caller's own repeat must have the same content, and would come from another span.
    const parent = requestId ? undefined : traceparent();
    const request = {
      topic,
      requestId,
      onConflict: wire.onConflict(onConflict),
      messages: messages.map((m) => wire.newMessage(m, parent)),
    };
    return wire.resultsOf(await this.queue.schedule(request, { signal }), request.messages.length);
  }

  /** Removes a message by id, or all that are held under a key, which ends a series. The outcome says if it was in time. */
  async cancel(topic: string, { id, key }: Ref, { deadLetters, requestId, signal }: CancelOptions = {}): Promise<Outcome> {
    const request = { topic, ids: id ? [id] : [], keys: key ? [key] : [], deadLetters, requestId };
    return wire.outcomeOf(CancelOutcomeSchema, (await this.queue.cancel(request, { signal })).outcomes[0]);
  }

  /** Cancels every held message that has a tag. It works in steps: after an error some may be gone already. */
  async cancelByTag(topic: string, tag: string, { deadLetters, requestId, signal }: CancelOptions = {}): Promise<CancelCounts> {
    const counts = await this.queue.cancelByTag({ topic, tag, deadLetters, requestId }, { signal });
    return { cancelled: Number(counts.cancelled), cancelledAfterDelivery: Number(counts.cancelledAfterDelivery) };
  }

  /** Gives a waiting message a new due time. It keeps its id. */
  async reschedule(topic: string, { id, key }: Ref, when: When, { requestId, signal }: ChangeOptions = {}): Promise<Result> {
    const deliverAt = when instanceof Date ? wire.timestamp("when", when) : undefined;
    const delay = wire.duration("delayMs", (when as { delayMs?: number } | undefined)?.delayMs);
    if (!deliverAt && !delay) throw new TypeError("reschedule needs a time: a Date, or { delayMs }");
    const response = await this.queue.reschedule({ topic, id, key, deliverAt, delay, requestId }, { signal });
    return wire.resultOf(RescheduleOutcomeSchema, response);
  }

  /** Returns a held message, or is refused with the code `not_found`. By key it is the one scheduled last. */
  async get(topic: string, { id, key }: Ref, options?: CallOptions): Promise<HeldMessage> {
    const { message, waiting } = await this.queue.get({ topic, id, key }, options);
    return { ...wire.messageOf(message), waiting };
  }

  /** Lists held messages in due order, and takes no lease. */
  async *peek(topic: string, { subscription, tag, signal, ...times }: PeekOptions = {}): AsyncGenerator<Message, void> {
    const request = { topic, subscription, tag, ...range(times), pageSize, pageToken: "" };
    do {
      const page = await this.queue.peek(request, { signal });
      yield* page.messages.map((m) => wire.messageOf(m));
      request.pageToken = page.nextPageToken;
    } while (request.pageToken);
  }

  /** Lists what became of the messages of a topic that has a retention, in the order in which they were first due. */
  async *history(
    topic: string,
    { id, key, tag, subscription, signal, ...times }: HistoryOptions = {},
  ): AsyncGenerator<HistoryEntry, void> {
    const request = { topic, id, key, tag, subscription, ...range(times), pageSize, pageToken: "" };
    do {
      const page = await this.queue.history(request, { signal });
      yield* page.entries.map(wire.entryOf);
      request.pageToken = page.nextPageToken;
    } while (request.pageToken);
  }

  /** Gives retained messages to one subscription again, and returns how many. */
  async replay(topic: string, { subscription, ids, dryRun, requestId, signal, ...times }: ReplayOptions): Promise<number> {
    return Number(
      (await this.admin.replay({ topic, subscription, ids, dryRun, requestId, ...range(times) }, { signal })).messages,
    );
  }

  /** Returns the first due times of a series whose message has the time `from`, or now. It stores nothing. */
  async previewRepeat(
    repeat: Repeat,
    { from, count, signal }: CallOptions & { from?: Date; count?: number } = {},
  ): Promise<Date[]> {
    const { times } = await this.queue.previewRepeat(
      { repeat: wire.repeat(repeat), from: wire.timestamp("from", from), count },
      { signal },
    );
    return times.map((time) => timestampDate(time));
  }

  /** Leases the messages that are due, the earliest first. */
  async poll(
    topic: string,
    { subscription = "", max, waitMs, leaseMs, consumer, signal }: PollOptions = {},
  ): Promise<Delivery[]> {
    const [wait, lease] = [wire.duration("waitMs", waitMs), wire.duration("leaseMs", leaseMs)];
    return wire.deliveriesOf(
      topic,
      subscription,
      await this.queue.poll({ topic, subscription, max, wait, lease, consumer }, { signal }),
    );
  }

  /** Ends deliveries for good. Like the three calls below, it returns those that were over already. */
  ack(messages: readonly Delivery[], options?: CallOptions): Promise<Delivery[]> {
    return settle(this.queue, acked, messages, options);
  }

  /** Ends deliveries as if a handler had thrown the cause, which may be a RetryAfter, Snooze or DeadLetter. */
  nack(messages: readonly Delivery[], { cause = "", signal }: CallOptions & { cause?: unknown } = {}): Promise<Delivery[]> {
    return settle(this.queue, failed(cause), messages, { signal });
  }

  /** Hands messages out again at once, in their old place and with no attempt used. */
  release(messages: readonly Delivery[], options?: CallOptions): Promise<Delivery[]> {
    return settle(this.queue, released, messages, options);
  }

  /** Makes leases end that long from now, or after the subscription's lease. */
  extend(messages: readonly Delivery[], { leaseMs, signal }: CallOptions & { leaseMs?: number } = {}): Promise<Delivery[]> {
    return extend(this.queue, leaseMs, messages, { signal });
  }
}

/** A misspelt option must not widen what is listed or replayed. */
function range({ from, to, ...rest }: { from?: Date; to?: Date }) {
  wire.refuseUnknown("the options", rest);
  return { from: wire.timestamp("from", from), to: wire.timestamp("to", to) };
}

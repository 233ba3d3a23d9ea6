import type { Queue } from "./deliveries.js";
import { closed, interruption, MorrowError, OutcomeUnknownError, RefusedError, textOf } from "./errors.js";
import type * as pb from "./gen/morrow/v1/queue_pb.js";
import { Reason } from "./gen/morrow/v1/refusal_pb.js";
import type { NewMessage, OnConflict, Result } from "./model.js";
import type { CallOptions } from "./options.js";
import { onAbort } from "./time.js";
import { traceparent } from "./tracing.js";
import * as wire from "./wire.js";

// Large enough to spread the cost of a synced write, and small enough to hold up no other call.
const batchBytes = 1 << 20;
// After so many refusals a part is split, or a batch of bad messages would be sent once for each.
const maxResends = 8;

export interface ProducerOptions {
  onConflict?: OnConflict;
  /** Bounds the messages that have no result yet: 16 MiB by default. A larger message is let in alone. */
  bufferBytes?: number;
}

interface Item {
  readonly message: pb.NewMessage;
  readonly weight: number;
  resolve(result: Result): void;
  reject(error: MorrowError): void;
}

/**
 * Schedules messages on one topic in batches.
 *
 * It adds no delay: a message goes out at once, or with all that gather while the batch before it is under way. Messages are stored
 * in the order of their sends, also across a failover, except for one whose outcome is unknown. A message that is refused fails alone.
 */
export class Producer {
  readonly #queue: Queue;
  readonly #form: { topic: string; onConflict: pb.OnConflict };
  readonly #limit: number;
  #used = 0;
  /** The sends that wait for room, in order, with what lets each go on. */
  readonly #waiting = new Map<Item, () => void>();
  readonly #buffer = new Set<Item>();
  #sending: Promise<void> | undefined;
  #closed = false;
  readonly #abort = new AbortController();
  #failed = 0;
  #failure: MorrowError | undefined;

  constructor(queue: Queue, topic: string, { onConflict, bufferBytes = 16 << 20 }: ProducerOptions) {
    this.#queue = queue;
    this.#form = { topic, onConflict: wire.onConflict(onConflict) };
    this.#limit = bufferBytes;
  }

  /** Copies a message into the buffer, and waits only while that is full. The signal limits that wait alone. `result` need not be awaited. */
  async send(message: NewMessage, { signal }: CallOptions = {}): Promise<{ result: Promise<Result> }> {
    if (this.#closed) throw new RefusedError(closed);
    const copy = wire.newMessage(message, traceparent());
    let item!: Item;
    const result = new Promise<Result>((resolve, reject) => (item = { message: copy, weight: weigh(copy), resolve, reject }));
    result.catch(() => undefined); // close reports it
    let forget: (() => void) | undefined;
    await new Promise<void>((resolve, reject) => {
      this.#waiting.set(item, resolve);
      forget = onAbort(signal, () => {
        if (signal && this.#waiting.delete(item)) reject(new RefusedError(interruption(signal)));
        this.#admit();
      });
      this.#admit();
    });
    forget?.();
    return { result };
  }

  /** Waits until each message has its result, and throws if any ever failed. If the signal is aborted first, the rest fail. */
  async close({ signal }: CallOptions = {}): Promise<void> {
    this.#closed = true;
    const forget = onAbort(signal, () => this.#abort.abort(signal?.reason));
    await this.#sending;
    forget();
    if (!this.#failure) return;
    const { code, reason, field, message } = this.#failure;
    const failure = { code, reason, field, message: `${this.#failed} of the messages failed, one with: ${message}` };
    throw this.#failure instanceof OutcomeUnknownError ? new OutcomeUnknownError(failure) : new RefusedError(failure);
  }

  #admit(): void {
    for (const [item, resume] of this.#waiting) {
      if (this.#used > 0 && this.#used + item.weight > this.#limit) return;
      this.#waiting.delete(item);
      this.#used += item.weight;
      this.#buffer.add(item);
      this.#sending ??= this.#drain();
      resume();
    }
  }

  /** One batch at a time: a second could overtake the repeat of the first. */
  async #drain(): Promise<void> {
    await new Promise((resolve) => setImmediate(resolve)); // so that the sends of this turn go together
    while (this.#buffer.size > 0) {
      const batch: Item[] = [];
      let weight = 0;
      for (const item of this.#buffer) {
        if (batch.length === wire.maxItems || (weight > 0 && weight + item.weight > batchBytes)) break;
        this.#buffer.delete(item);
        batch.push(item);
        weight += item.weight;
      }
      await this.#store(batch);
      this.#used -= weight;
      this.#admit();
    }
    this.#sending = undefined;
  }

  /** Halves a part whose refusal names no message. Returns the refusal of a full quota, which later messages share. */
  async #store(part: Item[]): Promise<MorrowError | undefined> {
    for (let sends = 0; sends < maxResends; sends++) {
      const error = part.length > 0 ? await this.#send(part) : undefined;
      if (!error) return undefined;
      const [name, index] = /^messages\[(\d+)\]/.exec(error.field) ?? [];
      if (name && mayBlameAMessage(error) && Number(index) < part.length) {
        const [message, field] = [error.message.replace(name, "messages[0]"), error.field.replace(name, "messages[0]")];
        this.#fail(part.splice(Number(index), 1), new RefusedError({ code: error.code, reason: error.reason, message, field }));
        continue;
      }
      const full = error instanceof RefusedError && error.reason === Reason.QUOTA_EXCEEDED;
      if (part.length > 1 && (full || mayBlameAMessage(error))) break;
      this.#fail(part, error);
      return full ? error : undefined;
    }
    const second = part.splice(part.length >> 1);
    const quota = await this.#store(part);
    if (quota) this.#fail(second, quota);
    return quota ?? this.#store(second);
  }

  async #send(part: Item[]): Promise<MorrowError | undefined> {
    try {
      const response = await this.#queue.schedule({ ...this.#form, messages: part.map((item) => item.message) }, this.#abort);
      wire.resultsOf(response, part.length).forEach((result, i) => part[i]?.resolve(result));
      return undefined;
    } catch (cause) {
      // Any other error is that of a field which cannot be encoded.
      return cause instanceof MorrowError ? cause : new RefusedError({ code: "invalid_argument", message: textOf(cause), cause });
    }
  }

  #fail(items: Item[], error: MorrowError): void {
    this.#failed += items.length;
    if (!this.#failure || (error instanceof OutcomeUnknownError && this.#failure instanceof RefusedError)) this.#failure = error;
    for (const item of items) item.reject(error);
  }
}

/** Roughly what a message takes in a request. */
function weigh({ payload, key, orderingKey, id, deduplicationId, tags, properties }: pb.NewMessage): number {
  const texts = [key, orderingKey, id, deduplicationId, ...tags, ...Object.entries(properties).flat()];
  return texts.reduce((sum, text) => sum + 16 + Buffer.byteLength(text), 32 + payload.length);
}

/** Whether a refused call might pass without some of its messages. */
function mayBlameAMessage(error: MorrowError): boolean {
  const ofContent = ["invalid_argument", "failed_precondition"].includes(error.code) || error.reason === Reason.REQUEST_TOO_LARGE;
  return error instanceof RefusedError && error.field !== "topic" && ofContent;
}

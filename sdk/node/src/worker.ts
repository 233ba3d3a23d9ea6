import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { durationMs } from "@bufbuild/protobuf/wkt";
import { extend, type Queue, settle } from "./deliveries.js";
import { MorrowError, ofCall, OutcomeUnknownError } from "./errors.js";
import type { AdminService } from "./gen/morrow/v1/admin_pb.js";
import { Reason } from "./gen/morrow/v1/refusal_pb.js";
import type { Delivery } from "./model.js";
import type { ClientOptions, Service } from "./options.js";
import { lastPauseMs } from "./retry.js";
import { after, now, onAbort, sleep } from "./time.js";
import { traced } from "./tracing.js";
import { acked, failed, released, type Verdict } from "./verdict.js";
import { deliveriesOf, duration, maxItems, refuseUnknown } from "./wire.js";

// That of a subscription which the first poll creates.
const defaultLeaseMs = 30_000;
// A worker that stops lets its poll end. An aborted one may have taken messages all the same, and each would lose an attempt.
const pollWaitMs = 1000;
// How long a stopped worker with no handler left waits for the cluster.
const lastCallsMs = 10_000;
// How long polls carry no acks after one that did has failed, as at format 1.
const acksApartMs = 60_000;
// How long acks may hold polling up. Their partition may be down while others are not.
const ackPatienceMs = 5000;
const settleCalls = 16;

/**
 * Works on a message that is due. A message can come more than once, so a handler must be safe to repeat. It should give up
 * soon after its signal is aborted: the lease is then lost, or the timeout or the grace is over.
 */
export type Handler = (message: Delivery, signal: AbortSignal) => unknown;

export interface WorkOptions {
  /** Stops the worker. Handlers get the grace, and the messages of those that are then interrupted are released. */
  signal?: AbortSignal;
  subscription?: string;
  /** How many handlers run at once: 10 by default. */
  concurrency?: number;
  /** How long a message is stuck if the worker dies. It is extended while the handler runs. The subscription's by default. */
  leaseMs?: number;
  /** Aborts a handler's signal after this long. The error that follows uses an attempt. */
  timeoutMs?: number;
  /** How long handlers may go on once the worker stops: 10 s by default. */
  graceMs?: number;
  /** Names the worker to an EXCLUSIVE or FAILOVER subscription. It is random by default. */
  consumer?: string;
}

interface Cluster {
  readonly queue: Queue;
  readonly admin: Service<typeof AdminService>;
  readonly logger: NonNullable<ClientOptions["logger"]>;
}

/** A message that a worker has, from the poll until it is settled. */
interface Held {
  readonly message: Delivery;
  readonly interrupt: AbortController;
  /** By this process's clock. */
  expires: number;
  lost?: boolean;
  /** The worker has interrupted it, for no fault of the handler's. */
  withdrawn?: boolean;
  handled?: boolean;
}

/** Each group has calls of its own, so that one without a leader holds up no other. */
interface Group {
  /** Verdicts that are not yet sent. Equal ones share a call. */
  readonly acks: Held[];
  readonly nacks: Map<string, [Verdict, Held[]]>;
  settlingSince?: number;
  extending?: boolean;
}

type Settings = Required<Omit<WorkOptions, "signal">> & Pick<WorkOptions, "signal">;

export async function work(cluster: Cluster, topic: string, handler: Handler, options: WorkOptions): Promise<void> {
  const { signal, subscription, concurrency = 10, leaseMs = 0, timeoutMs, graceMs = 10_000, consumer, ...rest } = options;
  refuseUnknown("the options of a worker", rest);
  if (typeof handler !== "function") throw new TypeError("the handler is not a function");
  if (!Number.isInteger(concurrency) || concurrency < 1)
    throw new TypeError(`concurrency is ${concurrency}, and must be at least 1`);
  duration("leaseMs", leaseMs);
  const names = { subscription: subscription || "default", consumer: consumer || `worker-${randomUUID()}` };
  const settings = { ...names, signal, concurrency, leaseMs, graceMs, timeoutMs: timeoutMs || Infinity };
  while (!settings.leaseMs) {
    try {
      // It asks for the length, since a lease's end is by the leader's clock, which may differ from this one.
      const { subscriptions } = await cluster.admin.getTopic({ topic, configOnly: true }, { signal }).catch((error: unknown) => {
        if (ofCall(error).reason !== Reason.UNKNOWN_FIELD) throw error; // from the first release
        return cluster.admin.getTopic({ topic }, { signal });
      });
      const lease = subscriptions.find(({ name }) => name === names.subscription)?.config?.lease;
      settings.leaseMs = (lease && durationMs(lease)) || defaultLeaseMs;
    } catch (error) {
      if (signal?.aborted) return;
      if (ofCall(error).code === "not_found") settings.leaseMs = defaultLeaseMs;
      else if (!curable(error)) throw error;
      else {
        cluster.logger.warn(`morrow: the worker of ${JSON.stringify(topic)} cannot start yet`, error);
        await sleep(lastPauseMs, signal);
      }
    }
  }
  await new Worker(cluster, topic, handler, settings).run();
}

/** Polls as many messages as it has idle handlers for, and extends their leases until they are settled. */
class Worker {
  readonly #held = new Set<Held>();
  /** Of those, the ones with no verdict yet. */
  #unhandled = 0;
  readonly #groups = new Map<string, Group>();
  #calls = 0;
  #polling = false;
  /** Keeps acks for the next poll, while one that does not wait is under way. */
  #acksWait = false;
  #acksApartUntil = -Infinity;
  readonly #taking = new AbortController();
  readonly #calling = new AbortController();
  #wake: () => void = () => undefined;
  readonly #errors: unknown[] = [];

  constructor(
    readonly cluster: Cluster,
    readonly topic: string,
    readonly handler: Handler,
    readonly settings: Settings,
  ) {
    setMaxListeners(0, this.#calling.signal);
  }

  get #stopped(): boolean {
    return this.#taking.signal.aborted;
  }

  /** How often leases are looked at. */
  get #tickMs(): number {
    return Math.max(this.settings.leaseMs / 10, 1);
  }

  async run(): Promise<void> {
    const ticker = setInterval(() => this.#keepLeases(), this.#tickMs);
    const cleanUps = [() => clearInterval(ticker), () => this.#calling.abort()];
    onAbort(this.#taking.signal, () => {
      cleanUps.push(after(this.settings.graceMs, () => this.#held.forEach((held) => withdraw(held, "the worker has stopped"))));
      this.#wake();
    });
    cleanUps.push(onAbort(this.settings.signal, () => this.#taking.abort()));
    for (let callsEnd = Infinity; ;) {
      this.#poll();
      for (const group of this.#groups.values()) this.#settle(group);
      if (this.#stopped && this.#unhandled === 0) {
        if (now() >= callsEnd || (this.#held.size === 0 && this.#calls === 0)) break;
        callsEnd = Math.min(callsEnd, now() + lastCallsMs);
        cleanUps.push(after(callsEnd - now(), () => this.#wake()));
      }
      await new Promise<void>((resolve) => (this.#wake = resolve));
      await new Promise((resolve) => setImmediate(resolve)); // so that what happened together shares a call
    }
    for (const cleanUp of cleanUps) cleanUp();
    if (this.#errors.length > 0) throw this.#errors[0];
    if (this.#held.size > 0) {
      throw new OutcomeUnknownError({
        code: "unavailable",
        message: "some messages could not be settled, and come again after their leases",
      });
    }
  }

  #fail(error: unknown): void {
    this.#errors.push(error);
    this.#taking.abort();
  }

  #warn(what: string, ...error: [unknown] | []): void {
    this.cluster.logger.warn(`morrow: the worker of ${JSON.stringify(this.topic)} ${what}`, ...error);
  }

  #begin(call: Promise<unknown>, end: () => void): void {
    this.#calls++;
    void call
      .catch((error: unknown) => this.#fail(error))
      .then(() => {
        this.#calls--;
        end();
        this.#wake();
      });
  }

  #groupOf({ message }: Held): Group {
    const name = message.receipt.split(".")[1] ?? "";
    const group = this.#groups.get(name) ?? { acks: [], nacks: new Map<string, [Verdict, Held[]]>() };
    this.#groups.set(name, group);
    return group;
  }

  #queue(verdict: Verdict, held: Held): void {
    const { acks, nacks } = this.#groupOf(held);
    if (verdict.ack) return void acks.push(held);
    const alike = nacks.get(JSON.stringify(verdict)) ?? [verdict, []];
    nacks.set(JSON.stringify(verdict), alike);
    alike[1].push(held);
  }

  /** Asks for as many messages as can start, and carries the acks that are ready. It runs ahead of them by one round at most. */
  #poll(): void {
    const [time, { concurrency }] = [now(), this.settings];
    if (this.#polling || this.#stopped || this.#unhandled >= concurrency) return;
    let acks: Held[] = [];
    for (const group of this.#groups.values()) {
      if (time >= this.#acksApartUntil && time - (group.settlingSince ?? time) < ackPatienceMs)
        acks = acks.concat(group.acks.splice(0, maxItems - acks.length));
    }
    const idle = concurrency - Math.max(this.#unhandled, this.#held.size - acks.length - concurrency);
    if (idle <= 0) {
      acks.forEach((held) => this.#queue(acked, held));
      return;
    }
    this.#polling = true;
    this.#begin(this.#take(Math.min(idle, maxItems), acks), () => (this.#polling = false));
  }

  async #take(max: number, acks: Held[]): Promise<void> {
    const [topic, { subscription, consumer, leaseMs }] = [this.topic, this.settings];
    this.#acksWait = acks.length > 0;
    const [wait, lease] = [duration("waitMs", this.#acksWait ? undefined : pollWaitMs), duration("leaseMs", leaseMs)];
    const request = { topic, subscription, consumer, max, wait, lease, ack: acks.map((held) => held.message.receipt) };
    const call = new AbortController();
    const abort = () => call.abort();
    const cleanUps = [onAbort(this.#calling.signal, abort), after(this.#acksWait ? ackPatienceMs : Infinity, abort)];
    const response = await this.cluster.queue.poll(request, call).catch(ofCall);
    for (const cleanUp of cleanUps) cleanUp();
    this.#acksWait = false;
    if (response instanceof MorrowError) {
      // With acks it is not judged. They and the poll go again apart, and each meets its own error.
      for (const held of acks) this.#queue(acked, held);
      if (acks.length > 0) this.#acksApartUntil = now() + acksApartMs;
      if (acks.length > 0 || this.#stopped) return;
      if (!curable(response)) throw response;
      this.#warn("cannot poll", response);
      return sleep(lastPauseMs, this.#taking.signal);
    }
    for (const held of acks) this.#held.delete(held);
    this.#warnOfLostAcks(response.lost.length);
    const rows = new Map<string | Held, Held[]>();
    for (const message of deliveriesOf(topic, subscription, response)) {
      const held = { message, interrupt: new AbortController(), expires: now() + leaseMs };
      const row = rows.get(message.orderingKey) ?? [];
      rows.set(message.orderingKey || held, row);
      row.push(held);
      this.#held.add(held);
      this.#unhandled++;
    }
    for (const row of rows.values()) void this.#handleRow(row);
  }

  /** Runs the handler on each message of an ordering key until one is not acked. The rest go back, or they would overtake it. */
  async #handleRow(row: Held[]): Promise<void> {
    let verdict = acked;
    for (const held of row) {
      verdict = verdict.ack && !this.#stopped && !held.withdrawn ? await this.#handle(held) : released;
      held.handled = true;
      this.#unhandled--;
      this.#queue(verdict, held);
      this.#wake();
    }
  }

  async #handle(held: Held): Promise<Verdict> {
    const { message, interrupt } = held;
    const inTime = after(this.settings.timeoutMs, () =>
      interrupt.abort(new DOMException("the handler timed out", "TimeoutError")),
    );
    try {
      await traced(message, () => this.handler(message, interrupt.signal));
      return acked;
    } catch (error) {
      const verdict = failed(error);
      if (verdict.release) return verdict; // a snooze
      // A handler that was interrupted has not failed. It may also have watched the worker's own signal.
      const aborted =
        error instanceof Error && (error.name === "AbortError" || (error instanceof MorrowError && error.code === "canceled"));
      if (!verdict.deadLetter && (held.withdrawn || (this.#stopped && aborted))) return released;
      this.#warn(`failed on message ${message.id}, attempt ${message.attempt}`, error);
      return verdict;
    } finally {
      inTime();
    }
  }

  /** Sends the verdicts that gathered while the group's last ones were under way. */
  #settle(group: Group): void {
    if (group.settlingSince !== undefined) return;
    const ready: [Verdict, Held[]][] = [...group.nacks.values(), [acked, this.#acksWait ? [] : group.acks.splice(0)]];
    group.nacks.clear();
    const parts = ready.flatMap(([verdict, all]) => chunks(all).map((part) => ({ verdict, part })));
    const reportEach = async () => {
      for (let next; (next = parts.pop());) {
        await this.#report(next.verdict, next.part);
        for (const held of next.part) this.#held.delete(held);
      }
    };
    if (parts.length === 0) return;
    group.settlingSince = now();
    this.#begin(
      Promise.all(Array.from({ length: Math.min(parts.length, settleCalls) }, reportEach)),
      () => delete group.settlingSince,
    );
  }

  /** Repeats a verdict through an outage, until the worker hangs up. */
  async #report(verdict: Verdict, part: Held[]): Promise<void> {
    const messages = part.map((held) => held.message);
    for (;;) {
      const lost = await settle(this.cluster.queue, verdict, messages, this.#calling).catch(ofCall);
      if (!(lost instanceof MorrowError) && verdict.ack) this.#warnOfLostAcks(lost.length);
      if (!(lost instanceof MorrowError) || lost.code === "aborted") return; // the deliveries are over either way
      this.#warn(`cannot settle ${part.length} messages`, lost);
      if (!curable(lost) && this.#stopped) this.#fail(lost);
      if (!curable(lost)) return;
      await sleep(lastPauseMs, this.#calling.signal);
    }
  }

  #warnOfLostAcks(count: number): void {
    if (count > 0) this.#warn(`handled ${count} messages after they were cancelled or handed out again`);
  }

  /** Extends the leases that are a third through, and interrupts the handlers whose leases would run out before it looks again. */
  #keepLeases(): void {
    const [time, { leaseMs }, due] = [now(), this.settings, new Map<Group, Held[]>()];
    for (const held of this.#held) {
      if (held.expires - time < this.#tickMs) withdraw(held, "the lease is lost");
      const group = this.#groupOf(held);
      if (held.expires - time >= (leaseMs * 2) / 3 || held.lost || group.extending) continue;
      if (!due.has(group)) due.set(group, []);
      due.get(group)?.push(held);
    }
    for (const [group, all] of due) {
      group.extending = true;
      this.#begin(this.#extend(all, time + leaseMs), () => (group.extending = false));
    }
    this.#acksWait = false; // the poll may be stuck
    this.#wake();
  }

  async #extend(due: Held[], expires: number): Promise<void> {
    for (const part of chunks(due)) {
      const messages = part.map((held) => held.message);
      const answer = await extend(this.cluster.queue, this.settings.leaseMs, messages, this.#calling).catch(ofCall);
      if (answer instanceof MorrowError) {
        this.#warn(`cannot extend ${part.length} leases`, answer);
        return;
      }
      const lost = new Set(answer);
      for (const held of part) {
        [held.expires, held.lost] = [expires, lost.has(held.message)];
        if (held.lost) withdraw(held, "the lease is lost");
      }
    }
  }
}

function withdraw(held: Held, why: string): void {
  held.withdrawn = true;
  if (!held.handled) held.interrupt.abort(new DOMException(why, "AbortError"));
}

function chunks(all: Held[]): Held[][] {
  return Array.from({ length: Math.ceil(all.length / maxItems) }, (_, i) => all.slice(i * maxItems, (i + 1) * maxItems));
}

/** Whether to wait and try again. An EXCLUSIVE subscription is busy for a while after each deploy. */
function curable(thrown: unknown): boolean {
  const { code, reason } = ofCall(thrown);
  return code === "unavailable" || code === "resource_exhausted" || reason === Reason.CONSUMER_BUSY;
}

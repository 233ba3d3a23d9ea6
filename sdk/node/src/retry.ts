// Repeats each call in the way that is safe for it. The rules are those of the Go client.
import { randomUUID } from "node:crypto";
import { create, type DescMethod, type DescService, fromBinary, isMessage, type Message, toBinary } from "@bufbuild/protobuf";
import { type Duration, durationFromMs, durationMs } from "@bufbuild/protobuf/wkt";
import { closed, interruption, MorrowError, ofCall, OutcomeUnknownError, RefusedError, textOf } from "./errors.js";
import { NackResponseSchema } from "./gen/morrow/v1/queue_pb.js";
import { Reason } from "./gen/morrow/v1/refusal_pb.js";
import type { CallOptions, Service } from "./options.js";
import type { Route } from "./route.js";
import { now, sleep } from "./time.js";
import type { Attempt, Transport } from "./transport.js";

const firstPauseMs = 20;
export const lastPauseMs = 1000;
// A cluster remembers request ids and acks for ten minutes at most.
const repeatWindowMs = 9 * 60_000;
// How long a repeat under a request id may take at first.
const repeatLimitMs = 10_000;
// How long a cluster at format 1, which cannot say what it has forgotten, is taken to remember a request id.
const trustedWindowMs = 10_000;
// How long first tries state no age once the cluster has refused one.
const agelessForMs = 60_000;
// Behind a load balancer, a probe may reach another node than the one that has a call. So a short call has a limit too.
const shortLimitMs = 60_000;
const maxRequestBytes = 16 << 20;

const reads = [
  "Get",
  "Peek",
  "Contains",
  "History",
  "PreviewRepeat",
  "GetTopic",
  "ListTopics",
  "GetForecast",
  "ListQuotas",
  "GetCluster",
];
const short = ["Schedule", "Poll", "Ack", "Nack", "Extend"];
const deletes = ["DeleteTopic", "DeleteSubscription", "RemoveNode"];
const noAges = [Reason.UNKNOWN_FIELD, Reason.NEEDS_UPGRADE];

/** What all calls of a client share. */
export interface Caller {
  readonly route: Route;
  readonly transport: Transport;
  readonly patienceMs: number;
  agelessUntil: number;
}

/** The fields that repeats must mind, in the requests that have them. */
interface Request extends Message {
  topic?: string;
  requestId?: string;
  firstTryAge?: Duration;
  wait?: Duration;
  ack?: string[];
  dryRun?: boolean;
}

export function serviceOf<S extends DescService>(caller: Caller, service: S): Service<S> {
  const calls = service.methods
    .filter((method) => method.methodKind === "unary")
    .map((method) => [
      method.localName,
      async (request: Message, options?: CallOptions) =>
        new Call(caller, method, { ...create(method.input, request) }, options?.signal).run(),
    ]);
  return Object.fromEntries(calls) as Service<S>;
}

class Call {
  readonly #began = now();
  readonly #waitMs: number;
  readonly #takesId: boolean;
  readonly #ownId: boolean = false;
  readonly #onlyReads: boolean;
  #repeatLimitMs = repeatLimitMs;
  /** The start of the first attempt that may have made the change. */
  #unknownSince: number | undefined;

  constructor(
    readonly caller: Caller,
    readonly method: DescMethod,
    readonly request: Request,
    readonly signal: AbortSignal | undefined,
  ) {
    const polls = method.name === "Poll";
    this.#waitMs = polls && request.wait ? durationMs(request.wait) : 0;
    // What a poll's lost reply had leased comes back by itself.
    this.#onlyReads = polls
      ? !request.ack?.length
      : reads.includes(method.name) || (method.name === "Replay" && request.dryRun === true);
    this.#takesId = "firstTryAge" in method.input.field;
    if (request.firstTryAge) this.#unknownSince = this.#began - durationMs(request.firstTryAge);
    else if (this.#takesId && !request.requestId) [request.requestId, this.#ownId] = [randomUUID(), true];
  }

  async run(): Promise<Message> {
    let response: Message;
    try {
      response = await this.#repeat();
    } catch (thrown) {
      const error = ofCall(thrown);
      if (this.#unknownSince === undefined) throw new RefusedError(error);
      if (deletes.includes(this.method.name) && error.code === "not_found" && error.reason) return create(this.method.output);
      const { code, reason, field, cause } = error;
      throw new OutcomeUnknownError({ code, reason, field, cause, message: `${error.message} (the call may have taken effect)` });
    }
    if (this.#unknownSince !== undefined && isMessage(response, NackResponseSchema) && response.lost.length > 0) {
      const message = "the deliveries are over, but an answer was lost, so some may have ended otherwise";
      throw new OutcomeUnknownError({ code: "aborted", message });
    }
    return response;
  }

  async #repeat(): Promise<Message> {
    const [{ route, patienceMs }, topic] = [this.caller, this.request.topic ?? ""];
    const nodes = route.addresses.length;
    let [untrusted, firstFailed] = [0, Infinity];
    let answer: MorrowError | undefined; // says more than silence
    for (let failures = 1; ; failures++) {
      this.#throwIfInterrupted();
      const [attempt, began] = [route.pick(topic, this.request), now()];
      let failure: MorrowError;
      try {
        const response = await this.#try(attempt);
        route.follow(topic, attempt);
        return response;
      } catch (thrown) {
        failure = ofCall(thrown);
      }
      const overloaded = failure.reason === Reason.OVERLOADED;
      const passing = overloaded || ["unavailable", "canceled", "deadline_exceeded"].includes(failure.code);
      // Only a node's refusal shows that an attempt did nothing, and it speaks for no earlier one.
      const refused = passing ? overloaded || failure.reason === Reason.NO_LEADER : failure.reason !== Reason.UNSPECIFIED;
      if (!this.#onlyReads && attempt.connected && !refused) this.#unknownSince ??= began;
      this.#throwIfInterrupted();
      if (!passing) throw failure;
      if (!overloaded) route.leave(topic, attempt.address, attempt.answered === true);

      firstFailed = Math.min(firstFailed, now());
      untrusted = attempt.untrusted ? untrusted + 1 : 0;
      if (attempt.answered) answer = failure;
      const last = answer ?? failure;
      if (untrusted >= nodes || (failures >= nodes && now() - firstFailed >= patienceMs)) throw last;
      // A repeat would miscount, and drop what was scheduled in between.
      if (this.#unknownSince !== undefined && this.method.name === "PurgeTopic") throw last;
      if (overloaded || failures % nodes === 0) await sleep(backoff(Math.floor((failures - 1) / nodes)), this.signal);
      if (now() - (this.#unknownSince ?? Infinity) > repeatWindowMs) throw last;
      if (this.#waitMs > 0) this.request.wait = durationFromMs(Math.max(0, Math.ceil(this.#began + this.#waitMs - now())));
    }
  }

  #throwIfInterrupted(): void {
    if (this.caller.transport.closed) throw new MorrowError(closed);
    if (this.signal?.aborted) throw new MorrowError(interruption(this.signal));
  }

  async #try(attempt: Attempt): Promise<Message> {
    if (this.#takesId && this.#unknownSince !== undefined) return this.#tryAgain(attempt, this.#unknownSince);
    const limitMs = short.includes(this.method.name) ? this.#waitMs + shortLimitMs : Infinity;
    // An age of zero spares a topic with partitions the search for an earlier try. An id of the caller's may have had one.
    if (this.method.name === "Schedule" && this.#ownId && now() >= this.caller.agelessUntil) {
      try {
        return await this.#send(attempt, limitMs, 0);
      } catch (thrown) {
        const { reason } = ofCall(thrown);
        if (noAges.includes(reason)) this.caller.agelessUntil = now() + agelessForMs;
        else if (reason !== Reason.REQUEST_ID_FORGOTTEN) throw thrown;
      }
    }
    return this.#send(attempt, limitMs);
  }

  async #tryAgain(attempt: Attempt, firstTry: number): Promise<Message> {
    // The age must hold whenever the request arrives, so it is that at the attempt's deadline.
    const deadline = now() + this.#repeatLimitMs;
    try {
      return await this.#send(attempt, this.#repeatLimitMs, deadline - firstTry);
    } catch (thrown) {
      if (now() >= deadline - firstPauseMs) this.#repeatLimitMs *= 2; // a timer may fire a little early
      if (!noAges.includes(ofCall(thrown).reason)) throw thrown;
    }
    const leftMs = firstTry + trustedWindowMs - now();
    if (leftMs > 0) return this.#send(attempt, leftMs);
    const message = `requestId: a cluster at format 1 may forget it after ${trustedWindowMs / 1000} s, so the call is not repeated`;
    throw new MorrowError({ code: "failed_precondition", message, reason: Reason.REQUEST_ID_FORGOTTEN, field: "requestId" });
  }

  async #send(attempt: Attempt, limitMs: number, ageMs?: number): Promise<Message> {
    const { input, output, parent, name } = this.method;
    if (this.#takesId) this.request.firstTryAge = ageMs === undefined ? undefined : durationFromMs(Math.ceil(ageMs));
    const body = toBinary(input, this.request);
    if (body.length > maxRequestBytes) {
      // A node may hang up on it, which would leave the outcome unknown.
      const message = `the request has ${body.length} bytes, and the limit is ${maxRequestBytes}`;
      throw new MorrowError({ code: "resource_exhausted", message, reason: Reason.REQUEST_TOO_LARGE });
    }
    const content = await this.caller.transport.post(attempt, `/${parent.typeName}/${name}`, body, limitMs, this.signal);
    try {
      return fromBinary(output, content);
    } catch (cause) {
      throw new MorrowError({ code: "unavailable", message: `${attempt.address}: ${textOf(cause)}`, cause });
    }
  }
}

/** Spread out, so that clients that failed together do not return together. */
function backoff(round: number): number {
  return (Math.min(firstPauseMs * 2 ** round, lastPauseMs) * (1 + Math.random())) / 2;
}

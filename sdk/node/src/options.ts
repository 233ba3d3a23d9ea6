import type { SecureContextOptions } from "node:tls";
import type { DescMethodUnary, DescService, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { OnConflict } from "./model.js";

export interface ClientOptions {
  /** The host:port of some or all nodes, or of a load balancer. The client connects to no other. */
  addresses: readonly string[];
  /** `true` trusts Node's own authorities. */
  tls?: boolean | (SecureContextOptions & { servername?: string });
  /** The bearer token for nodes that run with --auth-file. */
  token?: string;
  /** How long after its first failure a call is still repeated: a minute by default. It may be `Infinity`. */
  patienceMs?: number;
  /** Gets a worker's warnings. It is `console` by default. */
  logger?: { warn(message: string, error?: unknown): void };
}

export interface CallOptions {
  /** Ends the call and its repeats. Its reason is the error's `cause`. */
  signal?: AbortSignal;
}

export interface ChangeOptions extends CallOptions {
  /** Lets you repeat the call yourself, within ten minutes. The client's own repeats are safe without it. */
  requestId?: string;
}

export interface ScheduleOptions extends ChangeOptions {
  onConflict?: OnConflict;
}

export interface CancelOptions extends ChangeOptions {
  /** Also removes the topic's dead letters that have the key or tag, or had the id. */
  deadLetters?: boolean;
}

export interface PeekOptions extends CallOptions {
  subscription?: string;
  tag?: string;
  /** Due at or after this time. */
  from?: Date;
  /** Due before this time. */
  to?: Date;
}

/** Give at most one of `id`, `key` and `tag`. */
export interface HistoryOptions extends PeekOptions {
  id?: string;
  key?: string;
}

/** Give either `ids`, or one or both of `from` and `to`. */
export interface ReplayOptions extends ChangeOptions {
  subscription?: string;
  ids?: string[];
  from?: Date;
  to?: Date;
  /** Only counts the messages. */
  dryRun?: boolean;
}

export interface PollOptions extends CallOptions {
  subscription?: string;
  /** Up to 10,000, and 100 by default. */
  max?: number;
  /** How long to wait when nothing is due: up to a minute. */
  waitMs?: number;
  /** The subscription's by default. */
  leaseMs?: number;
  /** Says who is polling. EXCLUSIVE and FAILOVER subscriptions require it. */
  consumer?: string;
}

/** A service's calls, but for streams, in the types of `morrow-client/v1/*`. */
export type Service<S extends DescService> = {
  readonly [Name in keyof S["method"] as S["method"][Name] extends DescMethodUnary ? Name : never]: (
    request: MessageInitShape<S["method"][Name]["input"]>,
    options?: CallOptions,
  ) => Promise<MessageShape<S["method"][Name]["output"]>>;
};

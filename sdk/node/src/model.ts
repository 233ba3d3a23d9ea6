/** What becomes of a waiting message with the same key. `supersede` replaces it, and cancels those that are out. */
export type OnConflict = "keep" | "replace" | "supersede";

/** What a call did to a message or, in the history, what became of it. One that a later release adds is `unknown`. */
export type Outcome =
  | "scheduled"
  | "duplicate"
  | "replaced"
  | "cancelled"
  | "cancelled_after_delivery"
  | "rescheduled"
  | "already_delivered"
  | "not_found"
  | "acked"
  | "dead_lettered"
  | "expired"
  | "unknown";

/** Names a message by the id that it was given, or by the key that it was scheduled with. */
export type Ref = { id: string; key?: never } | { key: string; id?: never };

/** A time, or a delay from now by the leader's clock. */
export type When = Date | { delayMs: number };

/** The rule of a series. Give exactly one of `cron`, `everyMs` and `months`. */
export interface Repeat {
  cron?: string;
  everyMs?: number;
  months?: number;
  /** An IANA name, for `cron` and `months`. UTC by default. */
  timeZone?: string;
  until?: Date;
  count?: number;
  /** Sends each occurrence whose time passed while an earlier one was late. Otherwise those are skipped. */
  missedAll?: boolean;
}

/** A message to schedule. Give at most one of `deliverAt`, `delayMs` and `delayLevel`. With none, it is due now. */
export interface NewMessage {
  /** Text is sent as UTF-8. */
  payload?: Uint8Array | string;
  deliverAt?: Date;
  /** Counts from when the leader takes the message. */
  delayMs?: number;
  delayLevel?: number;
  /** Your own name for the message, such as order-17. Of the messages that wait, only one has it. */
  key?: string;
  orderingKey?: string;
  properties?: Readonly<Record<string, string>>;
  tags?: readonly string[];
  /** Makes the message a series, which needs a key. */
  repeat?: Repeat;
  deduplicationId?: string;
  /** ledger:entry. It is required on a tracker topic, and refused on any other. */
  id?: string;
}

/** A message that the cluster holds or retains. */
export interface Message {
  readonly id: string;
  readonly payload: Buffer;
  readonly properties: Readonly<Record<string, string>>;
  readonly key: string;
  readonly orderingKey: string;
  readonly tags: readonly string[];
  readonly repeat: Repeat | undefined;
  /** Counts from 1 in a series, and is 0 otherwise. */
  readonly occurrence: number;
  /** The due time. For a retry, the time of the retry. */
  readonly deliverAt: Date;
  /** The due time before any retry or snooze. */
  readonly scheduledFor: Date | undefined;
  readonly attempt: number;
  readonly leaseExpiresAt: Date | undefined;
}

/** A message that was polled, and is the caller's until it is settled or its lease runs out. */
export interface Delivery extends Message {
  readonly topic: string;
  readonly subscription: string;
  readonly receipt: string;
}

export interface HeldMessage extends Message {
  /** It has yet to go out, and so can be rescheduled. */
  readonly waiting: boolean;
}

/** One thing that became of a message. The last three fields are set only if it was acked or dead-lettered. */
export interface HistoryEntry {
  readonly message: Message;
  readonly outcome: Outcome;
  readonly finishedAt: Date;
  readonly subscription: string;
  readonly consumer: string;
  readonly attempt: number;
}

/** The id and time are those of the message that now stands. They are empty if none was found. */
export interface Result {
  readonly outcome: Outcome;
  readonly id: string;
  readonly deliverAt: Date | undefined;
}

export interface CancelCounts {
  /** Messages that no one had received. */
  readonly cancelled: number;
  /** Messages that someone had, and dead letters. */
  readonly cancelledAfterDelivery: number;
}

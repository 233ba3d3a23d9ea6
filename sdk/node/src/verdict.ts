import { textOf } from "./errors.js";

const maxReasonBytes = 1 << 10;

function checked(delayMs: number): number {
  if (!Number.isFinite(delayMs) || delayMs > Number.MAX_SAFE_INTEGER)
    throw new TypeError("delayMs is not a number of milliseconds");
  return Math.max(delayMs, 0);
}

/** A handler throws it for a message that it wants again after this delay. It uses no attempt. */
export class Snooze extends Error {
  override readonly name = "Snooze";
  readonly delayMs: number;

  constructor(delayMs: number) {
    super("snoozed");
    this.delayMs = checked(delayMs);
  }
}

/** A handler's failure, after which the message returns in this delay and not the subscription's. */
export class RetryAfter extends Error {
  override readonly name = "RetryAfter";
  readonly delayMs: number;

  constructor(delayMs: number, message?: string, options?: ErrorOptions) {
    super(message, options);
    this.delayMs = checked(delayMs);
  }
}

/** A handler's failure that sends the message to the dead-letter topic now, whatever attempts it has left. */
export class DeadLetter extends Error {
  override readonly name = "DeadLetter";
}

/** How a delivery ends. With no field set it is a plain nack. */
export interface Verdict {
  readonly ack?: boolean;
  readonly release?: boolean;
  readonly deadLetter?: boolean;
  readonly delayMs?: number;
  readonly reason?: string;
}

export const acked: Verdict = { ack: true };
export const released: Verdict = { release: true };

export function failed(cause: unknown): Verdict {
  if (cause instanceof Snooze) return { release: true, delayMs: cause.delayMs };
  // A reason that is too long would get the nack refused.
  const bytes = Buffer.alloc(maxReasonBytes);
  const reason = bytes.toString("utf8", 0, bytes.write(textOf(cause)));
  return { reason, deadLetter: cause instanceof DeadLetter, delayMs: cause instanceof RetryAfter ? cause.delayMs : undefined };
}

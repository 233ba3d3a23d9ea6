import { Reason } from "./gen/morrow/v1/refusal_pb.js";

/** What went wrong, with nothing said yet of the outcome. */
export interface Failure {
  code: string;
  message: string;
  reason?: Reason;
  field?: string;
  cause?: unknown;
}

/** A call failed. It is either a `RefusedError` or an `OutcomeUnknownError`. */
export class MorrowError extends Error {
  /** The API's, such as `not_found`. It is `canceled` or `deadline_exceeded` if a signal ended the call. */
  readonly code: string;
  /** Unspecified unless a node refused the call. */
  readonly reason: Reason;
  /** The one at fault, if any, as in `messages[3].delay`. */
  readonly field: string;

  constructor({ code, message, reason = Reason.UNSPECIFIED, field = "", cause }: Failure) {
    super(message, cause === undefined ? {} : { cause });
    this.code = code;
    this.reason = reason;
    this.field = field;
  }
}

/** The call changed nothing: it only reads, or each try was refused by a node or never connected. */
export class RefusedError extends MorrowError {
  override readonly name = "RefusedError";
}

/** The change may have been made. The code and reason are those of the last try alone. */
export class OutcomeUnknownError extends MorrowError {
  override readonly name = "OutcomeUnknownError";
}

export const closed: Failure = { code: "canceled", message: "the client or producer is closed" };

export function interruption(signal: AbortSignal): Failure {
  const cause: unknown = signal.reason;
  const timedOut = cause instanceof Error && cause.name === "TimeoutError";
  return { code: timedOut ? "deadline_exceeded" : "canceled", message: textOf(cause), cause };
}

/** Never throws, whatever a handler threw. */
export function textOf(thrown: unknown): string {
  try {
    const text: unknown = thrown instanceof Error ? thrown.message || thrown.name : thrown;
    return String(text);
  } catch {
    return "no reason given";
  }
}

/** Lets the errors of calls through, and throws any other again. */
export function ofCall(thrown: unknown): MorrowError {
  if (thrown instanceof MorrowError) return thrown;
  throw thrown;
}

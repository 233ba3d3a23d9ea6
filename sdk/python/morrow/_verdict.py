from dataclasses import dataclass
from datetime import timedelta

_MAX_REASON_BYTES = 1 << 10


@dataclass(frozen=True)
class Verdict:
    """How a delivery ends. With no field set it is a plain nack. Equal ones share a call."""

    ack: bool = False
    release: bool = False
    dead_letter: bool = False
    delay: timedelta | None = None
    reason: str = ""


ACKED, RELEASED = Verdict(ack=True), Verdict(release=True)


def checked_span(name: str, span: timedelta) -> timedelta:
    if not isinstance(span, timedelta):
        raise TypeError(f"{name} must be a timedelta, not {type(span).__name__}")
    return span


class Snooze(Exception):
    """A handler raises it for a message that it wants again after this delay. It uses no attempt."""

    def __init__(self, delay: timedelta) -> None:
        super().__init__(delay)
        self.delay = max(checked_span("delay", delay), timedelta())


class RetryAfter(Exception):
    """A handler's failure, after which the message returns in this delay and not the subscription's."""

    def __init__(self, delay: timedelta, reason: str = "no reason given") -> None:
        super().__init__(delay, reason)
        self.delay, self.reason = max(checked_span("delay", delay), timedelta()), reason

    def __str__(self) -> str:
        return self.reason


class DeadLetter(Exception):
    """A handler's failure that sends the message to the dead-letter topic now, whatever attempts it has left."""


def failed(cause: BaseException | str) -> Verdict:
    if isinstance(cause, Snooze):
        return Verdict(release=True, delay=cause.delay)
    text = cause if isinstance(cause, str) else str(cause) or type(cause).__name__
    # A reason that is too long, or is no text, would get the nack refused.
    reason = text[:_MAX_REASON_BYTES].encode(errors="replace")[:_MAX_REASON_BYTES].decode(errors="ignore")
    delay = cause.delay if isinstance(cause, RetryAfter) else None
    return Verdict(dead_letter=isinstance(cause, DeadLetter), delay=delay, reason=reason)

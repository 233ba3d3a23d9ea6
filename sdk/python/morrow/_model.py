import threading
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import Literal

OnConflict = Literal["keep", "replace", "supersede"]
"""What becomes of a waiting message with the same key. "supersede" replaces it, and cancels those that are out."""


class Outcome(StrEnum):
    """What a call did to a message or, in the history, what became of it."""

    SCHEDULED = auto()
    DUPLICATE = auto()
    REPLACED = auto()
    CANCELLED = auto()
    CANCELLED_AFTER_DELIVERY = auto()
    RESCHEDULED = auto()
    ALREADY_DELIVERED = auto()
    NOT_FOUND = auto()
    ACKED = auto()
    DEAD_LETTERED = auto()
    EXPIRED = auto()
    UNKNOWN = auto()
    """One that a later release has added."""


@dataclass(frozen=True, kw_only=True)
class Repeat:
    """The rule of a series. Give exactly one of `cron`, `every` and `months`."""

    cron: str = ""
    every: timedelta | None = None
    months: int = 0
    time_zone: str = ""
    """An IANA name, for `cron` and `months`. UTC if empty."""
    until: datetime | None = None
    count: int = 0
    missed_all: bool = False
    """Sends each occurrence whose time passed while an earlier one was late. Otherwise those are skipped."""


@dataclass(frozen=True)
class NewMessage:
    """A message to schedule. Give at most one of `deliver_at`, `delay` and `delay_level`. With none, it is due now."""

    payload: bytes | str = b""
    """Text is sent as UTF-8."""
    _: KW_ONLY
    deliver_at: datetime | None = None
    """It must have a time zone, like every datetime that the client is given."""
    delay: timedelta | None = None
    """Counts from when the leader takes the message."""
    delay_level: int | None = None
    key: str = ""
    """Your own name for the message, such as order-17. Of the messages that wait, only one has it."""
    ordering_key: str = ""
    properties: Mapping[str, str] = field(default_factory=dict)
    tags: Sequence[str] = ()
    repeat: Repeat | None = None
    """Makes the message a series, which needs a key."""
    deduplication_id: str = ""
    id: str = ""
    """ledger:entry. It is required on a tracker topic, and refused on any other."""


@dataclass(frozen=True, kw_only=True)
class Message:
    """A message that the cluster holds or retains. Its times are in UTC."""

    id: str
    payload: bytes
    properties: Mapping[str, str]
    key: str
    ordering_key: str
    tags: Sequence[str]
    repeat: Repeat | None
    occurrence: int
    """Counts from 1 in a series, and is 0 otherwise."""
    deliver_at: datetime
    """The due time. For a retry, the time of the retry."""
    scheduled_for: datetime | None
    """The due time before any retry or snooze."""
    attempt: int
    lease_expires_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Delivery(Message):
    """A message that was polled, and is the caller's until it is settled or its lease runs out."""

    topic: str
    subscription: str
    receipt: str
    interrupted: threading.Event = field(default_factory=threading.Event, compare=False, repr=False)
    """A worker sets it when the handler should give up: the lease is lost, or the timeout or the grace is over."""


@dataclass(frozen=True, kw_only=True)
class HeldMessage(Message):
    waiting: bool
    """It has yet to go out, and so can be rescheduled."""


@dataclass(frozen=True)
class HistoryEntry:
    """One thing that became of a message. The last three fields are set only if it was acked or dead-lettered."""

    message: Message
    outcome: Outcome
    finished_at: datetime
    subscription: str
    consumer: str
    attempt: int


@dataclass(frozen=True)
class Result:
    """The id and time are those of the message that now stands. They are empty if none was found."""

    outcome: Outcome
    id: str
    deliver_at: datetime | None


@dataclass(frozen=True)
class CancelCounts:
    cancelled: int
    """Messages that no one had received."""
    cancelled_after_delivery: int
    """Messages that someone had, and dead letters."""

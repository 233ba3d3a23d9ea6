"""Between the package's own types and the generated ones."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message as Proto
from google.protobuf.timestamp_pb2 import Timestamp

from . import _tracing
from ._errors import OutcomeUnknownError
from ._model import Delivery, HistoryEntry, Message, NewMessage, OnConflict, Outcome, Repeat, Result
from ._verdict import checked_span
from .v1 import queue_pb2 as pb

MAX_ITEMS = 10_000
"""The API's limit on the messages or receipts in a call."""


def timestamp(name: str, time: datetime | None) -> Timestamp | None:
    if time is None:
        return None
    if not isinstance(time, datetime):
        raise TypeError(f"{name} must be a datetime, not {type(time).__name__}")
    if time.utcoffset() is None:
        raise ValueError(f"{name} is a naive datetime: give it a time zone, as datetime.now(UTC) does")
    out = Timestamp()
    out.FromDatetime(time)
    return out


def duration(name: str, span: timedelta | None) -> Duration | None:
    if span is None:
        return None
    out = Duration()
    out.FromTimedelta(checked_span(name, span))
    return out


def texts(name: str, values: Sequence[str]) -> Sequence[str]:
    """A str is a sequence of str too, and would count as its letters."""
    if isinstance(values, str):
        raise TypeError(f"{name} must be a list of str, not one str")
    return values


def on_conflict(choice: OnConflict) -> pb.OnConflict:
    choices = {"keep": pb.ON_CONFLICT_UNSPECIFIED, "replace": pb.ON_CONFLICT_REPLACE, "supersede": pb.ON_CONFLICT_SUPERSEDE}
    if choice not in choices:
        raise ValueError(f"on_conflict is {choice!r}, and must be one of {', '.join(choices)}")
    return choices[choice]


def repeat(rule: Repeat) -> pb.Repeat:
    return pb.Repeat(
        cron=rule.cron,
        every=duration("every", rule.every),
        months=rule.months,
        time_zone=rule.time_zone,
        until=timestamp("until", rule.until),
        count=rule.count,
        missed=pb.MISSED_ALL if rule.missed_all else None,
    )


def new_message(message: NewMessage, traceparent: str) -> pb.NewMessage:
    if not isinstance(message, NewMessage):
        raise TypeError(f"a message must be a NewMessage, not {type(message).__name__}")
    named = [("key", message.key), ("ordering_key", message.ordering_key), *message.properties.items()]
    for name, text in named:
        if not isinstance(text, str):
            raise TypeError(f"{name} must be a str, not {type(text).__name__}")
    return pb.NewMessage(
        payload=message.payload.encode() if isinstance(message.payload, str) else message.payload,
        properties={_tracing.PROPERTY: traceparent, **message.properties} if traceparent else message.properties,
        key=message.key,
        ordering_key=message.ordering_key,
        id=message.id,
        deliver_at=timestamp("deliver_at", message.deliver_at),
        delay=duration("delay", message.delay),
        delay_level=message.delay_level,
        tags=texts("tags", message.tags),
        repeat=repeat(message.repeat) if message.repeat else None,
        deduplication_id=message.deduplication_id,
    )


def time_in(proto: Proto, field: str) -> datetime | None:
    time: Timestamp = getattr(proto, field)
    return time.ToDatetime(UTC) if proto.HasField(field) else None


def outcome_in(proto: Proto, field: str, value: int) -> Outcome:
    enum = proto.DESCRIPTOR.fields_by_name[field].enum_type
    known = enum.values_by_number.get(value) if enum else None
    return Outcome.__members__.get(known.name.partition("OUTCOME_")[2] if known else "", Outcome.UNKNOWN)


def result_of(r: pb.ScheduleResult | pb.RescheduleResponse) -> Result:
    return Result(outcome_in(r, "outcome", r.outcome), r.id, time_in(r, "deliver_at"))


def check_count(results: int, items: int) -> None:
    if results != items:
        raise OutcomeUnknownError("internal", f"the server gave {results} results for {items} messages")


def _repeat_of(rule: pb.Repeat) -> Repeat:
    return Repeat(
        cron=rule.cron,
        every=rule.every.ToTimedelta() or None,
        months=rule.months,
        time_zone=rule.time_zone,
        until=time_in(rule, "until"),
        count=rule.count,
        missed_all=rule.missed == pb.MISSED_ALL,
    )


def message_of(m: pb.Message) -> Message:
    return Message(
        id=m.id,
        payload=m.payload,
        properties=dict(m.properties),
        key=m.key,
        ordering_key=m.ordering_key,
        tags=tuple(m.tags),
        repeat=_repeat_of(m.repeat) if m.HasField("repeat") else None,
        occurrence=m.occurrence,
        deliver_at=m.deliver_at.ToDatetime(UTC),
        scheduled_for=time_in(m, "scheduled_for"),
        attempt=m.attempt,
        lease_expires_at=time_in(m, "lease_expires_at"),
    )


def deliveries_of(request: pb.PollRequest, response: pb.PollResponse) -> list[Delivery]:
    topic, subscription = request.topic, request.subscription
    return [Delivery(**vars(message_of(m)), topic=topic, subscription=subscription, receipt=m.receipt) for m in response.messages]


def entry_of(e: pb.HistoryEntry) -> HistoryEntry:
    outcome = outcome_in(e, "outcome", e.outcome)
    return HistoryEntry(message_of(e.message), outcome, e.finished_at.ToDatetime(UTC), e.subscription, e.consumer, e.attempt)

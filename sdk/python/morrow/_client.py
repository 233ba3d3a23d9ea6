import math
import ssl
from collections.abc import AsyncIterator, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Self, Unpack

from google.protobuf.message import Message as Proto

from . import _deliveries, _tracing, _wire
from ._handling import AsyncHandler
from ._model import CancelCounts, Delivery, HeldMessage, HistoryEntry, Message, NewMessage, OnConflict, Outcome, Repeat, Result
from ._producer import BUFFER_BYTES, AsyncProducer
from ._retry import Caller, R
from ._route import Route
from ._transport import Transport
from ._verdict import ACKED, RELEASED, checked_span, failed
from ._wire import duration, timestamp
from ._worker import AsyncWorker, WorkOptions
from .v1 import admin_pb2
from .v1 import queue_pb2 as pb

PATIENCE = timedelta(minutes=1)
_PAGE_SIZE = 1000


class AsyncClient:
    """Talks to one cluster, on one event loop. One is enough for a program.

    A call that fails raises `RefusedError` or `OutcomeUnknownError`. A change that is cancelled may have been made.
    The client's own repeats never double a change. To repeat one yourself, within ten minutes, give it a `request_id`.
    """

    def __init__(
        self,
        addresses: Sequence[str],
        *,
        tls: ssl.SSLContext | bool = False,
        token: str = "",
        patience: timedelta | None = PATIENCE,
        timeout: timedelta | None = None,
    ) -> None:
        """Makes no connection, so it works while the cluster is down.

        addresses: the host:port of some or all nodes, or of a load balancer. The client connects to no other.
        tls: True trusts the system's authorities.
        token: the bearer token for nodes that run with --auth-file.
        patience: how long after its first failure a call is still repeated. None is for ever.
        timeout: how long a call may take with all its repeats, besides a poll's wait.
        """
        spans = {"patience": patience, "timeout": timeout}
        limits = (math.inf if span is None else checked_span(name, span).total_seconds() for name, span in spans.items())
        self._caller = Caller(Route(addresses), Transport(tls, token), next(limits), next(limits))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends the open calls and the connections. Close producers and stop workers first."""
        await self._caller.transport.close()

    async def call(self, request: Proto, response_type: type[R]) -> R:
        """Makes any call of the API but Backup, in the types of `morrow.v1`, with the same failover."""
        return await self._caller.call(request, response_type)

    def producer(self, topic: str, *, on_conflict: OnConflict = "keep", buffer_bytes: int = BUFFER_BYTES) -> AsyncProducer:
        """Returns a producer, which must be closed. `buffer_bytes` bounds the messages that have no result yet."""
        return AsyncProducer(self._caller, topic, on_conflict, buffer_bytes)

    def worker(self, topic: str, handler: AsyncHandler, **options: Unpack[WorkOptions]) -> AsyncWorker:
        """Returns a worker whose `run` gives each due message to the handler, and acks it unless that raises."""
        return AsyncWorker(self._caller, topic, handler, options)

    async def schedule(
        self, topic: str, message: NewMessage, *, on_conflict: OnConflict = "keep", request_id: str = ""
    ) -> Result:
        """Stores a message. When it returns, the message is on the disks of a majority."""
        return (await self.schedule_many(topic, [message], on_conflict=on_conflict, request_id=request_id))[0]

    async def schedule_many(
        self, topic: str, messages: Iterable[NewMessage], *, on_conflict: OnConflict = "keep", request_id: str = ""
    ) -> list[Result]:
        """Stores 1 to 10,000 messages in one call, and returns a result for each."""
        # The caller's own repeat must have the same content, and would come from another span.
        traceparent = "" if request_id else _tracing.traceparent()
        request = pb.ScheduleRequest(topic=topic, on_conflict=_wire.on_conflict(on_conflict), request_id=request_id)
        request.messages.extend([_wire.new_message(m, traceparent) for m in messages])
        response = await self.call(request, pb.ScheduleResponse)
        _wire.check_count(len(response.results), len(request.messages))
        return [_wire.result_of(r) for r in response.results]

    async def cancel(
        self, topic: str, *, key: str = "", id: str = "", dead_letters: bool = False, request_id: str = ""
    ) -> Outcome:
        """Removes a message by id, or all that are held under a key, which ends a series. The outcome says if it was in time."""
        keys, ids = [key] if key else [], [id] if id else []
        request = pb.CancelRequest(topic=topic, keys=keys, ids=ids, dead_letters=dead_letters, request_id=request_id)
        response = await self.call(request, pb.CancelResponse)
        _wire.check_count(len(response.outcomes), 1)
        return _wire.outcome_in(response, "outcomes", response.outcomes[0])

    async def cancel_by_tag(self, topic: str, tag: str, *, dead_letters: bool = False, request_id: str = "") -> CancelCounts:
        """Cancels every held message that has a tag. It works in steps: after an error some may be gone already."""
        request = pb.CancelByTagRequest(topic=topic, tag=tag, dead_letters=dead_letters, request_id=request_id)
        response = await self.call(request, pb.CancelByTagResponse)
        return CancelCounts(response.cancelled, response.cancelled_after_delivery)

    async def reschedule(
        self, topic: str, when: datetime | timedelta, *, key: str = "", id: str = "", request_id: str = ""
    ) -> Result:
        """Gives a waiting message a new due time, or a delay from now. It keeps its id."""
        if not isinstance(when, datetime | timedelta):
            raise TypeError(f"when must be a datetime or a timedelta, not {type(when).__name__}")
        at, delay = (timestamp("when", when), None) if isinstance(when, datetime) else (None, duration("when", when))
        request = pb.RescheduleRequest(topic=topic, key=key, id=id, deliver_at=at, delay=delay, request_id=request_id)
        return _wire.result_of(await self.call(request, pb.RescheduleResponse))

    async def get(self, topic: str, *, key: str = "", id: str = "") -> HeldMessage:
        """Returns a held message, or is refused with the code "not_found". By key it is the one scheduled last."""
        response = await self.call(pb.GetRequest(topic=topic, key=key, id=id), pb.GetResponse)
        return HeldMessage(**vars(_wire.message_of(response.message)), waiting=response.waiting)

    async def peek(
        self, topic: str, *, subscription: str = "", tag: str = "", start: datetime | None = None, end: datetime | None = None
    ) -> AsyncIterator[Message]:
        """Lists held messages in due order, from `start` to before `end`, and takes no lease."""
        request = pb.PeekRequest(topic=topic, subscription=subscription, tag=tag, page_size=_PAGE_SIZE)
        _set_times(request, start, end)
        while True:
            page = await self.call(request, pb.PeekResponse)
            for message in page.messages:
                yield _wire.message_of(message)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def history(
        self,
        topic: str,
        *,
        key: str = "",
        id: str = "",
        tag: str = "",
        subscription: str = "",
        start: datetime | None = None,
        end: datetime | None = None,
    ) -> AsyncIterator[HistoryEntry]:
        """Lists what became of the messages of a topic that has a retention, in the order in which they were first due."""
        request = pb.HistoryRequest(topic=topic, key=key, id=id, tag=tag, subscription=subscription, page_size=_PAGE_SIZE)
        _set_times(request, start, end)
        while True:
            page = await self.call(request, pb.HistoryResponse)
            for entry in page.entries:
                yield _wire.entry_of(entry)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def replay(
        self,
        topic: str,
        *,
        subscription: str = "",
        ids: Sequence[str] = (),
        start: datetime | None = None,
        end: datetime | None = None,
        dry_run: bool = False,
        request_id: str = "",
    ) -> int:
        """Gives retained messages to one subscription again, by ids or by due time, and returns how many."""
        request = admin_pb2.ReplayRequest(
            topic=topic, subscription=subscription, ids=_wire.texts("ids", ids), dry_run=dry_run, request_id=request_id
        )
        _set_times(request, start, end)
        return (await self.call(request, admin_pb2.ReplayResponse)).messages

    async def preview_repeat(self, repeat: Repeat, *, start: datetime | None = None, count: int = 10) -> list[datetime]:
        """Returns the first due times of a series whose message has the time `start`, or now. It stores nothing."""
        request = pb.PreviewRepeatRequest(repeat=_wire.repeat(repeat), count=count)
        _set_times(request, start, None)
        return [time.ToDatetime(UTC) for time in (await self.call(request, pb.PreviewRepeatResponse)).times]

    async def poll(
        self,
        topic: str,
        *,
        subscription: str = "",
        max: int = 100,
        wait: timedelta | None = None,
        lease: timedelta | None = None,
        consumer: str = "",
    ) -> list[Delivery]:
        """Leases the messages that are due, the earliest first. If none is, it waits for up to `wait`."""
        request = pb.PollRequest(
            topic=topic,
            subscription=subscription,
            max=max,
            wait=duration("wait", wait),
            lease=duration("lease", lease),
            consumer=consumer,
        )
        return _wire.deliveries_of(request, await self.call(request, pb.PollResponse))

    async def ack(self, *messages: Delivery) -> list[Delivery]:
        """Ends deliveries for good. Like the three calls below, it returns those that were over already."""
        return await _deliveries.settle(self._caller, ACKED, messages)

    async def nack(self, *messages: Delivery, cause: Exception | str = "") -> list[Delivery]:
        """Ends deliveries as if a handler had raised the cause, which may be a RetryAfter, Snooze or DeadLetter."""
        return await _deliveries.settle(self._caller, failed(cause), messages)

    async def release(self, *messages: Delivery) -> list[Delivery]:
        """Hands messages out again at once, in their old place and with no attempt used."""
        return await _deliveries.settle(self._caller, RELEASED, messages)

    async def extend(self, *messages: Delivery, lease: timedelta | None = None) -> list[Delivery]:
        """Makes leases end that long from now, or after the subscription's lease."""
        return await _deliveries.extend(self._caller, lease, messages)


def _set_times(request: Proto, start: datetime | None, end: datetime | None) -> None:
    """`from` is a keyword, so the generated constructors do not declare it."""
    for field, time in (("from", timestamp("start", start)), ("to", timestamp("end", end))):
        if time is not None:
            getattr(request, field).CopyFrom(time)

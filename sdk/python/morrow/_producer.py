import asyncio
import re
from collections import deque
from dataclasses import dataclass
from typing import Self

from . import _tracing, _wire
from ._errors import MorrowError, OutcomeUnknownError, RefusedError, closed
from ._model import NewMessage, OnConflict, Result
from ._retry import Caller
from .v1 import queue_pb2 as pb
from .v1.refusal_pb2 import Reason

BUFFER_BYTES = 16 << 20
# Large enough to spread the cost of a synced write, and small enough to hold up no other call.
_BATCH_BYTES = 1 << 20
_MESSAGE_OVERHEAD = 96
# After so many refusals a part is split, or a batch of bad messages would be sent once for each.
_MAX_RESENDS = 8


@dataclass
class _Item:
    message: pb.NewMessage
    weight: int
    result: asyncio.Future[Result]


class AsyncProducer:
    """Schedules messages on one topic in batches.

    It adds no delay: a message goes out at once, or with all that gather while the batch before it is under way.
    Messages are stored in the order of their sends, also across a failover, except for one whose outcome is unknown.
    A message that is refused fails alone.
    """

    def __init__(self, caller: Caller, topic: str, on_conflict: OnConflict, buffer_bytes: int) -> None:
        self._caller, self._topic, self._on_conflict = caller, topic, _wire.on_conflict(on_conflict)
        self._limit, self._used = buffer_bytes, 0
        self._turn, self._room = asyncio.Lock(), asyncio.Event()
        self._queue: deque[_Item] = deque()
        self._sending: asyncio.Task[None] | None = None
        self._closed = False
        self._failures: dict[type[MorrowError], MorrowError] = {}
        self._failed = 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def send(self, message: NewMessage) -> asyncio.Future[Result]:
        """Copies a message into the buffer, and waits only while that is full. The future need not be awaited."""
        wire = _wire.new_message(message, _tracing.traceparent())
        item = _Item(wire, wire.ByteSize() + _MESSAGE_OVERHEAD, asyncio.get_running_loop().create_future())
        async with self._turn:
            while not self._closed and self._used and self._used + item.weight > self._limit:
                self._room.clear()
                await self._room.wait()
            if self._closed:
                raise closed()
            self._used += item.weight
            self._queue.append(item)
            if self._sending is None or self._sending.done():
                self._sending = asyncio.create_task(self._drain())
        return item.result

    async def close(self) -> None:
        """Waits until each message has its result, and raises if any ever failed. If it is cancelled, the rest fail."""
        self._closed = True
        self._room.set()
        if self._sending is not None and not self._sending.done():
            await self._sending
        if first := self._failures.get(OutcomeUnknownError) or self._failures.get(RefusedError):
            message = f"{self._failed} of the messages failed, one with: {first.message}"
            raise type(first)(first.code, message, first.reason, first.field)

    async def _drain(self) -> None:
        """One batch at a time: a second could overtake the repeat of the first."""
        batch: list[_Item] = []
        try:
            while self._queue:
                batch, weight = [], 0
                while self._queue and (
                    not batch or (len(batch) < _wire.MAX_ITEMS and weight + self._queue[0].weight <= _BATCH_BYTES)
                ):
                    batch.append(self._queue.popleft())
                    weight += batch[-1].weight
                await self._store(list(batch))
                self._used -= weight
                self._room.set()
        except BaseException:
            self._closed = True
            self._room.set()
            self._fail([item for item in batch if not item.result.done()], OutcomeUnknownError(*closed().args))
            self._fail(list(self._queue), closed())
            self._queue.clear()
            raise

    async def _store(self, part: list[_Item]) -> MorrowError | None:
        """Halves a part whose refusal names no message. Returns the refusal of a full quota, which later messages share."""
        for _ in range(_MAX_RESENDS):
            if not part or (error := await self._send(part)) is None:
                return None
            named = re.match(r"messages\[(\d+)\]", error.field)
            if _may_blame_a_message(error) and named and int(named[1]) < len(part):
                message, field = (text.replace(named[0], "messages[0]", 1) for text in (error.message, error.field))
                self._fail([part.pop(int(named[1]))], RefusedError(error.code, message, error.reason, field))
                continue
            full = isinstance(error, RefusedError) and error.reason == Reason.REASON_QUOTA_EXCEEDED
            if len(part) == 1 or not (full or _may_blame_a_message(error)):
                self._fail(part, error)
                return error if full else None
            break
        middle = len(part) // 2
        if quota := await self._store(part[:middle]):
            self._fail(part[middle:], quota)
            return quota
        return await self._store(part[middle:])

    async def _send(self, part: list[_Item]) -> MorrowError | None:
        request = pb.ScheduleRequest(topic=self._topic, on_conflict=self._on_conflict, messages=[item.message for item in part])
        try:
            response = await self._caller.call(request, pb.ScheduleResponse)
            _wire.check_count(len(response.results), len(part))
        except MorrowError as error:
            return error
        for item, result in zip(part, response.results, strict=True):
            if not item.result.done():
                item.result.set_result(_wire.result_of(result))
        return None

    def _fail(self, items: list[_Item], error: MorrowError) -> None:
        for item in items:
            self._failed += 1
            self._failures.setdefault(type(error), error)
            if not item.result.done():
                item.result.set_exception(error)
                item.result.exception()  # close reports it, so asyncio need not


def _may_blame_a_message(error: MorrowError) -> bool:
    """Whether a refused call might pass without some of its messages."""
    of_content = error.code in ("invalid_argument", "failed_precondition") or error.reason == Reason.REASON_REQUEST_TOO_LARGE
    return isinstance(error, RefusedError) and error.field != "topic" and of_content

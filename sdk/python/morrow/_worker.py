import asyncio
import contextlib
import logging
import math
import secrets
import time
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine
from datetime import timedelta
from typing import TypedDict

from . import _deliveries, _wire
from ._errors import MorrowError, OutcomeUnknownError
from ._handling import AsyncHandler, Held, handle
from ._retry import LAST_PAUSE, Caller
from ._verdict import ACKED, RELEASED, Verdict
from ._wire import MAX_ITEMS
from .v1 import admin_pb2
from .v1 import queue_pb2 as pb
from .v1.refusal_pb2 import Reason

CONCURRENCY = 10
# That of a subscription which the first poll creates.
_DEFAULT_LEASE = timedelta(seconds=30)
# A worker that stops lets its poll end. A cancelled one may have taken messages all the same, and each would lose an attempt.
_POLL_WAIT = timedelta(seconds=1)
# How long a stopped worker with no handler left waits for the cluster.
_LAST_CALLS = 10.0
# How long polls carry no acks after one that did has failed, as at format 1.
_ACKS_APART = 60.0
# How long acks may hold polling up. Their partition may be down while others are not.
_ACK_PATIENCE = 5.0
_SETTLE_CALLS = 16


class WorkOptions(TypedDict, total=False):
    subscription: str
    concurrency: int
    """How many handlers run at once. 10 by default."""
    lease: timedelta | None
    """How long a message is stuck if the worker dies. It is extended while the handler runs. The subscription's by default."""
    timeout: timedelta | None
    """Interrupts a handler after this long. The exception that follows uses an attempt."""
    grace: timedelta
    """How long handlers may go on once the worker stops, before they are interrupted. 10 s by default."""
    consumer: str
    """Names the worker to an EXCLUSIVE or FAILOVER subscription. Random by default."""


class AsyncWorker:
    """Polls as many messages as it has idle handlers for, and extends their leases until they are settled.

    Messages of one poll with the same ordering key run one after another, and if one fails, the rest are released.
    To interrupt a handler, it cancels its task.
    """

    def __init__(self, caller: Caller, topic: str, handler: AsyncHandler, options: WorkOptions) -> None:
        if unknown := options.keys() - WorkOptions.__optional_keys__:
            raise TypeError(f"a worker has no option {min(unknown)!r}")
        if not callable(handler):
            raise TypeError("the handler is not a function")
        self._caller, self._topic, self._handler = caller, topic, handler
        self._subscription = options.get("subscription") or "default"
        self._consumer = options.get("consumer") or f"worker-{secrets.token_hex(12)}"
        self._concurrency = options.get("concurrency", CONCURRENCY)
        if self._concurrency < 1:
            raise ValueError(f"concurrency is {self._concurrency}, and must be at least 1")
        self._lease = (options.get("lease") or timedelta()).total_seconds()
        self._timeout = (options.get("timeout") or timedelta()).total_seconds() or None
        self._grace = options.get("grace", timedelta(seconds=10)).total_seconds()
        self._log = logging.LoggerAdapter(logging.getLogger("morrow"), {"topic": topic, "subscription": self._subscription})

        self._held: set[Held] = set()
        self._unhandled = 0  # of those, the ones with no verdict yet
        # Each group has calls of its own, so that one without a leader holds up no other.
        self._verdicts: defaultdict[str, defaultdict[Verdict, list[Held]]] = defaultdict(
            lambda: defaultdict(list)
        )  # not yet sent
        self._calls: dict[str, asyncio.Task[None]] = {}  # at most one of each kind and group
        self._settling_since: dict[str, float] = {}
        self._rows: set[asyncio.Task[None]] = set()
        self._acks_wait = False  # keeps acks for the next poll, while one that does not wait is under way
        self._acks_apart_until = -math.inf
        self._grace_ends = math.inf
        self._changed, self._stopped = asyncio.Event(), asyncio.Event()
        self._error: BaseException | None = None
        self._started = False

    def stop(self) -> None:
        """Ends the polling. Handlers get the grace, and the messages of those that are then interrupted are released."""
        self._grace_ends = min(self._grace_ends, time.monotonic() + self._grace)
        self._stopped.set()
        self._changed.set()

    async def run(self) -> None:
        """Works until `stop`, and returns once every handler has. To cancel it stops it in the same way; twice, with no grace.

        It outlasts an outage, and logs it. A refusal that waiting cannot cure, such as a missing right, stops it and is raised.
        """
        if self._started:
            raise RuntimeError("a worker runs only once")
        self._started = True
        cancelled: asyncio.CancelledError | None = None
        next_tick, calls_end = 0.0, math.inf
        while True:
            now, stopped = time.monotonic(), self._stopped.is_set()
            if now >= next_tick:
                next_tick, self._acks_wait = now + self._tick(), False  # the poll may be stuck
                self._keep_leases(now)
            if now >= self._grace_ends:
                for held in self._held:
                    held.withdraw()
            if not stopped:
                self._poll()
            for group in self._verdicts:
                self._settle(group)
            if stopped and not self._unhandled:
                calls_end = min(calls_end, now + _LAST_CALLS)
                if now >= calls_end or not (self._held or self._calls.keys() - {"lease"}):
                    break
            try:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(t for t in (next_tick, self._grace_ends, calls_end) if t > now) - now):
                        await self._changed.wait()
            except asyncio.CancelledError as error:
                self._grace_ends, cancelled = 0 if cancelled else self._grace_ends, error
                self.stop()
            self._changed.clear()
        if self._held:
            self._fail(
                OutcomeUnknownError("unavailable", "some messages could not be settled, and come again after their leases")
            )
        for call in self._calls.values():
            call.cancel()
        await asyncio.gather(*self._calls.values(), return_exceptions=True)
        if failure := cancelled or self._error:
            raise failure

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self.stop()

    def _begin(self, kind: str, call: Coroutine[None, None, None], then: Callable[[], None] | None = None) -> None:
        def end(task: asyncio.Task[None]) -> None:
            del self._calls[kind]
            if then:
                then()
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)
            self._changed.set()

        self._calls[kind] = asyncio.create_task(call)
        self._calls[kind].add_done_callback(end)

    async def _wait_out(self, error: MorrowError, doing: str) -> None:
        if self._stopped.is_set():
            return
        if not _curable(error):
            raise error
        self._log.warning("the worker of %r cannot %s: %s", self._topic, doing, error)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), LAST_PAUSE)

    async def _read_lease(self) -> None:
        """It asks for the length, since a lease's end is by the leader's clock, which may differ from this one."""
        try:
            topic = await self._read_config()
        except MorrowError as error:
            if error.code != "not_found":
                return await self._wait_out(error, "start yet")
            topic = admin_pb2.GetTopicResponse()
        leases = {s.name: s.config.lease.ToTimedelta() for s in topic.subscriptions}
        self._lease = (leases.get(self._subscription) or _DEFAULT_LEASE).total_seconds()

    async def _read_config(self) -> admin_pb2.GetTopicResponse:
        try:
            return await self._caller.call(
                admin_pb2.GetTopicRequest(topic=self._topic, config_only=True), admin_pb2.GetTopicResponse
            )
        except MorrowError as error:
            if error.reason != Reason.REASON_UNKNOWN_FIELD:  # from the first release
                raise
        return await self._caller.call(admin_pb2.GetTopicRequest(topic=self._topic), admin_pb2.GetTopicResponse)

    def _queue(self, verdict: Verdict, messages: list[Held]) -> None:
        for held in messages:
            self._verdicts[_group_of(held)][verdict].append(held)

    def _take_acks(self) -> list[Held]:
        """Returns those that a poll is to carry."""
        now, acks = time.monotonic(), list[Held]()
        for group, verdicts in self._verdicts.items():
            if now >= self._acks_apart_until and now - self._settling_since.get(group, now) < _ACK_PATIENCE:
                room = MAX_ITEMS - len(acks)
                acks += verdicts[ACKED][:room]
                del verdicts[ACKED][:room]
        return acks

    def _poll(self) -> None:
        """Asks for as many messages as can start, and carries the acks that are ready. It runs ahead of them by one round at most."""
        if "poll" in self._calls or "lease" in self._calls or self._unhandled >= self._concurrency:
            return
        if not self._lease:
            return self._begin("lease", self._read_lease())
        acks = self._take_acks()
        idle = self._concurrency - max(self._unhandled, len(self._held) - len(acks) - self._concurrency)
        if idle <= 0:
            return self._queue(ACKED, acks)
        self._acks_wait = bool(acks)

        def keep_unsent_acks() -> None:
            self._acks_wait = False
            if acks and acks[0] in self._held:
                self._queue(ACKED, acks)
                self._acks_apart_until = time.monotonic() + _ACKS_APART

        self._begin("poll", self._take(min(idle, MAX_ITEMS), acks), keep_unsent_acks)

    async def _take(self, count: int, acks: list[Held]) -> None:
        request = pb.PollRequest(
            topic=self._topic,
            subscription=self._subscription,
            consumer=self._consumer,
            max=count,
            wait=None if acks else _POLL_WAIT,
            lease=timedelta(seconds=self._lease),
            ack=[held.message.receipt for held in acks],
        )
        try:
            async with asyncio.timeout(_ACK_PATIENCE if acks else None):
                response = await self._caller.call(request, pb.PollResponse)
        except TimeoutError:
            return None
        except MorrowError as error:
            # With acks it is not judged. They and the poll go again apart, and each meets its own error.
            return None if acks else await self._wait_out(error, "poll")
        self._held.difference_update(acks)
        self._warn_of_lost_acks(len(response.lost))
        rows: defaultdict[str | int, deque[Held]] = defaultdict(deque)
        for i, message in enumerate(_wire.deliveries_of(request, response)):
            rows[message.ordering_key or i].append(Held(message, time.monotonic() + self._lease))
        for row in rows.values():
            self._start(row)

    def _start(self, row: deque[Held]) -> None:
        """Runs the handler on each message until one is not acked. The rest go back, or they would overtake it."""

        async def work() -> None:
            verdict = ACKED
            while row and verdict.ack and not self._stopped.is_set() and not row[0].withdrawn:
                verdict = await handle(row[0], self._handler, self._timeout, self._log)
                conclude(verdict)

        def conclude(verdict: Verdict) -> None:
            self._unhandled -= 1
            self._queue(verdict, [row.popleft()])
            self._changed.set()

        def end(task: asyncio.Task[None]) -> None:
            self._rows.remove(task)
            while row:
                conclude(RELEASED)
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)

        self._held.update(row)
        self._unhandled += len(row)
        self._rows.add(task := asyncio.create_task(work()))
        task.add_done_callback(end)

    def _settle(self, group: str) -> None:
        """Sends the verdicts that gathered while the group's last ones were under way."""
        if group in self._settling_since:
            return
        verdicts = self._verdicts[group]
        ready = {v: verdicts.pop(v) for v in list(verdicts) if verdicts[v] and not (v.ack and self._acks_wait)}
        parts = deque((v, held[i : i + MAX_ITEMS]) for v, held in ready.items() for i in range(0, len(held), MAX_ITEMS))

        async def report_each() -> None:
            while parts:
                await self._report(*parts.popleft())

        async def report_all() -> None:
            await asyncio.gather(*(report_each() for _ in range(min(len(parts), _SETTLE_CALLS))))

        def end() -> None:
            del self._settling_since[group]
            self._held.difference_update(*ready.values())

        if parts:
            self._settling_since[group] = time.monotonic()
            self._begin(f"settle {group}", report_all(), end)

    async def _report(self, verdict: Verdict, part: list[Held]) -> None:
        """Repeats a verdict through an outage."""
        while True:
            try:
                lost = await _deliveries.settle(self._caller, verdict, [held.message for held in part])
                return self._warn_of_lost_acks(len(lost) if verdict.ack else 0)
            except MorrowError as error:
                if error.code == "aborted":  # the deliveries are over either way
                    return
                self._log.warning("the worker of %r cannot settle %d messages: %s", self._topic, len(part), error)
                if not _curable(error):
                    return self._fail(error) if self._stopped.is_set() else None
            await asyncio.sleep(LAST_PAUSE)

    def _warn_of_lost_acks(self, count: int) -> None:
        if count:
            self._log.warning("%d messages of %r were handled after they were cancelled or handed out again", count, self._topic)

    def _tick(self) -> float:
        """How often leases are looked at."""
        return max(self._lease / 10, 0.01) if self._lease else 0.1

    def _keep_leases(self, now: float) -> None:
        """Extends the leases that are a third through, and interrupts the handlers whose leases would run out before it looks again."""
        due: defaultdict[str, list[Held]] = defaultdict(list)
        for held in self._held:
            if held.expires - now < self._tick():
                held.withdraw()
            if held.expires - now < self._lease * 2 / 3 and not held.lost:
                due[f"extend {_group_of(held)}"].append(held)
        for kind in due.keys() - self._calls.keys():
            self._begin(kind, self._extend(due[kind], now + self._lease))

    async def _extend(self, due: list[Held], expires: float) -> None:
        for start in range(0, len(due), MAX_ITEMS):
            part = {held.message.receipt: held for held in due[start : start + MAX_ITEMS]}
            try:
                lost = await _deliveries.extend(self._caller, timedelta(seconds=self._lease), [h.message for h in part.values()])
            except MorrowError as error:
                return self._log.warning("the worker of %r cannot extend %d leases: %s", self._topic, len(part), error)
            for held in part.values():
                held.expires = expires
            for message in lost:
                part[message.receipt].lost = True
                part[message.receipt].withdraw()


def _group_of(held: Held) -> str:
    return held.message.receipt.partition(".")[2]


def _curable(error: MorrowError) -> bool:
    """Whether to wait and try again. An EXCLUSIVE subscription is busy for a while after each deploy."""
    return error.code in ("unavailable", "resource_exhausted", "deadline_exceeded") or error.reason == Reason.REASON_CONSUMER_BUSY

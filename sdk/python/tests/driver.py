"""Carries out the operations of sdk/scenarios.json for integration/sdk: a line of JSON in, and one out.

Its argument, "blocking" or "asyncio", picks the client. The two have the same calls, so most code serves both.
"""

import asyncio
import inspect
import json
import logging
import os
import ssl
import sys
import threading
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypedDict, TypeVar

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider

import morrow
from morrow.v1 import admin_pb2

T = TypeVar("T")
MS = timedelta(milliseconds=1)
CAUSES: dict[str, Exception] = {
    "fail": ValueError("it broke"),
    "retry": morrow.RetryAfter(MS, "it broke"),
    "snooze": morrow.Snooze(MS),
    "dead": morrow.DeadLetter("it broke"),
}


class Rule(TypedDict, total=False):
    cron: str
    timeZone: str
    everyMs: int
    count: int


@dataclass
class Arguments:
    """Those of all operations, and the fields of a message."""

    addresses: list[str] = field(default_factory=list)
    messages: list["Arguments"] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)
    repeat: Rule | None = None
    onConflict: morrow.OnConflict = "keep"
    topic: str = ""
    token: str = ""
    ca: str = ""
    payload: str = ""
    key: str = ""
    orderingKey: str = ""
    id: str = ""
    tag: str = ""
    cause: str = ""
    requestId: str = ""
    span: str = "0-0"
    deliverAt: str = ""
    start: str = ""
    dryRun: bool = False
    delayMs: int | None = None
    waitMs: int | None = None
    leaseMs: int | None = None
    timeoutMs: int | None = None
    patienceMs: int = 60_000
    graceMs: int = 10_000
    concurrency: int = 10
    bufferBytes: int = 1 << 20


def span(ms: int | None) -> timedelta | None:
    return None if ms is None else ms * MS


def time(text: str) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def rule(r: Rule) -> morrow.Repeat:
    return morrow.Repeat(
        cron=r.get("cron", ""), time_zone=r.get("timeZone", ""), every=span(r.get("everyMs")), count=r.get("count", 0)
    )


def new_message(m: Arguments) -> morrow.NewMessage:
    return morrow.NewMessage(
        m.payload,
        key=m.key,
        ordering_key=m.orderingKey,
        tags=m.tags,
        properties=m.properties,
        deliver_at=time(m.deliverAt),
        delay=span(m.delayMs),
        repeat=rule(m.repeat) if m.repeat else None,
    )


def show(value: object) -> object:
    match value:
        case datetime():
            return value.isoformat().replace("+00:00", "Z")
        case bytes():
            return value.decode()
        case morrow.Message():
            every = value.repeat and value.repeat.every and value.repeat.every // MS
            return vars(value) | {"orderingKey": value.ordering_key, "deliverAt": value.deliver_at, "everyMs": every}
        case morrow.HistoryEntry():
            return vars(value) | {"key": value.message.key}
        case morrow.Result():
            return vars(value) | {"deliverAt": value.deliver_at}
        case morrow.CancelCounts():
            return {"cancelled": value.cancelled, "cancelledAfterDelivery": value.cancelled_after_delivery}
        case morrow.MorrowError():
            kind = {morrow.RefusedError: "refused", morrow.OutcomeUnknownError: "unknown"}[type(value)]
            return vars(value) | {"error": kind, "reason": morrow.Reason.Name(value.reason).removeprefix("REASON_")}
    return None


async def got(result: Awaitable[T] | T) -> T:
    return await result if inspect.isawaitable(result) else result


async def listed(items: AsyncIterator[T] | Iterator[T]) -> list[T]:
    return [item async for item in items] if isinstance(items, AsyncIterator) else list(items)


class Driver:
    """The state of one scenario."""

    def __init__(self, a: Arguments) -> None:
        kind = morrow.Client if sys.argv[1] == "blocking" else morrow.AsyncClient
        tls = ssl.create_default_context(cafile=a.ca) if a.ca else False
        self.client: morrow.Client | morrow.AsyncClient = kind(a.addresses, tls=tls, token=a.token, patience=span(a.patienceMs))
        self.polled: list[morrow.Delivery] = []
        self.events: list[str] = []
        self.runs: Counter[str] = Counter()
        self.finished, self.finished_async = threading.Event(), asyncio.Event()
        self.worker: morrow.Worker | morrow.AsyncWorker

    async def do(self, operation: str, a: Arguments) -> object:
        c, topic, messages = self.client, a.topic, [new_message(m) for m in a.messages]
        match operation:
            case "schedule" if len(messages) == 1:
                return [await got(c.schedule(topic, messages[0], on_conflict=a.onConflict, request_id=a.requestId))]
            case "schedule":
                return await got(c.schedule_many(topic, messages, on_conflict=a.onConflict, request_id=a.requestId))
            case "produce":
                return await self.produce(c.producer(topic, buffer_bytes=a.bufferBytes), messages)
            case "cancel":
                return await got(c.cancel(topic, key=a.key, id=a.id))
            case "cancelByTag":
                return await got(c.cancel_by_tag(topic, a.tag))
            case "reschedule":
                return await got(c.reschedule(topic, time(a.deliverAt) or (a.delayMs or 0) * MS, key=a.key, id=a.id))
            case "get":
                return await got(c.get(topic, key=a.key, id=a.id))
            case "peek":
                return await listed(c.peek(topic, tag=a.tag))
            case "history":
                return await listed(c.history(topic, start=time(a.start)))
            case "replay":
                return await got(c.replay(topic, start=time(a.start), dry_run=a.dryRun))
            case "previewRepeat" if a.repeat:
                return await got(c.preview_repeat(rule(a.repeat), start=time(a.start)))
            case "poll":
                self.polled = await got(c.poll(topic, wait=span(a.waitMs)))
                return self.polled
            case "ack":
                return [m.key for m in await got(c.ack(*self.polled))]
            case "nack":
                return [m.key for m in await got(c.nack(*self.polled, cause=CAUSES[a.cause]))]
            case "release":
                return [m.key for m in await got(c.release(*self.polled))]
            case "extend":
                return [m.key for m in await got(c.extend(*self.polled, lease=span(a.leaseMs)))]
            case "purgeTopic":
                return await got(c.call(admin_pb2.PurgeTopicRequest(topic=topic), admin_pb2.PurgeTopicResponse))
            case "deleteTopic":
                return await got(c.call(admin_pb2.DeleteTopicRequest(topic=topic), admin_pb2.DeleteTopicResponse))
            case "work":
                self.work(a)
            case "events":
                return self.events
            case "finish":
                self.finished.set()
                self.finished_async.set()
            case "stop":
                self.worker.stop()
                await self.worked
            case "join":
                await self.worked
            case _:
                raise ValueError(f"there is no operation {operation}")
        return None

    async def produce(self, producer: morrow.Producer | morrow.AsyncProducer, messages: list[morrow.NewMessage]) -> object:
        sent: list[Future[morrow.Result] | asyncio.Future[morrow.Result]] = []
        for m in messages:
            sent.append(producer.send(m) if isinstance(producer, morrow.Producer) else await producer.send(m))
        failure = None
        try:
            await got(producer.close())
        except morrow.MorrowError as error:
            failure = error
        return {"close": failure, "results": [each.exception() or each.result() for each in sent]}

    def work(self, a: Arguments) -> None:
        options = morrow.WorkOptions(
            concurrency=a.concurrency, lease=span(a.leaseMs), grace=a.graceMs * MS, timeout=span(a.timeoutMs)
        )
        if isinstance(self.client, morrow.Client):
            self.worker = self.client.worker(a.topic, self.handle, **options)
            self.worked = asyncio.create_task(asyncio.to_thread(self.worker.run))
        else:
            self.worker = self.client.worker(a.topic, self.handle_async, **options)
            self.worked = asyncio.create_task(self.worker.run())

    def begin(self, m: morrow.Delivery) -> str:
        self.events.append(f"{m.key} {m.attempt}")
        current = trace.get_current_span()
        assert isinstance(current, ReadableSpan)
        self.events += [f"{m.key} links to {link.context.trace_id:032x}-{link.context.span_id:016x}" for link in current.links]
        self.runs[m.key] += 1
        action = m.payload.decode().split(",")[: self.runs[m.key]][-1]
        if action in CAUSES:
            raise CAUSES[action]
        return action

    def handle(self, m: morrow.Delivery) -> None:
        match self.begin(m):
            case "hold":
                self.finished.wait()
            case "hang":
                m.interrupted.wait()
                self.events.append(f"{m.key} interrupted")
                raise InterruptedError

    async def handle_async(self, m: morrow.Delivery) -> None:
        match self.begin(m):
            case "hold":
                await self.finished_async.wait()
            case "hang":
                try:
                    await asyncio.Event().wait()
                finally:
                    self.events.append(f"{m.key} interrupted")


async def main() -> None:
    trace.set_tracer_provider(TracerProvider())
    logging.getLogger("morrow").disabled = True
    driver: Driver | None = None
    while line := await asyncio.to_thread(sys.stdin.readline):
        step = json.loads(line.replace('"from":', '"start":'))
        a = Arguments(**step["with"] | {"messages": [Arguments(**m) for m in step["with"].get("messages", ())]})
        trace_id, span_id = (int(part, 16) for part in a.span.split("-"))
        result: object = None
        if driver is None or step["do"] == "connect":
            if driver is not None:
                await got(driver.client.close())
            driver = Driver(a)
        else:
            with trace.use_span(trace.NonRecordingSpan(trace.SpanContext(trace_id, span_id, True, trace.TraceFlags(1)))):
                try:
                    result = await driver.do(step["do"], a)
                except morrow.MorrowError as error:
                    result = error
        print(json.dumps(result, default=show), flush=True)
    os._exit(0)  # a worker must not outlive the test


if __name__ == "__main__":
    asyncio.run(main())

"""The calls about polled messages. Each returns those whose delivery was over already."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from ._model import Delivery
from ._retry import Caller
from ._verdict import Verdict
from ._wire import duration
from .v1 import queue_pb2 as pb


async def settle(caller: Caller, verdict: Verdict, messages: Sequence[Delivery]) -> list[Delivery]:
    if not messages:
        return []
    receipts, topic, subscription = _receipts(messages), messages[0].topic, messages[0].subscription
    if verdict.ack:
        ack = pb.AckRequest(topic=topic, subscription=subscription, receipts=receipts)
        return _among(messages, (await caller.call(ack, pb.AckResponse)).lost)
    nack = pb.NackRequest(
        topic=topic,
        subscription=subscription,
        receipts=receipts,
        reason=verdict.reason,
        delay=duration("delay", verdict.delay),
        release=verdict.release,
        dead_letter=verdict.dead_letter,
    )
    return _among(messages, (await caller.call(nack, pb.NackResponse)).lost)


async def extend(caller: Caller, lease: timedelta | None, messages: Sequence[Delivery]) -> list[Delivery]:
    if not messages:
        return []
    receipts, topic, subscription = _receipts(messages), messages[0].topic, messages[0].subscription
    request = pb.ExtendRequest(topic=topic, subscription=subscription, receipts=receipts, lease=duration("lease", lease))
    return _among(messages, (await caller.call(request, pb.ExtendResponse)).lost)


def _receipts(messages: Sequence[Delivery]) -> list[str]:
    for i, m in enumerate(messages):
        if not isinstance(m, Delivery):
            raise TypeError(f"message {i} did not come from a poll")
        if (m.topic, m.subscription) != (messages[0].topic, messages[0].subscription):
            raise ValueError(f"messages 0 and {i} came from different subscriptions")
    return [m.receipt for m in messages]


def _among(messages: Sequence[Delivery], receipts: Iterable[str]) -> list[Delivery]:
    lost = set(receipts)
    return [m for m in messages if m.receipt in lost]

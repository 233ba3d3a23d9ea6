"""Runs a worker's handler, and judges how it ends."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from . import _tracing
from ._model import Delivery
from ._verdict import ACKED, RELEASED, Verdict, failed

AsyncHandler = Callable[[Delivery], Awaitable[object]]
Log = logging.LoggerAdapter[logging.Logger]


@dataclass(eq=False)
class Held:
    """A message that a worker has, from the poll until it is settled."""

    message: Delivery
    expires: float
    """By this process's clock."""
    lost: bool = False
    withdrawn: bool = False
    """The worker has interrupted it, for no fault of the handler's."""
    task: asyncio.Task[object] | None = None
    """Set while its handler runs."""

    def withdraw(self) -> None:
        self.withdrawn = True
        self.interrupt()

    def interrupt(self) -> None:
        if self.task is not None and not self.message.interrupted.is_set():
            self.message.interrupted.set()
            self.task.cancel()


async def handle(held: Held, handler: AsyncHandler, limit: float | None, log: Log) -> Verdict:
    message, held.task = held.message, asyncio.current_task()
    timer = None if limit is None else asyncio.get_running_loop().call_later(limit, held.interrupt)
    try:
        with _tracing.handling(message):
            await handler(message)
        return ACKED
    except (Exception, asyncio.CancelledError) as error:
        cancelled = isinstance(error, asyncio.CancelledError)
        verdict = failed("the handler timed out" if cancelled and message.interrupted.is_set() else error)
        if verdict.release:  # a snooze
            return verdict
        loop_is_ending = not message.interrupted.is_set() and held.task is not None and held.task.cancelling() > 0
        if not verdict.dead_letter and (held.withdrawn or (cancelled and loop_is_ending)):
            return RELEASED
        log.warning("the handler failed on message %s, attempt %d", message.id, message.attempt, exc_info=error)
        return verdict
    finally:
        if timer is not None:
            timer.cancel()
        if held.task is not None and message.interrupted.is_set():
            held.task.uncancel()  # the task goes on with the next message of its ordering key
        held.task = None

"""The blocking forms. Each runs its asyncio twin on a thread that the client keeps."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import os
import ssl
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta
from typing import Concatenate, ParamSpec, Self, TypeVar, Unpack

from ._client import PATIENCE, AsyncClient
from ._errors import MorrowError, closed
from ._model import Delivery, NewMessage, OnConflict, Result
from ._producer import BUFFER_BYTES
from ._worker import CONCURRENCY, WorkOptions

P = ParamSpec("P")
T = TypeVar("T")


class _Background:
    """An event loop on its own thread, which starts with the first call."""

    def __init__(self, client: AsyncClient) -> None:
        self.client = client
        self._pid, self._lock, self._closed = os.getpid(), threading.RLock(), False
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread = threading.Thread(target=self._serve, name="morrow", daemon=True)

    def submit(self, work: Callable[[], Awaitable[T]]) -> Future[T]:
        async def run() -> T:
            return await work()

        if self._pid != os.getpid():
            raise RuntimeError("a producer or worker must be made in the process that uses it")
        with self._lock:
            if self._closed:
                raise closed()
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._thread.start()
            return asyncio.run_coroutine_threadsafe(run(), self._loop)

    def wait(self, work: Callable[[], Awaitable[T]]) -> T:
        future = self.submit(work)
        try:
            return future.result()
        finally:
            future.cancel()  # after a KeyboardInterrupt

    def close(self) -> None:
        with self._lock:
            if self._loop is not None and not self._closed:
                self._loop.call_soon_threadsafe(self._loop.stop)
            self._closed = True
        if self._loop is not None and threading.current_thread() is not self._thread:
            self._thread.join()

    def _serve(self) -> None:
        async def finish() -> None:
            await self.client.close()
            while others := asyncio.all_tasks() - {asyncio.current_task()}:
                await asyncio.wait(others)  # each gets its error, so that no thread waits for ever

        assert self._loop is not None
        with contextlib.closing(self._loop) as loop:
            loop.run_forever()
            loop.run_until_complete(finish())
            loop.run_until_complete(loop.shutdown_asyncgens())


def _blocking(method: Callable[Concatenate[AsyncClient, P], Coroutine[None, None, T]]) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        background = self._background()
        return background.wait(lambda: method(background.client, *args, **kwargs))

    return call


def _listing(method: Callable[Concatenate[AsyncClient, P], AsyncIterator[T]]) -> Callable[Concatenate["Client", P], Iterator[T]]:
    @functools.wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        background = self._background()
        items = method(background.client, *args, **kwargs)
        while (item := background.wait(lambda: anext(items, None))) is not None:
            yield item

    return call


class Client:
    """`AsyncClient` for code that blocks. Threads may share it, and so may processes that were forked after it was made."""

    def __init__(
        self,
        addresses: Sequence[str],
        *,
        tls: ssl.SSLContext | bool = False,
        token: str = "",
        patience: timedelta | None = PATIENCE,
        timeout: timedelta | None = None,
    ) -> None:
        self._make: Callable[[], _Background] = lambda: _Background(
            AsyncClient(addresses, tls=tls, token=token, patience=patience, timeout=timeout)
        )
        # A child keeps its parent's too: to collect that would close connections which the parent still uses.
        self._by_process = {os.getpid(): self._make()}

    def _background(self) -> _Background:
        return self._by_process.get(os.getpid()) or self._by_process.setdefault(os.getpid(), self._make())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the open calls, the connections and the thread. Close producers and stop workers first."""
        self._background().close()

    def producer(self, topic: str, *, on_conflict: OnConflict = "keep", buffer_bytes: int = BUFFER_BYTES) -> "Producer":
        """Returns a producer, which must be closed. `buffer_bytes` bounds the messages that have no result yet."""
        return Producer(self._background(), topic, on_conflict, buffer_bytes)

    def worker(self, topic: str, handler: Callable[[Delivery], object], **options: Unpack[WorkOptions]) -> "Worker":
        """Returns a worker whose `run` gives each due message to the handler, and acks it unless that raises."""
        return Worker(self._background(), topic, handler, options)

    call = _blocking(AsyncClient.call)
    schedule = _blocking(AsyncClient.schedule)
    schedule_many = _blocking(AsyncClient.schedule_many)
    cancel = _blocking(AsyncClient.cancel)
    cancel_by_tag = _blocking(AsyncClient.cancel_by_tag)
    reschedule = _blocking(AsyncClient.reschedule)
    get = _blocking(AsyncClient.get)
    peek = _listing(AsyncClient.peek)
    history = _listing(AsyncClient.history)
    replay = _blocking(AsyncClient.replay)
    preview_repeat = _blocking(AsyncClient.preview_repeat)
    poll = _blocking(AsyncClient.poll)
    ack = _blocking(AsyncClient.ack)
    nack = _blocking(AsyncClient.nack)
    release = _blocking(AsyncClient.release)
    extend = _blocking(AsyncClient.extend)


class Producer:
    """`AsyncProducer` for code that blocks. Threads may share it."""

    def __init__(self, background: _Background, topic: str, on_conflict: OnConflict, buffer_bytes: int) -> None:
        self._background = background
        self._producer = background.client.producer(topic, on_conflict=on_conflict, buffer_bytes=buffer_bytes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, message: NewMessage) -> Future[Result]:
        """Copies a message into the buffer, and waits only while that is full. The future's callbacks must not block."""
        result: Future[Result] = Future()
        result.set_running_or_notify_cancel()

        def pass_on(done: asyncio.Future[Result]) -> None:
            if error := done.exception():
                result.set_exception(error)
            else:
                result.set_result(done.result())

        async def send() -> None:
            (await self._producer.send(message)).add_done_callback(pass_on)

        self._background.wait(send)
        return result

    def close(self) -> None:
        """Waits until each message has its result, and raises if any ever failed."""
        self._background.wait(self._producer.close)


class Worker:
    """`AsyncWorker` for handlers that block, each on a thread. To interrupt one, it sets the message's `interrupted`."""

    def __init__(self, background: _Background, topic: str, handler: Callable[[Delivery], object], options: WorkOptions) -> None:
        if not callable(handler) or inspect.iscoroutinefunction(handler):
            raise TypeError("the handler must be a plain function: one that is async needs an AsyncClient")
        self._background, self._handler = background, handler
        self._worker = background.client.worker(topic, self._handle, **options)
        self._threads = ThreadPoolExecutor(options.get("concurrency", CONCURRENCY), "morrow-handler")

    def run(self) -> None:
        """Works until `stop` or a KeyboardInterrupt, and returns once every handler has. See `AsyncWorker.run`."""
        running = self._background.submit(self._worker.run)
        with self._threads:
            try:
                running.result()
            finally:
                self.stop()
                running.exception()

    def stop(self) -> None:
        """As `AsyncWorker.stop`. It does not wait, so a handler, another thread or a signal's handler may call it."""

        async def stop() -> None:
            self._worker.stop()

        with contextlib.suppress(MorrowError):  # the client is closed, and that has stopped the worker
            self._background.submit(stop)

    async def _handle(self, message: Delivery) -> None:
        done = asyncio.wrap_future(self._threads.submit(contextvars.copy_context().run, self._call, message))
        while not done.done():
            with contextlib.suppress(asyncio.CancelledError):  # a thread cannot be cancelled
                await asyncio.shield(done)
        if error := done.result():
            raise error

    def _call(self, message: Delivery) -> Exception | None:
        try:
            if inspect.isawaitable(self._handler(message)):
                return TypeError("the handler returned an awaitable, which only an AsyncClient's worker awaits")
        except Exception as error:
            return error
        except BaseException as error:  # sys.exit() must not end the client's thread
            return RuntimeError(f"the handler raised {error!r}")
        return None

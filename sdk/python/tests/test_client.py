"""What is particular to Python. The scenarios that all clients share run from integration/sdk."""

import asyncio
import multiprocessing
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, cast

import pytest

from morrow import AsyncClient, Client, Delivery, MorrowError, NewMessage, OutcomeUnknownError, RefusedError, Repeat, RetryAfter
from morrow.v1 import queue_pb2 as pb

NAIVE = datetime.fromisoformat("2040-01-01T00:00:00")


class Node(ThreadingHTTPServer):
    """Never answers a Schedule, and gives its first Poll a message."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.addresses = [f"127.0.0.1:{self.server_port}"]
        self.scheduling, self.over = threading.Event(), threading.Event()
        self.due = [pb.Message(receipt="r")]
        self.nacks: list[pb.NackRequest] = []


class Handler(BaseHTTPRequestHandler):
    server: Node

    def do_POST(self) -> None:
        body, answer = self.rfile.read(int(self.headers["Content-Length"])), b""
        match self.path.rpartition("/")[2]:
            case "Schedule":
                self.server.scheduling.set()
                self.server.over.wait()
                return
            case "Poll":
                answer, self.server.due = pb.PollResponse(messages=self.server.due).SerializeToString(), []
            case "Nack":
                self.server.nacks.append(pb.NackRequest.FromString(body))
        self.send_response(200)
        self.send_header("Content-Type", "application/proto")
        self.end_headers()
        self.wfile.write(answer)


@pytest.fixture
def node() -> Iterator[Node]:
    with Node() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.over.set()
        server.shutdown()


def test_a_value_of_the_wrong_type_is_named(node: Node) -> None:
    wrong: Any = 5
    with Client(node.addresses) as c:
        calls: dict[str, Callable[[], object]] = {
            "patience": lambda: Client(node.addresses, patience=wrong),
            "delay": lambda: RetryAfter(wrong),
            "key": lambda: c.schedule("t", NewMessage(key=wrong)),
            "size": lambda: c.schedule("t", NewMessage(properties={"size": wrong})),
            "a message": lambda: c.schedule("t", wrong),
        }
        for name, call in calls.items():
            with pytest.raises(TypeError, match=f"^{name} must be a .*, not int"):
                call()


def test_a_naive_datetime_is_refused(node: Node) -> None:
    with Client(node.addresses) as c:
        for call in (
            lambda: c.schedule("t", NewMessage(deliver_at=NAIVE)),
            lambda: c.schedule("t", NewMessage(repeat=Repeat(months=1, until=NAIVE))),
            lambda: c.producer("t").send(NewMessage(deliver_at=NAIVE)),
            lambda: c.reschedule("t", NAIVE, key="k"),
            lambda: next(c.peek("t", end=NAIVE)),
            lambda: c.replay("t", start=NAIVE),
        ):
            with pytest.raises(ValueError, match="naive"):
                call()


def test_what_would_be_misread_is_refused(node: Node) -> None:
    with Client(node.addresses) as c:
        for call in (
            lambda: c.reschedule("t", cast(datetime, None), key="k"),
            lambda: c.schedule("t", NewMessage(delay=cast(timedelta, 30))),
            lambda: c.schedule("t", NewMessage(tags="one")),
            lambda: c.call(pb.GetRequest(), pb.PollResponse),
            lambda: c.worker("t", asyncio.Queue[Delivery]().put),
        ):
            with pytest.raises(TypeError):
                call()


@pytest.mark.parametrize("addresses", [[], ["http://n1:7420"], ["n1"], ["n1:99999"], ["user@n1:7420"]])
def test_a_bad_address_is_refused(addresses: list[str]) -> None:
    with pytest.raises(ValueError, match="address"):
        Client(addresses)


def test_the_timeout_ends_a_call(node: Node) -> None:
    with Client(node.addresses, timeout=timedelta(milliseconds=50)) as c, pytest.raises(MorrowError, match="deadline_exceeded"):
        c.schedule("t", NewMessage())


def test_closing_the_client_ends_its_open_calls(node: Node) -> None:
    with ThreadPoolExecutor() as threads, Client(node.addresses) as c:
        sent = threads.submit(c.schedule, "t", NewMessage())
        node.scheduling.wait()
    assert isinstance(sent.exception(), OutcomeUnknownError)
    with pytest.raises(RefusedError, match="closed"):
        c.schedule("t", NewMessage())


def test_a_forked_process_can_use_its_parents_client(node: Node) -> None:
    with Client(node.addresses) as c:
        c.get("t", key="k")
        child = multiprocessing.get_context("fork").Process(target=lambda: c.get("t", key="k"), daemon=True)
        child.start()
        child.join(60)
        assert child.exitcode == 0
        c.get("t", key="k")


def test_a_producer_that_is_cut_short_tells_what_was_sent_from_what_was_not(node: Node) -> None:
    async def main() -> None:
        async with AsyncClient(node.addresses) as c:
            producer = c.producer("t")
            first = await producer.send(NewMessage())
            await asyncio.to_thread(node.scheduling.wait)
            second = await producer.send(NewMessage())
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(producer.close(), 0.01)
            assert (type(first.exception()), type(second.exception())) == (OutcomeUnknownError, RefusedError)

    asyncio.run(main())


def test_a_worker_that_is_left_running_as_its_loop_ends_releases_its_messages(node: Node) -> None:
    async def main() -> None:
        handling = asyncio.Event()

        async def handle(_: Delivery) -> None:
            handling.set()
            await asyncio.Event().wait()

        async def work() -> None:
            async with AsyncClient(node.addresses) as c:
                await c.worker("t", handle).run()

        working = asyncio.create_task(work())
        await handling.wait()
        assert not working.done()

    asyncio.run(main())
    assert [nack.release for nack in node.nacks] == [True]


def test_a_handler_that_exits_only_fails_its_message(node: Node) -> None:
    def handle(_: Delivery) -> None:
        worker.stop()
        sys.exit("é" * 2000)

    with Client(node.addresses) as c:
        worker = c.worker("t", handle)
        worker.run()
    assert [(nack.release, len(nack.reason.encode()) in (1023, 1024)) for nack in node.nacks] == [(False, True)]


def test_it_works_without_opentelemetry(node: Node) -> None:
    program = f"""
import sys
sys.modules["opentelemetry"] = None
import morrow
with morrow.Client({node.addresses}) as c:
    worker = c.worker("t", lambda _: worker.stop())
    worker.run()
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parent.parent, timeout=60)
    assert not node.due and not node.nacks

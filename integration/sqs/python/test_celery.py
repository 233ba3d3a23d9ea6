import os
import subprocess
import sys
import time
from collections.abc import Iterator

import pytest

from cluster import PATIENCE, connect, control, delayed, take
from tasks import make_app


@pytest.fixture
def endpoint() -> str:
    return control("follower")


@pytest.fixture
def worker(endpoint: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen([sys.executable, "-B", "tasks.py"], env={**os.environ, "ENDPOINT": endpoint}) as process:
        yield process
        process.kill()


def test_delay_seconds_reaches_the_broker_and_a_countdown_does_not(endpoint: str) -> None:
    sqs, report = connect(endpoint), make_app(endpoint).tasks["report"]
    report.apply_async(["x"], queue="unread", countdown=86400)
    url = sqs.get_queue_url(QueueName="unread")["QueueUrl"]
    assert delayed(sqs, url) == 0
    report.apply_async(["x"], queue="unread", DelaySeconds=86400)
    assert delayed(sqs, url) == 1


def test_a_worker_runs_every_task_as_the_leader_dies(endpoint: str, worker: subprocess.Popen[bytes]) -> None:
    sqs, report = connect(endpoint), make_app(endpoint).tasks["report"]
    results = sqs.create_queue(QueueName="results", Attributes={"VisibilityTimeout": "2"})["QueueUrl"]

    def expect(owed: set[str]) -> None:
        deadline = time.monotonic() + PATIENCE
        while owed and time.monotonic() < deadline and worker.poll() is None:
            owed -= {message["Body"] for message in take(sqs, results)}
        assert not owed

    report.delay("before")
    expect({"before"})
    report.apply_async(["across"], DelaySeconds=2)
    control("kill-leader")
    report.delay("after")
    expect({"across", "after"})

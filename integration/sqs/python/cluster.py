"""The cluster that clients_test.go runs, and the part of boto3's SQS client that the tests use."""

import os
import urllib.request
from collections.abc import Mapping, Sequence
from typing import NotRequired, Protocol, TypedDict

import boto3
from botocore.config import Config

PATIENCE = 90


class Message(TypedDict):
    MessageId: str
    ReceiptHandle: str
    Body: str
    MD5OfBody: str
    MessageAttributes: NotRequired[dict[str, dict[str, str | bytes]]]


class Queue(TypedDict):
    QueueUrl: str


class Received(TypedDict):
    Messages: NotRequired[list[Message]]


class Attributes(TypedDict):
    Attributes: dict[str, str]


class Batch(TypedDict):
    Successful: list[dict[str, str]]
    Failed: list[dict[str, str | bool]]


class ClientError(Exception):
    response: dict[str, dict[str, str]]


class Exceptions(Protocol):
    QueueDoesNotExist: type[ClientError]


class SQS(Protocol):
    exceptions: Exceptions

    def create_queue(self, *, QueueName: str, Attributes: Mapping[str, str] = ...) -> Queue: ...
    def get_queue_url(self, *, QueueName: str) -> Queue: ...
    def get_queue_attributes(self, *, QueueUrl: str, AttributeNames: Sequence[str]) -> Attributes: ...
    def send_message_batch(self, *, QueueUrl: str, Entries: Sequence[Mapping[str, object]]) -> Batch: ...
    def delete_message(self, *, QueueUrl: str, ReceiptHandle: str) -> object: ...
    def receive_message(
        self, *, QueueUrl: str, WaitTimeSeconds: int = ..., MessageAttributeNames: Sequence[str] = ...
    ) -> Received: ...


def control(path: str) -> str:
    with urllib.request.urlopen(f"{os.environ['CONTROL_URL']}/{path}", data=b"", timeout=PATIENCE) as response:
        answer: bytes = response.read()
    return answer.decode()


def connect(endpoint: str) -> SQS:
    """Signs with the key in the environment."""
    config = Config(retries={"mode": "standard", "max_attempts": 8})
    client: SQS = boto3.client("sqs", endpoint_url=endpoint, region_name="eu-west-1", config=config)
    return client


def take(sqs: SQS, url: str) -> list[Message]:
    """Receives and deletes a message, if one comes soon."""
    messages = sqs.receive_message(QueueUrl=url, WaitTimeSeconds=1, MessageAttributeNames=["All"]).get("Messages", [])
    for message in messages:
        sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
    return messages


def delayed(sqs: SQS, url: str) -> int:
    name = "ApproximateNumberOfMessagesDelayed"
    return int(sqs.get_queue_attributes(QueueUrl=url, AttributeNames=[name])["Attributes"][name])

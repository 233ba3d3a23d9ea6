import hashlib
import time

import pytest

from cluster import PATIENCE, SQS, connect, control, delayed, take


@pytest.fixture
def sqs() -> SQS:
    return connect(control("follower"))


def test_a_missing_queue_raises_the_typed_error(sqs: SQS) -> None:
    with pytest.raises(sqs.exceptions.QueueDoesNotExist) as raised:
        sqs.get_queue_url(QueueName="missing")
    assert raised.value.response["Error"]["Code"] == "AWS.SimpleQueueService.NonExistentQueue"


def test_a_batch_arrives_whole_but_for_its_bad_entry(sqs: SQS) -> None:
    url = sqs.create_queue(QueueName="boto3-batch")["QueueUrl"]
    assert "Messages" not in sqs.receive_message(QueueUrl=url)
    body = "Grüße 😀"
    attributes = {"n": {"DataType": "Number", "StringValue": "1.5"}, "b": {"DataType": "Binary", "BinaryValue": b"\0\xff"}}
    entries: list[dict[str, object]] = [
        {"Id": "good", "MessageBody": body, "MessageAttributes": attributes},
        {"Id": "bad", "MessageBody": "\ud83d"},
        {"Id": "late", "MessageBody": "x", "DelaySeconds": 30 * 86400},
    ]
    sent = sqs.send_message_batch(QueueUrl=url, Entries=entries)
    assert [(f["Id"], f["Code"], f["SenderFault"]) for f in sent["Failed"]] == [("bad", "InvalidMessageContents", True)]
    [message] = take(sqs, url)
    assert (message["Body"], message.get("MessageAttributes")) == (body, attributes)
    assert message["MD5OfBody"] == hashlib.md5(body.encode()).hexdigest()
    assert delayed(sqs, url) == 1


def test_nothing_is_lost_as_the_leader_dies(sqs: SQS) -> None:
    url = sqs.create_queue(QueueName="boto3-failover", Attributes={"VisibilityTimeout": "2"})["QueueUrl"]
    owed = {str(i) for i in range(10)}
    for i in sorted(owed):
        if i == "5":
            control("kill-leader")
        assert not sqs.send_message_batch(QueueUrl=url, Entries=[{"Id": i, "MessageBody": i}])["Failed"]
    deadline = time.monotonic() + PATIENCE
    while owed and time.monotonic() < deadline:
        owed -= {message["Body"] for message in take(sqs, url)}
    assert not owed

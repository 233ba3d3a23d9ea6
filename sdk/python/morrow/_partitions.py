"""Where a topic lies in a cluster with groups. Any node takes any call, so a wrong choice costs only a hop."""

import random
import time
import zlib

from google.protobuf.message import Message as Proto

from .v1 import queue_pb2

HEADER = "Morrow-Partitions"
# How long calls may take a hop through another node once a leader has moved.
_ASK_AGAIN_AFTER = 2.0


class Layout:
    """The answer to the header. It has no partitions in a cluster without groups."""

    def __init__(self, answer: str) -> None:
        by, *partitions = answer.split() or [""]
        self._asked = time.monotonic()
        self._by_ordering_key = by == "ordering-key"
        self._groups = [each.partition("=")[0] for each in partitions]
        self._leaders = [each.partition("=")[2] for each in partitions]

    def is_stale(self) -> bool:
        return time.monotonic() - self._asked > _ASK_AGAIN_AFTER

    def direct(self, request: Proto) -> str:
        """Names the leader for a request's first item, if it is known. A poll is given a partition to begin with."""
        if len(self._leaders) < 2:
            return "".join(self._leaders)
        return self._leaders[self._number_of(request) % len(self._leaders)]

    def _number_of(self, request: Proto) -> int:
        if isinstance(request, queue_pb2.PollRequest):
            if not request.HasField("first_partition"):
                request.first_partition = random.randrange(len(self._leaders))
            return request.first_partition
        if receipts := getattr(request, "receipts", None):
            group = receipts[0].partition(".")[2] or "0"
            return self._groups.index(group) if group in self._groups else 0
        key = next(iter(getattr(request, "keys", ())), getattr(request, "key", ""))
        if isinstance(request, queue_pb2.ScheduleRequest) and request.messages:
            m = request.messages[0]
            key = (m.ordering_key or m.key) if self._by_ordering_key else (m.key or m.ordering_key)
            key = key or m.deduplication_id or request.request_id
        return zlib.crc32(key.encode())

import math
import re
import time
from collections.abc import Sequence

from google.protobuf.message import Message as Proto

from ._partitions import Layout
from ._transport import Attempt

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):([0-9]{1,5})")
# A leader that only this client cannot reach must not draw it back at once.
_SHUN_FOR = 30.0
_MAX_TOPICS = 10_000


class Route:
    """The node that each topic's calls go to."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self.addresses = [addresses] if isinstance(addresses, str) else list(dict.fromkeys(addresses))
        if not self.addresses:
            raise ValueError("no address is given: name at least one node, such as localhost:7420")
        for address in self.addresses:
            if not (parts := _ADDRESS.fullmatch(address)) or int(parts[2]) > 65535:
                raise ValueError(f"the address {address!r} is not a host:port, such as localhost:7420")
        self._usual = self.addresses[0]
        self._by_topic: dict[str, str] = {}
        self._layouts: dict[str, Layout] = {}
        self._silent_at = dict.fromkeys(self.addresses, -math.inf)

    def pick(self, topic: str, request: Proto) -> Attempt:
        layout = self._layouts.get(topic)
        leader = layout.direct(request) if layout else ""
        node = leader if self._may_call(leader) else self._by_topic.get(topic, self._usual)
        return Attempt(node, asks_layout=bool(topic) and (layout is None or layout.is_stale()))

    def leave(self, topic: str, node: str, answered: bool) -> None:
        """Moves on from a node that failed, once for all the calls that it failed."""
        self._layouts.pop(topic, None)
        following = self.addresses[(self.addresses.index(node) + 1) % len(self.addresses)]
        if self._usual == node:
            self._usual = following
        if not answered:
            self._silent_at[node] = time.monotonic()
        for each in [topic] if answered else self._by_topic:
            if self._by_topic.get(each) == node:
                self._by_topic[each] = following

    def follow(self, topic: str, attempt: Attempt) -> None:
        """Saves the topic's later calls a hop, if its leaders are among the addresses."""
        if attempt.asks_layout:
            self._layouts[topic] = Layout(attempt.layout)
        if self._may_call(attempt.leader):
            self._by_topic[topic] = attempt.leader
        for known in self._layouts, self._by_topic:
            if len(known) > _MAX_TOPICS:
                del known[next(iter(known))]

    def _may_call(self, leader: str) -> bool:
        return time.monotonic() - self._silent_at.get(leader, math.inf) > _SHUN_FOR

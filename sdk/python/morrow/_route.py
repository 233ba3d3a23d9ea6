import math
import re
import time
from collections.abc import Sequence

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
        self._silent_at = dict.fromkeys(self.addresses, -math.inf)

    def pick(self, topic: str) -> str:
        return self._by_topic.get(topic, self._usual)

    def leave(self, topic: str, node: str, answered: bool) -> None:
        """Moves on from a node that failed, once for all the calls that it failed."""
        following = self.addresses[(self.addresses.index(node) + 1) % len(self.addresses)]
        if self._usual == node:
            self._usual = following
        if not answered:
            self._silent_at[node] = time.monotonic()
        for each in [topic] if answered else self._by_topic:
            if self._by_topic.get(each) == node:
                self._by_topic[each] = following

    def follow(self, topic: str, leader: str) -> None:
        """Saves the topic's later calls a hop, if its leader is among the addresses."""
        if leader in self._silent_at and time.monotonic() - self._silent_at[leader] > _SHUN_FOR:
            self._by_topic[topic] = leader
            if len(self._by_topic) > _MAX_TOPICS:
                del self._by_topic[next(iter(self._by_topic))]

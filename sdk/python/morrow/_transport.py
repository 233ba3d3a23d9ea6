"""One try of a call on one node: the Connect protocol over HTTP/1.1."""

import asyncio
import base64
import io
import json
import ssl
import time
from dataclasses import dataclass
from types import SimpleNamespace

import aiohttp
from google.protobuf.message import DecodeError
from google.protobuf.message import Message as Proto

from ._errors import MorrowError, closed
from ._partitions import HEADER
from .v1.refusal_pb2 import Refusal

_CONTENT_TYPE = "application/proto"
_CONNECT_TIMEOUT = 3.0
# A frozen node still accepts connections, and a long poll is silent too. A probe tells them apart.
_PROBE_AFTER = 1.5
_PROBE_TIMEOUT = 3.0
# Less than a node's, so that it never closes a connection under a call.
_IDLE_TIMEOUT = 60.0
_MAX_CONNECTIONS = 256
_CODES = {400: "internal", 401: "unauthenticated", 403: "permission_denied", 404: "unimplemented"}
_CODES |= dict.fromkeys((429, 502, 503, 504), "unavailable")


@dataclass
class Attempt:
    address: str
    connected: bool = False
    """If not, the node cannot have seen the call."""
    answered: bool = False
    untrusted: bool = False
    """The node's certificate does not verify."""
    leader: str = ""
    asks_layout: bool = False
    """Has the node say where the topic's partitions are, which is then in `layout`."""
    layout: str = ""


class Transport:
    def __init__(self, tls: ssl.SSLContext | bool, token: str) -> None:
        if not token.isprintable():
            raise ValueError("the token has a line break or another control character in it")
        self.closed = False
        self._tls = ssl.create_default_context() if tls is True else tls
        self._scheme = "https" if tls else "http"
        self._headers = {"Content-Type": _CONTENT_TYPE, "Connect-Protocol-Version": "1", "Accept-Encoding": "identity"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._sessions: dict[str, aiohttp.ClientSession] = {}
        self._open: dict[str, dict[asyncio.Timeout, float]] = {}
        self._watches: dict[str, asyncio.Task[None]] = {}

    async def post(self, attempt: Attempt, path: str, body: bytes, into: Proto, limit: float | None) -> None:
        """Raises a plain MorrowError, which says nothing yet of the outcome."""
        address, headers = attempt.address, self._headers
        attempt.answered = False
        if attempt.asks_layout:
            headers = headers | {HEADER: "?"}
        if limit is not None:
            headers = headers | {"Connect-Timeout-Ms": str(max(1, int(limit * 1000)))}
        calls, deadline = self._open.setdefault(address, {}), asyncio.timeout(limit)
        try:
            session = self._session("calls")
            if address not in self._watches:
                self._watches[address] = asyncio.create_task(self._watch(address))
            async with deadline:
                calls[deadline] = time.monotonic()
                async with session.post(
                    f"{self._scheme}://{address}{path}",
                    data=io.BytesIO(body) if len(body) > 1 << 20 else body,
                    headers=headers,
                    allow_redirects=False,
                    trace_request_ctx={"attempt": attempt},
                ) as response:
                    attempt.answered, attempt.leader = True, response.headers.get("Morrow-Leader", "")
                    attempt.layout = response.headers.get(HEADER, "")
                    content = await response.read()
            if response.status != 200:
                raise _error_in(response.status, content)
            if response.content_type != _CONTENT_TYPE:
                raise MorrowError("unknown", f"{address} answered with {response.content_type!r}, and so is no node")
            into.ParseFromString(content)
        except (aiohttp.ClientError, OSError, DecodeError) as error:
            attempt.untrusted = isinstance(error, aiohttp.ClientConnectorCertificateError)
            raise MorrowError("unavailable", f"{address}: {str(error) or 'no answer in time'}") from error
        finally:
            calls.pop(deadline, None)

    async def close(self) -> None:
        self.closed = True
        for watch in self._watches.values():
            watch.cancel()
        for address in self._open:
            self._abandon(address)
        await asyncio.gather(*self._watches.values(), return_exceptions=True)
        for session in self._sessions.values():
            await session.close()

    def _session(self, use: str) -> aiohttp.ClientSession:
        """Probes have a session of their own, so that they never queue behind calls."""
        if self.closed:
            raise closed()
        if use not in self._sessions:
            events = aiohttp.TraceConfig()
            events.on_connection_create_end.append(_note_connection)
            events.on_connection_reuseconn.append(_note_connection)
            self._sessions[use] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    ssl=self._tls or True, limit=0, limit_per_host=_MAX_CONNECTIONS, keepalive_timeout=_IDLE_TIMEOUT
                ),
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_TIMEOUT),
                cookie_jar=aiohttp.DummyCookieJar(),
                trace_configs=[events] if use == "calls" else None,
            )
        return self._sessions[use]

    async def _watch(self, address: str) -> None:
        """Ends the open calls of a node that is frozen."""
        calls, probed = self._open[address], 0.0
        try:
            while calls:
                if time.monotonic() - max(probed, next(iter(calls.values()))) >= _PROBE_AFTER:
                    if await self._is_frozen(address):
                        self._abandon(address)
                    probed = time.monotonic()
                await asyncio.sleep(_PROBE_AFTER / 4)
        finally:
            del self._watches[address]

    async def _is_frozen(self, address: str) -> bool:
        url = f"{self._scheme}://{address}/healthz"
        try:
            async with asyncio.timeout(_PROBE_TIMEOUT), self._session("probes").get(url, allow_redirects=False) as response:
                await response.read()
        except (aiohttp.ClientError, OSError) as error:
            return isinstance(error, TimeoutError)  # a node that is stopping refuses connections, and still answers its calls
        return False

    def _abandon(self, address: str) -> None:
        for deadline in self._open[address]:
            if not deadline.expired():
                deadline.reschedule(0)


async def _note_connection(_session: aiohttp.ClientSession, context: SimpleNamespace, _event: object) -> None:
    context.trace_request_ctx["attempt"].connected = True


def _error_in(status: int, content: bytes) -> MorrowError:
    try:
        body, refusal = json.loads(content), Refusal()
        for detail in body.get("details", ()):
            if detail["type"] == Refusal.DESCRIPTOR.full_name:
                refusal.ParseFromString(base64.b64decode(detail["value"] + "=="))  # Connect leaves the padding out
        if isinstance(body["code"], str):
            return MorrowError(body["code"], str(body.get("message", "")), refusal.reason, refusal.field)
    except (ValueError, LookupError, TypeError, AttributeError, DecodeError):
        pass  # a proxy's own page
    return MorrowError(_CODES.get(status, "unknown"), f"HTTP status {status}")

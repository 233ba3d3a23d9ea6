"""Repeats each call in the way that is safe for it. The rules are those of the Go client."""

import asyncio
import math
import random
import secrets
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar, cast

from google.protobuf.message import Message as Proto

from ._errors import MorrowError, OutcomeUnknownError, RefusedError, closed
from ._route import Route
from ._transport import Attempt, Transport
from .v1 import admin_pb2, queue_pb2
from .v1.refusal_pb2 import Reason

R = TypeVar("R", bound=Proto)

_FIRST_PAUSE = 0.02
LAST_PAUSE = 1.0
# A cluster remembers request ids and acks for ten minutes at most.
_REPEAT_WINDOW = 9 * 60.0
# How long a repeat under a request id may take at first.
_REPEAT_LIMIT = 10.0
# How long a cluster at format 1, which cannot say what it has forgotten, is taken to remember a request id.
_TRUSTED_WINDOW = 10.0
# How long first tries state no age once the cluster has refused one.
_AGELESS_FOR = 60.0
# Behind a load balancer, a probe may reach another node than the one that has a call. So a short call has a limit too.
_SHORT_LIMIT = 60.0
_MAX_REQUEST_BYTES = 16 << 20

_METHODS = {
    method.input_type.full_name: method
    for file in (queue_pb2.DESCRIPTOR, admin_pb2.DESCRIPTOR)
    for service in file.services_by_name.values()
    for method in service.methods
    if not method.server_streaming
}
_READS = {
    "Get",
    "Peek",
    "Contains",
    "History",
    "PreviewRepeat",
    "GetTopic",
    "ListTopics",
    "GetForecast",
    "ListQuotas",
    "GetCluster",
}
_SHORT = {"Schedule", "Poll", "Ack", "Nack", "Extend"}
_DELETES = {"DeleteTopic", "DeleteSubscription", "RemoveNode"}
_NOT_RUN = (Reason.REASON_NO_LEADER, Reason.REASON_OVERLOADED)
_NO_AGES = (Reason.REASON_UNKNOWN_FIELD, Reason.REASON_NEEDS_UPGRADE)


@dataclass
class Caller:
    """What all calls of a client share."""

    route: Route
    transport: Transport
    patience: float
    timeout: float
    ageless_until: float = -math.inf

    async def call(self, request: Proto, response_type: type[R]) -> R:
        response = response_type()
        await _Call(self, request, response).run()
        return response


class _Call:
    def __init__(self, caller: Caller, request: Proto, response: Proto) -> None:
        method = _METHODS.get(request.DESCRIPTOR.full_name)
        if method is None or method.output_type.full_name != response.DESCRIPTOR.full_name:
            raise TypeError(f"no call takes a {request.DESCRIPTOR.name} and answers with one {response.DESCRIPTOR.name}")
        self.caller, self.response, self.name = caller, response, method.name
        self.path = f"/{method.containing_service.full_name}/{method.name}"
        self.request = type(request)()
        self.request.CopyFrom(request)
        self.began = time.monotonic()
        self.wait = request.wait.ToNanoseconds() / 1e9 if isinstance(request, queue_pb2.PollRequest) else 0.0
        self.deadline = self.began + self.wait + caller.timeout
        self.reads = _only_reads(method.name, request)
        self.repeat_limit = _REPEAT_LIMIT
        # The start of the first attempt that may have made the change.
        self.unknown_since: float | None = None

        # All requests that take an id have the two fields that Schedule's has for it.
        takes_id = "first_try_age" in request.DESCRIPTOR.fields_by_name
        self.repeatable = cast(queue_pb2.ScheduleRequest, self.request) if takes_id else None
        self.own_id = False
        if self.repeatable is not None and self.repeatable.HasField("first_try_age"):
            self.unknown_since = self.began - self.repeatable.first_try_age.ToNanoseconds() / 1e9
        elif self.repeatable is not None and not self.repeatable.request_id:
            self.repeatable.request_id, self.own_id = secrets.token_urlsafe(16), True

    async def run(self) -> None:
        try:
            await self._repeat()
        except MorrowError as e:
            if self.unknown_since is None:
                raise RefusedError(*e.args) from e.__cause__
            if not (self.name in _DELETES and e.code == "not_found" and e.reason):
                raise OutcomeUnknownError(*e.args) from e.__cause__
        if self.unknown_since is not None and isinstance(self.response, queue_pb2.NackResponse) and self.response.lost:
            raise OutcomeUnknownError(
                "aborted", "the deliveries are over, but an answer was lost, so some may have ended otherwise"
            )

    async def _repeat(self) -> None:
        caller, route, topic = self.caller, self.caller.route, getattr(self.request, "topic", "")
        nodes, failures, untrusted, first_failed = len(route.addresses), 0, 0, math.inf
        # An answer says more than silence.
        answer: MorrowError | None = None
        while True:
            attempt, began = route.pick(topic, self.request), time.monotonic()
            try:
                await self._try(attempt)
                return route.follow(topic, attempt)
            except MorrowError as error:
                failure = error
            overloaded = failure.reason == Reason.REASON_OVERLOADED
            passing = overloaded or failure.code in ("unavailable", "canceled", "deadline_exceeded")
            # Only a node's refusal shows that an attempt did nothing, and it speaks for no earlier one.
            refused = failure.reason in _NOT_RUN if passing else bool(failure.reason)
            if self.unknown_since is None and not self.reads and attempt.connected and not refused:
                self.unknown_since = began
            if caller.transport.closed:
                raise closed()
            if not passing:
                raise failure
            if not overloaded:
                route.leave(topic, attempt.address, attempt.answered)

            now = time.monotonic()
            failures, first_failed = failures + 1, min(first_failed, now)
            untrusted = untrusted + 1 if attempt.untrusted else 0
            answer = failure if attempt.answered else answer
            last = answer or failure
            if untrusted >= nodes or (failures >= nodes and now - first_failed >= caller.patience):
                raise last
            if self.unknown_since is not None and self.name == "PurgeTopic":
                raise last  # a repeat would miscount, and drop what was scheduled in between
            if overloaded or failures % nodes == 0:
                await asyncio.sleep(min(_backoff((failures - 1) // nodes), self.deadline - now))
            if time.monotonic() >= self.deadline:
                raise MorrowError("deadline_exceeded", f"the client's timeout has passed: {last.message}") from last.__cause__
            if self.unknown_since is not None and time.monotonic() - self.unknown_since > _REPEAT_WINDOW:
                raise last
            if isinstance(self.request, queue_pb2.PollRequest) and self.wait > 0:
                self.request.wait.FromTimedelta(timedelta(seconds=max(0, self.began + self.wait - time.monotonic())))

    async def _try(self, attempt: Attempt) -> None:
        if self.repeatable is not None and self.unknown_since is not None:
            return await self._try_again(attempt, self.unknown_since)
        limit = self.wait + _SHORT_LIMIT if self.name in _SHORT else math.inf
        # An age of zero spares a topic with partitions the search for an earlier try. An id of the caller's may have had one.
        if self.name == "Schedule" and self.own_id and time.monotonic() >= self.caller.ageless_until:
            try:
                return await self._send(attempt, limit, age=0)
            except MorrowError as error:
                if error.reason in _NO_AGES:
                    self.caller.ageless_until = time.monotonic() + _AGELESS_FOR
                elif error.reason != Reason.REASON_REQUEST_ID_FORGOTTEN:
                    raise
        await self._send(attempt, limit)

    async def _try_again(self, attempt: Attempt, first_try: float) -> None:
        # The age must hold whenever the request arrives, so it is that at the attempt's deadline.
        deadline = time.monotonic() + self.repeat_limit
        try:
            return await self._send(attempt, self.repeat_limit, age=deadline - first_try)
        except MorrowError as error:
            if time.monotonic() >= deadline:
                self.repeat_limit *= 2
            if error.reason not in _NO_AGES:
                raise
        if (left := first_try + _TRUSTED_WINDOW - time.monotonic()) <= 0:
            message = f"requestId: a cluster at format 1 may forget it after {_TRUSTED_WINDOW:g} s, so the call is not repeated"
            raise MorrowError("failed_precondition", message, Reason.REASON_REQUEST_ID_FORGOTTEN, "requestId")
        await self._send(attempt, left)

    async def _send(self, attempt: Attempt, limit: float, age: float | None = None) -> None:
        if self.repeatable is not None:
            self.repeatable.ClearField("first_try_age")
            if age is not None:
                self.repeatable.first_try_age.FromNanoseconds(int(age * 1e9))
        body = self.request.SerializeToString()
        if len(body) > _MAX_REQUEST_BYTES:  # a node may hang up on it, which would leave the outcome unknown
            message = f"the request has {len(body)} bytes, and the limit is {_MAX_REQUEST_BYTES}"
            raise MorrowError("resource_exhausted", message, Reason.REASON_REQUEST_TOO_LARGE)
        limit = min(limit, self.deadline - time.monotonic())
        await self.caller.transport.post(attempt, self.path, body, self.response, None if math.isinf(limit) else limit)


def _only_reads(name: str, request: Proto) -> bool:
    if isinstance(request, queue_pb2.PollRequest):
        return not request.ack  # what a lost reply had leased comes back by itself
    return request.dry_run if isinstance(request, admin_pb2.ReplayRequest) else name in _READS


def _backoff(rounds: int) -> float:
    """Spread out, so that clients that failed together do not return together."""
    most = min(_FIRST_PAUSE * (1 << min(rounds, 10)), LAST_PAUSE)
    return random.uniform(most / 2, most)

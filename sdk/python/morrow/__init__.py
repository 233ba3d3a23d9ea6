"""The Python client of Morrow. `Client` blocks, and `AsyncClient` is the same for asyncio."""

from ._client import AsyncClient
from ._errors import MorrowError, OutcomeUnknownError, RefusedError
from ._model import CancelCounts, Delivery, HeldMessage, HistoryEntry, Message, NewMessage, OnConflict, Outcome, Repeat, Result
from ._producer import AsyncProducer
from ._sync import Client, Producer, Worker
from ._verdict import DeadLetter, RetryAfter, Snooze
from ._worker import AsyncWorker, WorkOptions
from .v1.refusal_pb2 import Reason

__all__ = [
    "AsyncClient",
    "AsyncProducer",
    "AsyncWorker",
    "CancelCounts",
    "Client",
    "DeadLetter",
    "Delivery",
    "HeldMessage",
    "HistoryEntry",
    "Message",
    "MorrowError",
    "NewMessage",
    "OnConflict",
    "Outcome",
    "OutcomeUnknownError",
    "Producer",
    "Reason",
    "RefusedError",
    "Repeat",
    "Result",
    "RetryAfter",
    "Snooze",
    "WorkOptions",
    "Worker",
]

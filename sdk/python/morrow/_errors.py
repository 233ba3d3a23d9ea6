from .v1.refusal_pb2 import Reason


class MorrowError(Exception):
    """A call failed. It is either a `RefusedError` or an `OutcomeUnknownError`.

    `code` is the API's, such as "not_found". `reason` is unspecified unless a node refused the call.
    `field` is the one at fault, if any, as in "messages[3].delay".
    """

    def __init__(self, code: str, message: str, reason: Reason = Reason.REASON_UNSPECIFIED, field: str = "") -> None:
        super().__init__(code, message, reason, field)
        self.code, self.message, self.reason, self.field = code, message, reason, field

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class RefusedError(MorrowError):
    """The call changed nothing: it only reads, or each try was refused by a node or never connected."""


class OutcomeUnknownError(MorrowError):
    """The change may have been made. The code and reason are those of the last try alone."""

    def __str__(self) -> str:
        return f"{super().__str__()} (the call may have taken effect)"


def closed() -> RefusedError:
    return RefusedError("canceled", "the client or producer is closed")

from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Reason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REASON_UNSPECIFIED: _ClassVar[Reason]
    REASON_MALFORMED_REQUEST: _ClassVar[Reason]
    REASON_UNKNOWN_FIELD: _ClassVar[Reason]
    REASON_INVALID_NAME: _ClassVar[Reason]
    REASON_INVALID_ID: _ClassVar[Reason]
    REASON_INVALID_RECEIPT: _ClassVar[Reason]
    REASON_INVALID_PAGE_TOKEN: _ClassVar[Reason]
    REASON_CONFLICTING_FIELDS: _ClassVar[Reason]
    REASON_MISSING_FIELD: _ClassVar[Reason]
    REASON_OUT_OF_RANGE: _ClassVar[Reason]
    REASON_IMPLAUSIBLE_TIME: _ClassVar[Reason]
    REASON_DELAY_TOO_LONG: _ClassVar[Reason]
    REASON_PAYLOAD_TOO_LARGE: _ClassVar[Reason]
    REASON_REQUEST_ID_REUSED: _ClassVar[Reason]
    REASON_TOPIC_NOT_FOUND: _ClassVar[Reason]
    REASON_SUBSCRIPTION_NOT_FOUND: _ClassVar[Reason]
    REASON_MESSAGE_NOT_FOUND: _ClassVar[Reason]
    REASON_BUCKET_NOT_FOUND: _ClassVar[Reason]
    REASON_NODE_NOT_FOUND: _ClassVar[Reason]
    REASON_CONSUMER_BUSY: _ClassVar[Reason]
    REASON_WRONG_TOPIC_KIND: _ClassVar[Reason]
    REASON_QUORUM_AT_RISK: _ClassVar[Reason]
    REASON_NODE_NOT_HOSTING: _ClassVar[Reason]
    REASON_NEEDS_UPGRADE: _ClassVar[Reason]
    REASON_NODE_TOO_OLD: _ClassVar[Reason]
    REASON_REQUEST_ID_FORGOTTEN: _ClassVar[Reason]
    REASON_PUSH_SUBSCRIPTION: _ClassVar[Reason]
    REASON_PUSH_NOT_ALLOWED: _ClassVar[Reason]
    REASON_LABELS_DIFFER: _ClassVar[Reason]
    REASON_REQUEST_TOO_LARGE: _ClassVar[Reason]
    REASON_QUOTA_EXCEEDED: _ClassVar[Reason]
    REASON_OVERLOADED: _ClassVar[Reason]
    REASON_DISK_FULL: _ClassVar[Reason]
    REASON_NO_LEADER: _ClassVar[Reason]
    REASON_LEADERSHIP_LOST: _ClassVar[Reason]
    REASON_LEDGER_DAMAGED: _ClassVar[Reason]
    REASON_INCOMPLETE: _ClassVar[Reason]
    REASON_STORE_UNAVAILABLE: _ClassVar[Reason]
    REASON_UNAUTHENTICATED: _ClassVar[Reason]
    REASON_PERMISSION_DENIED: _ClassVar[Reason]
    REASON_FOREIGN_ORIGIN: _ClassVar[Reason]
    REASON_NO_OBJECT_STORE: _ClassVar[Reason]
    REASON_STANDBY: _ClassVar[Reason]
    REASON_FENCED: _ClassVar[Reason]
    REASON_NOT_PROMOTABLE: _ClassVar[Reason]
REASON_UNSPECIFIED: Reason
REASON_MALFORMED_REQUEST: Reason
REASON_UNKNOWN_FIELD: Reason
REASON_INVALID_NAME: Reason
REASON_INVALID_ID: Reason
REASON_INVALID_RECEIPT: Reason
REASON_INVALID_PAGE_TOKEN: Reason
REASON_CONFLICTING_FIELDS: Reason
REASON_MISSING_FIELD: Reason
REASON_OUT_OF_RANGE: Reason
REASON_IMPLAUSIBLE_TIME: Reason
REASON_DELAY_TOO_LONG: Reason
REASON_PAYLOAD_TOO_LARGE: Reason
REASON_REQUEST_ID_REUSED: Reason
REASON_TOPIC_NOT_FOUND: Reason
REASON_SUBSCRIPTION_NOT_FOUND: Reason
REASON_MESSAGE_NOT_FOUND: Reason
REASON_BUCKET_NOT_FOUND: Reason
REASON_NODE_NOT_FOUND: Reason
REASON_CONSUMER_BUSY: Reason
REASON_WRONG_TOPIC_KIND: Reason
REASON_QUORUM_AT_RISK: Reason
REASON_NODE_NOT_HOSTING: Reason
REASON_NEEDS_UPGRADE: Reason
REASON_NODE_TOO_OLD: Reason
REASON_REQUEST_ID_FORGOTTEN: Reason
REASON_PUSH_SUBSCRIPTION: Reason
REASON_PUSH_NOT_ALLOWED: Reason
REASON_LABELS_DIFFER: Reason
REASON_REQUEST_TOO_LARGE: Reason
REASON_QUOTA_EXCEEDED: Reason
REASON_OVERLOADED: Reason
REASON_DISK_FULL: Reason
REASON_NO_LEADER: Reason
REASON_LEADERSHIP_LOST: Reason
REASON_LEDGER_DAMAGED: Reason
REASON_INCOMPLETE: Reason
REASON_STORE_UNAVAILABLE: Reason
REASON_UNAUTHENTICATED: Reason
REASON_PERMISSION_DENIED: Reason
REASON_FOREIGN_ORIGIN: Reason
REASON_NO_OBJECT_STORE: Reason
REASON_STANDBY: Reason
REASON_FENCED: Reason
REASON_NOT_PROMOTABLE: Reason

class Refusal(_message.Message):
    __slots__ = ("reason", "field")
    REASON_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    reason: Reason
    field: str
    def __init__(self, reason: _Optional[_Union[Reason, str]] = ..., field: _Optional[str] = ...) -> None: ...

import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Missed(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MISSED_UNSPECIFIED: _ClassVar[Missed]
    MISSED_SKIP: _ClassVar[Missed]
    MISSED_ALL: _ClassVar[Missed]

class OnConflict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ON_CONFLICT_UNSPECIFIED: _ClassVar[OnConflict]
    ON_CONFLICT_KEEP: _ClassVar[OnConflict]
    ON_CONFLICT_REPLACE: _ClassVar[OnConflict]
    ON_CONFLICT_SUPERSEDE: _ClassVar[OnConflict]

class ScheduleOutcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SCHEDULE_OUTCOME_UNSPECIFIED: _ClassVar[ScheduleOutcome]
    SCHEDULE_OUTCOME_SCHEDULED: _ClassVar[ScheduleOutcome]
    SCHEDULE_OUTCOME_DUPLICATE: _ClassVar[ScheduleOutcome]
    SCHEDULE_OUTCOME_REPLACED: _ClassVar[ScheduleOutcome]

class CancelOutcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CANCEL_OUTCOME_UNSPECIFIED: _ClassVar[CancelOutcome]
    CANCEL_OUTCOME_CANCELLED: _ClassVar[CancelOutcome]
    CANCEL_OUTCOME_CANCELLED_AFTER_DELIVERY: _ClassVar[CancelOutcome]
    CANCEL_OUTCOME_NOT_FOUND: _ClassVar[CancelOutcome]

class RescheduleOutcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RESCHEDULE_OUTCOME_UNSPECIFIED: _ClassVar[RescheduleOutcome]
    RESCHEDULE_OUTCOME_RESCHEDULED: _ClassVar[RescheduleOutcome]
    RESCHEDULE_OUTCOME_ALREADY_DELIVERED: _ClassVar[RescheduleOutcome]
    RESCHEDULE_OUTCOME_NOT_FOUND: _ClassVar[RescheduleOutcome]

class MessageState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MESSAGE_STATE_UNSPECIFIED: _ClassVar[MessageState]
    MESSAGE_STATE_WAITING: _ClassVar[MessageState]
    MESSAGE_STATE_READY: _ClassVar[MessageState]
    MESSAGE_STATE_LEASED: _ClassVar[MessageState]
    MESSAGE_STATE_RETRYING: _ClassVar[MessageState]
    MESSAGE_STATE_DONE: _ClassVar[MessageState]

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_ACKED: _ClassVar[Outcome]
    OUTCOME_DEAD_LETTERED: _ClassVar[Outcome]
    OUTCOME_CANCELLED: _ClassVar[Outcome]
    OUTCOME_REPLACED: _ClassVar[Outcome]
    OUTCOME_EXPIRED: _ClassVar[Outcome]
MISSED_UNSPECIFIED: Missed
MISSED_SKIP: Missed
MISSED_ALL: Missed
ON_CONFLICT_UNSPECIFIED: OnConflict
ON_CONFLICT_KEEP: OnConflict
ON_CONFLICT_REPLACE: OnConflict
ON_CONFLICT_SUPERSEDE: OnConflict
SCHEDULE_OUTCOME_UNSPECIFIED: ScheduleOutcome
SCHEDULE_OUTCOME_SCHEDULED: ScheduleOutcome
SCHEDULE_OUTCOME_DUPLICATE: ScheduleOutcome
SCHEDULE_OUTCOME_REPLACED: ScheduleOutcome
CANCEL_OUTCOME_UNSPECIFIED: CancelOutcome
CANCEL_OUTCOME_CANCELLED: CancelOutcome
CANCEL_OUTCOME_CANCELLED_AFTER_DELIVERY: CancelOutcome
CANCEL_OUTCOME_NOT_FOUND: CancelOutcome
RESCHEDULE_OUTCOME_UNSPECIFIED: RescheduleOutcome
RESCHEDULE_OUTCOME_RESCHEDULED: RescheduleOutcome
RESCHEDULE_OUTCOME_ALREADY_DELIVERED: RescheduleOutcome
RESCHEDULE_OUTCOME_NOT_FOUND: RescheduleOutcome
MESSAGE_STATE_UNSPECIFIED: MessageState
MESSAGE_STATE_WAITING: MessageState
MESSAGE_STATE_READY: MessageState
MESSAGE_STATE_LEASED: MessageState
MESSAGE_STATE_RETRYING: MessageState
MESSAGE_STATE_DONE: MessageState
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_ACKED: Outcome
OUTCOME_DEAD_LETTERED: Outcome
OUTCOME_CANCELLED: Outcome
OUTCOME_REPLACED: Outcome
OUTCOME_EXPIRED: Outcome

class NewMessage(_message.Message):
    __slots__ = ("payload", "properties", "key", "ordering_key", "id", "deliver_at", "delay", "delay_level", "tags", "repeat", "resume", "deduplication_id")
    class PropertiesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    PROPERTIES_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    ORDERING_KEY_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    DELIVER_AT_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    DELAY_LEVEL_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    DEDUPLICATION_ID_FIELD_NUMBER: _ClassVar[int]
    payload: bytes
    properties: _containers.ScalarMap[str, str]
    key: str
    ordering_key: str
    id: str
    deliver_at: _timestamp_pb2.Timestamp
    delay: _duration_pb2.Duration
    delay_level: int
    tags: _containers.RepeatedScalarFieldContainer[str]
    repeat: Repeat
    resume: SeriesPlace
    deduplication_id: str
    def __init__(self, payload: _Optional[bytes] = ..., properties: _Optional[_Mapping[str, str]] = ..., key: _Optional[str] = ..., ordering_key: _Optional[str] = ..., id: _Optional[str] = ..., deliver_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., delay: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., delay_level: _Optional[int] = ..., tags: _Optional[_Iterable[str]] = ..., repeat: _Optional[_Union[Repeat, _Mapping]] = ..., resume: _Optional[_Union[SeriesPlace, _Mapping]] = ..., deduplication_id: _Optional[str] = ...) -> None: ...

class Repeat(_message.Message):
    __slots__ = ("cron", "every", "months", "time_zone", "until", "count", "missed")
    CRON_FIELD_NUMBER: _ClassVar[int]
    EVERY_FIELD_NUMBER: _ClassVar[int]
    MONTHS_FIELD_NUMBER: _ClassVar[int]
    TIME_ZONE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    MISSED_FIELD_NUMBER: _ClassVar[int]
    cron: str
    every: _duration_pb2.Duration
    months: int
    time_zone: str
    until: _timestamp_pb2.Timestamp
    count: int
    missed: Missed
    def __init__(self, cron: _Optional[str] = ..., every: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., months: _Optional[int] = ..., time_zone: _Optional[str] = ..., until: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., count: _Optional[int] = ..., missed: _Optional[_Union[Missed, str]] = ...) -> None: ...

class SeriesPlace(_message.Message):
    __slots__ = ("first_at", "planned_at", "occurrence")
    FIRST_AT_FIELD_NUMBER: _ClassVar[int]
    PLANNED_AT_FIELD_NUMBER: _ClassVar[int]
    OCCURRENCE_FIELD_NUMBER: _ClassVar[int]
    first_at: _timestamp_pb2.Timestamp
    planned_at: _timestamp_pb2.Timestamp
    occurrence: int
    def __init__(self, first_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., planned_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., occurrence: _Optional[int] = ...) -> None: ...

class ScheduleRequest(_message.Message):
    __slots__ = ("topic", "messages", "on_conflict", "request_id", "if_labels", "first_try_age")
    class IfLabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    ON_CONFLICT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    IF_LABELS_FIELD_NUMBER: _ClassVar[int]
    FIRST_TRY_AGE_FIELD_NUMBER: _ClassVar[int]
    topic: str
    messages: _containers.RepeatedCompositeFieldContainer[NewMessage]
    on_conflict: OnConflict
    request_id: str
    if_labels: _containers.ScalarMap[str, str]
    first_try_age: _duration_pb2.Duration
    def __init__(self, topic: _Optional[str] = ..., messages: _Optional[_Iterable[_Union[NewMessage, _Mapping]]] = ..., on_conflict: _Optional[_Union[OnConflict, str]] = ..., request_id: _Optional[str] = ..., if_labels: _Optional[_Mapping[str, str]] = ..., first_try_age: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class ScheduleResult(_message.Message):
    __slots__ = ("id", "deliver_at", "outcome")
    ID_FIELD_NUMBER: _ClassVar[int]
    DELIVER_AT_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    id: str
    deliver_at: _timestamp_pb2.Timestamp
    outcome: ScheduleOutcome
    def __init__(self, id: _Optional[str] = ..., deliver_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., outcome: _Optional[_Union[ScheduleOutcome, str]] = ...) -> None: ...

class ScheduleResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[ScheduleResult]
    def __init__(self, results: _Optional[_Iterable[_Union[ScheduleResult, _Mapping]]] = ...) -> None: ...

class Message(_message.Message):
    __slots__ = ("id", "receipt", "payload", "properties", "key", "ordering_key", "deliver_at", "attempt", "lease_expires_at", "tags", "repeat", "occurrence", "scheduled_for", "resume")
    class PropertiesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    PROPERTIES_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    ORDERING_KEY_FIELD_NUMBER: _ClassVar[int]
    DELIVER_AT_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    LEASE_EXPIRES_AT_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    OCCURRENCE_FIELD_NUMBER: _ClassVar[int]
    SCHEDULED_FOR_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    id: str
    receipt: str
    payload: bytes
    properties: _containers.ScalarMap[str, str]
    key: str
    ordering_key: str
    deliver_at: _timestamp_pb2.Timestamp
    attempt: int
    lease_expires_at: _timestamp_pb2.Timestamp
    tags: _containers.RepeatedScalarFieldContainer[str]
    repeat: Repeat
    occurrence: int
    scheduled_for: _timestamp_pb2.Timestamp
    resume: SeriesPlace
    def __init__(self, id: _Optional[str] = ..., receipt: _Optional[str] = ..., payload: _Optional[bytes] = ..., properties: _Optional[_Mapping[str, str]] = ..., key: _Optional[str] = ..., ordering_key: _Optional[str] = ..., deliver_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., attempt: _Optional[int] = ..., lease_expires_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., tags: _Optional[_Iterable[str]] = ..., repeat: _Optional[_Union[Repeat, _Mapping]] = ..., occurrence: _Optional[int] = ..., scheduled_for: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., resume: _Optional[_Union[SeriesPlace, _Mapping]] = ...) -> None: ...

class PollRequest(_message.Message):
    __slots__ = ("topic", "subscription", "max", "wait", "lease", "consumer", "ack", "first_partition", "if_labels")
    class IfLabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    CONSUMER_FIELD_NUMBER: _ClassVar[int]
    ACK_FIELD_NUMBER: _ClassVar[int]
    FIRST_PARTITION_FIELD_NUMBER: _ClassVar[int]
    IF_LABELS_FIELD_NUMBER: _ClassVar[int]
    topic: str
    subscription: str
    max: int
    wait: _duration_pb2.Duration
    lease: _duration_pb2.Duration
    consumer: str
    ack: _containers.RepeatedScalarFieldContainer[str]
    first_partition: int
    if_labels: _containers.ScalarMap[str, str]
    def __init__(self, topic: _Optional[str] = ..., subscription: _Optional[str] = ..., max: _Optional[int] = ..., wait: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., lease: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., consumer: _Optional[str] = ..., ack: _Optional[_Iterable[str]] = ..., first_partition: _Optional[int] = ..., if_labels: _Optional[_Mapping[str, str]] = ...) -> None: ...

class PollResponse(_message.Message):
    __slots__ = ("messages", "lost")
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedCompositeFieldContainer[Message]
    lost: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, messages: _Optional[_Iterable[_Union[Message, _Mapping]]] = ..., lost: _Optional[_Iterable[str]] = ...) -> None: ...

class AckRequest(_message.Message):
    __slots__ = ("topic", "subscription", "receipts")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    topic: str
    subscription: str
    receipts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, topic: _Optional[str] = ..., subscription: _Optional[str] = ..., receipts: _Optional[_Iterable[str]] = ...) -> None: ...

class AckResponse(_message.Message):
    __slots__ = ("lost",)
    LOST_FIELD_NUMBER: _ClassVar[int]
    lost: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, lost: _Optional[_Iterable[str]] = ...) -> None: ...

class NackRequest(_message.Message):
    __slots__ = ("topic", "subscription", "receipts", "reason", "delay", "release", "dead_letter")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    DEAD_LETTER_FIELD_NUMBER: _ClassVar[int]
    topic: str
    subscription: str
    receipts: _containers.RepeatedScalarFieldContainer[str]
    reason: str
    delay: _duration_pb2.Duration
    release: bool
    dead_letter: bool
    def __init__(self, topic: _Optional[str] = ..., subscription: _Optional[str] = ..., receipts: _Optional[_Iterable[str]] = ..., reason: _Optional[str] = ..., delay: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., release: _Optional[bool] = ..., dead_letter: _Optional[bool] = ...) -> None: ...

class NackResponse(_message.Message):
    __slots__ = ("lost",)
    LOST_FIELD_NUMBER: _ClassVar[int]
    lost: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, lost: _Optional[_Iterable[str]] = ...) -> None: ...

class ExtendRequest(_message.Message):
    __slots__ = ("topic", "subscription", "receipts", "lease")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    topic: str
    subscription: str
    receipts: _containers.RepeatedScalarFieldContainer[str]
    lease: _duration_pb2.Duration
    def __init__(self, topic: _Optional[str] = ..., subscription: _Optional[str] = ..., receipts: _Optional[_Iterable[str]] = ..., lease: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class ExtendResponse(_message.Message):
    __slots__ = ("lost", "lease_expires_at")
    LOST_FIELD_NUMBER: _ClassVar[int]
    LEASE_EXPIRES_AT_FIELD_NUMBER: _ClassVar[int]
    lost: _containers.RepeatedScalarFieldContainer[str]
    lease_expires_at: _timestamp_pb2.Timestamp
    def __init__(self, lost: _Optional[_Iterable[str]] = ..., lease_expires_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class CancelRequest(_message.Message):
    __slots__ = ("topic", "ids", "keys", "request_id", "dead_letters", "first_try_age")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    DEAD_LETTERS_FIELD_NUMBER: _ClassVar[int]
    FIRST_TRY_AGE_FIELD_NUMBER: _ClassVar[int]
    topic: str
    ids: _containers.RepeatedScalarFieldContainer[str]
    keys: _containers.RepeatedScalarFieldContainer[str]
    request_id: str
    dead_letters: bool
    first_try_age: _duration_pb2.Duration
    def __init__(self, topic: _Optional[str] = ..., ids: _Optional[_Iterable[str]] = ..., keys: _Optional[_Iterable[str]] = ..., request_id: _Optional[str] = ..., dead_letters: _Optional[bool] = ..., first_try_age: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class CancelResponse(_message.Message):
    __slots__ = ("outcomes",)
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    outcomes: _containers.RepeatedScalarFieldContainer[CancelOutcome]
    def __init__(self, outcomes: _Optional[_Iterable[_Union[CancelOutcome, str]]] = ...) -> None: ...

class CancelByTagRequest(_message.Message):
    __slots__ = ("topic", "tag", "request_id", "dead_letters", "first_try_age")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    DEAD_LETTERS_FIELD_NUMBER: _ClassVar[int]
    FIRST_TRY_AGE_FIELD_NUMBER: _ClassVar[int]
    topic: str
    tag: str
    request_id: str
    dead_letters: bool
    first_try_age: _duration_pb2.Duration
    def __init__(self, topic: _Optional[str] = ..., tag: _Optional[str] = ..., request_id: _Optional[str] = ..., dead_letters: _Optional[bool] = ..., first_try_age: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class CancelByTagResponse(_message.Message):
    __slots__ = ("cancelled", "cancelled_after_delivery")
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_AFTER_DELIVERY_FIELD_NUMBER: _ClassVar[int]
    cancelled: int
    cancelled_after_delivery: int
    def __init__(self, cancelled: _Optional[int] = ..., cancelled_after_delivery: _Optional[int] = ...) -> None: ...

class RescheduleRequest(_message.Message):
    __slots__ = ("topic", "id", "key", "deliver_at", "delay", "delay_level", "request_id", "first_try_age")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    DELIVER_AT_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    DELAY_LEVEL_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    FIRST_TRY_AGE_FIELD_NUMBER: _ClassVar[int]
    topic: str
    id: str
    key: str
    deliver_at: _timestamp_pb2.Timestamp
    delay: _duration_pb2.Duration
    delay_level: int
    request_id: str
    first_try_age: _duration_pb2.Duration
    def __init__(self, topic: _Optional[str] = ..., id: _Optional[str] = ..., key: _Optional[str] = ..., deliver_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., delay: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., delay_level: _Optional[int] = ..., request_id: _Optional[str] = ..., first_try_age: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class RescheduleResponse(_message.Message):
    __slots__ = ("id", "deliver_at", "outcome")
    ID_FIELD_NUMBER: _ClassVar[int]
    DELIVER_AT_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    id: str
    deliver_at: _timestamp_pb2.Timestamp
    outcome: RescheduleOutcome
    def __init__(self, id: _Optional[str] = ..., deliver_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., outcome: _Optional[_Union[RescheduleOutcome, str]] = ...) -> None: ...

class GetRequest(_message.Message):
    __slots__ = ("topic", "id", "key")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    topic: str
    id: str
    key: str
    def __init__(self, topic: _Optional[str] = ..., id: _Optional[str] = ..., key: _Optional[str] = ...) -> None: ...

class SubscriptionState(_message.Message):
    __slots__ = ("name", "state", "attempt", "deliver_at", "lease_expires_at", "consumer")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    DELIVER_AT_FIELD_NUMBER: _ClassVar[int]
    LEASE_EXPIRES_AT_FIELD_NUMBER: _ClassVar[int]
    CONSUMER_FIELD_NUMBER: _ClassVar[int]
    name: str
    state: MessageState
    attempt: int
    deliver_at: _timestamp_pb2.Timestamp
    lease_expires_at: _timestamp_pb2.Timestamp
    consumer: str
    def __init__(self, name: _Optional[str] = ..., state: _Optional[_Union[MessageState, str]] = ..., attempt: _Optional[int] = ..., deliver_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., lease_expires_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., consumer: _Optional[str] = ...) -> None: ...

class GetResponse(_message.Message):
    __slots__ = ("message", "subscriptions", "waiting")
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTIONS_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    message: Message
    subscriptions: _containers.RepeatedCompositeFieldContainer[SubscriptionState]
    waiting: bool
    def __init__(self, message: _Optional[_Union[Message, _Mapping]] = ..., subscriptions: _Optional[_Iterable[_Union[SubscriptionState, _Mapping]]] = ..., waiting: _Optional[bool] = ...) -> None: ...

class PeekRequest(_message.Message):
    __slots__ = ("topic", "subscription", "to", "page_size", "page_token", "tag", "key", "ids", "only_waiting", "distinct", "only_series", "origin")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    ONLY_WAITING_FIELD_NUMBER: _ClassVar[int]
    DISTINCT_FIELD_NUMBER: _ClassVar[int]
    ONLY_SERIES_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    topic: str
    subscription: str
    to: _timestamp_pb2.Timestamp
    page_size: int
    page_token: str
    tag: str
    key: str
    ids: _containers.RepeatedScalarFieldContainer[str]
    only_waiting: bool
    distinct: bool
    only_series: bool
    origin: Origin
    def __init__(self, topic: _Optional[str] = ..., subscription: _Optional[str] = ..., to: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., tag: _Optional[str] = ..., key: _Optional[str] = ..., ids: _Optional[_Iterable[str]] = ..., only_waiting: _Optional[bool] = ..., distinct: _Optional[bool] = ..., only_series: _Optional[bool] = ..., origin: _Optional[_Union[Origin, _Mapping]] = ..., **kwargs) -> None: ...

class Origin(_message.Message):
    __slots__ = ("topic", "subscription", "id")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    topic: str
    subscription: str
    id: str
    def __init__(self, topic: _Optional[str] = ..., subscription: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class PeekResponse(_message.Message):
    __slots__ = ("messages", "next_page_token")
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedCompositeFieldContainer[Message]
    next_page_token: str
    def __init__(self, messages: _Optional[_Iterable[_Union[Message, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class HistoryRequest(_message.Message):
    __slots__ = ("topic", "id", "key", "tag", "subscription", "to", "page_size", "page_token")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    topic: str
    id: str
    key: str
    tag: str
    subscription: str
    to: _timestamp_pb2.Timestamp
    page_size: int
    page_token: str
    def __init__(self, topic: _Optional[str] = ..., id: _Optional[str] = ..., key: _Optional[str] = ..., tag: _Optional[str] = ..., subscription: _Optional[str] = ..., to: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., **kwargs) -> None: ...

class HistoryEntry(_message.Message):
    __slots__ = ("message", "outcome", "subscription", "finished_at", "attempt", "consumer")
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    FINISHED_AT_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    CONSUMER_FIELD_NUMBER: _ClassVar[int]
    message: Message
    outcome: Outcome
    subscription: str
    finished_at: _timestamp_pb2.Timestamp
    attempt: int
    consumer: str
    def __init__(self, message: _Optional[_Union[Message, _Mapping]] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., subscription: _Optional[str] = ..., finished_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., attempt: _Optional[int] = ..., consumer: _Optional[str] = ...) -> None: ...

class HistoryResponse(_message.Message):
    __slots__ = ("entries", "next_page_token")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[HistoryEntry]
    next_page_token: str
    def __init__(self, entries: _Optional[_Iterable[_Union[HistoryEntry, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class PreviewRepeatRequest(_message.Message):
    __slots__ = ("repeat", "count", "resume")
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    repeat: Repeat
    count: int
    resume: SeriesPlace
    def __init__(self, repeat: _Optional[_Union[Repeat, _Mapping]] = ..., count: _Optional[int] = ..., resume: _Optional[_Union[SeriesPlace, _Mapping]] = ..., **kwargs) -> None: ...

class PreviewRepeatResponse(_message.Message):
    __slots__ = ("times",)
    TIMES_FIELD_NUMBER: _ClassVar[int]
    times: _containers.RepeatedCompositeFieldContainer[_timestamp_pb2.Timestamp]
    def __init__(self, times: _Optional[_Iterable[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]]] = ...) -> None: ...

class ContainsRequest(_message.Message):
    __slots__ = ("topic", "ledger", "first_entry", "last_entry")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    LEDGER_FIELD_NUMBER: _ClassVar[int]
    FIRST_ENTRY_FIELD_NUMBER: _ClassVar[int]
    LAST_ENTRY_FIELD_NUMBER: _ClassVar[int]
    topic: str
    ledger: int
    first_entry: int
    last_entry: int
    def __init__(self, topic: _Optional[str] = ..., ledger: _Optional[int] = ..., first_entry: _Optional[int] = ..., last_entry: _Optional[int] = ...) -> None: ...

class EntryRange(_message.Message):
    __slots__ = ("first", "last")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    first: int
    last: int
    def __init__(self, first: _Optional[int] = ..., last: _Optional[int] = ...) -> None: ...

class ContainsResponse(_message.Message):
    __slots__ = ("ranges",)
    RANGES_FIELD_NUMBER: _ClassVar[int]
    ranges: _containers.RepeatedCompositeFieldContainer[EntryRange]
    def __init__(self, ranges: _Optional[_Iterable[_Union[EntryRange, _Mapping]]] = ...) -> None: ...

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

class PartitionBy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PARTITION_BY_UNSPECIFIED: _ClassVar[PartitionBy]
    PARTITION_BY_KEY: _ClassVar[PartitionBy]
    PARTITION_BY_ORDERING_KEY: _ClassVar[PartitionBy]

class SubscriptionType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SUBSCRIPTION_TYPE_UNSPECIFIED: _ClassVar[SubscriptionType]
    SUBSCRIPTION_TYPE_SHARED: _ClassVar[SubscriptionType]
    SUBSCRIPTION_TYPE_EXCLUSIVE: _ClassVar[SubscriptionType]
    SUBSCRIPTION_TYPE_FAILOVER: _ClassVar[SubscriptionType]
    SUBSCRIPTION_TYPE_KEY_SHARED: _ClassVar[SubscriptionType]
PARTITION_BY_UNSPECIFIED: PartitionBy
PARTITION_BY_KEY: PartitionBy
PARTITION_BY_ORDERING_KEY: PartitionBy
SUBSCRIPTION_TYPE_UNSPECIFIED: SubscriptionType
SUBSCRIPTION_TYPE_SHARED: SubscriptionType
SUBSCRIPTION_TYPE_EXCLUSIVE: SubscriptionType
SUBSCRIPTION_TYPE_FAILOVER: SubscriptionType
SUBSCRIPTION_TYPE_KEY_SHARED: SubscriptionType

class TopicConfig(_message.Message):
    __slots__ = ("min_index_count_per_bucket", "max_entries_per_ledger", "max_time_step_per_segment", "max_indexes_per_segment", "max_num_buckets", "max_delay", "ttl", "delay_levels", "max_payload_bytes", "max_pending", "caller_ids", "partitions", "partition_by", "retention", "labels", "offload_beyond")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    MIN_INDEX_COUNT_PER_BUCKET_FIELD_NUMBER: _ClassVar[int]
    MAX_ENTRIES_PER_LEDGER_FIELD_NUMBER: _ClassVar[int]
    MAX_TIME_STEP_PER_SEGMENT_FIELD_NUMBER: _ClassVar[int]
    MAX_INDEXES_PER_SEGMENT_FIELD_NUMBER: _ClassVar[int]
    MAX_NUM_BUCKETS_FIELD_NUMBER: _ClassVar[int]
    MAX_DELAY_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    DELAY_LEVELS_FIELD_NUMBER: _ClassVar[int]
    MAX_PAYLOAD_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_PENDING_FIELD_NUMBER: _ClassVar[int]
    CALLER_IDS_FIELD_NUMBER: _ClassVar[int]
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    PARTITION_BY_FIELD_NUMBER: _ClassVar[int]
    RETENTION_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    OFFLOAD_BEYOND_FIELD_NUMBER: _ClassVar[int]
    min_index_count_per_bucket: int
    max_entries_per_ledger: int
    max_time_step_per_segment: _duration_pb2.Duration
    max_indexes_per_segment: int
    max_num_buckets: int
    max_delay: _duration_pb2.Duration
    ttl: _duration_pb2.Duration
    delay_levels: _containers.RepeatedCompositeFieldContainer[_duration_pb2.Duration]
    max_payload_bytes: int
    max_pending: int
    caller_ids: bool
    partitions: int
    partition_by: PartitionBy
    retention: _duration_pb2.Duration
    labels: _containers.ScalarMap[str, str]
    offload_beyond: _duration_pb2.Duration
    def __init__(self, min_index_count_per_bucket: _Optional[int] = ..., max_entries_per_ledger: _Optional[int] = ..., max_time_step_per_segment: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., max_indexes_per_segment: _Optional[int] = ..., max_num_buckets: _Optional[int] = ..., max_delay: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., ttl: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., delay_levels: _Optional[_Iterable[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]]] = ..., max_payload_bytes: _Optional[int] = ..., max_pending: _Optional[int] = ..., caller_ids: _Optional[bool] = ..., partitions: _Optional[int] = ..., partition_by: _Optional[_Union[PartitionBy, str]] = ..., retention: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., labels: _Optional[_Mapping[str, str]] = ..., offload_beyond: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class SubscriptionConfig(_message.Message):
    __slots__ = ("type", "lease", "max_attempts", "retry_delays", "dead_letter_topic", "max_leased", "max_rate", "paused", "push")
    TYPE_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    MAX_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    RETRY_DELAYS_FIELD_NUMBER: _ClassVar[int]
    DEAD_LETTER_TOPIC_FIELD_NUMBER: _ClassVar[int]
    MAX_LEASED_FIELD_NUMBER: _ClassVar[int]
    MAX_RATE_FIELD_NUMBER: _ClassVar[int]
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    PUSH_FIELD_NUMBER: _ClassVar[int]
    type: SubscriptionType
    lease: _duration_pb2.Duration
    max_attempts: int
    retry_delays: _containers.RepeatedCompositeFieldContainer[_duration_pb2.Duration]
    dead_letter_topic: str
    max_leased: int
    max_rate: float
    paused: bool
    push: PushConfig
    def __init__(self, type: _Optional[_Union[SubscriptionType, str]] = ..., lease: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., max_attempts: _Optional[int] = ..., retry_delays: _Optional[_Iterable[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]]] = ..., dead_letter_topic: _Optional[str] = ..., max_leased: _Optional[int] = ..., max_rate: _Optional[float] = ..., paused: _Optional[bool] = ..., push: _Optional[_Union[PushConfig, _Mapping]] = ...) -> None: ...

class PushConfig(_message.Message):
    __slots__ = ("url", "secrets", "timeout", "max_concurrency", "keep_secrets")
    URL_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    MAX_CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    KEEP_SECRETS_FIELD_NUMBER: _ClassVar[int]
    url: str
    secrets: _containers.RepeatedScalarFieldContainer[str]
    timeout: _duration_pb2.Duration
    max_concurrency: int
    keep_secrets: bool
    def __init__(self, url: _Optional[str] = ..., secrets: _Optional[_Iterable[str]] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., max_concurrency: _Optional[int] = ..., keep_secrets: _Optional[bool] = ...) -> None: ...

class PushStatus(_message.Message):
    __slots__ = ("secret_count", "open_requests", "last_success_at", "errors")
    SECRET_COUNT_FIELD_NUMBER: _ClassVar[int]
    OPEN_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    LAST_SUCCESS_AT_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    secret_count: int
    open_requests: int
    last_success_at: _timestamp_pb2.Timestamp
    errors: _containers.RepeatedCompositeFieldContainer[PushError]
    def __init__(self, secret_count: _Optional[int] = ..., open_requests: _Optional[int] = ..., last_success_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., errors: _Optional[_Iterable[_Union[PushError, _Mapping]]] = ...) -> None: ...

class PushError(_message.Message):
    __slots__ = ("host", "reason", "count", "at", "message_id", "attempt")
    HOST_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    host: str
    reason: str
    count: int
    at: _timestamp_pb2.Timestamp
    message_id: str
    attempt: int
    def __init__(self, host: _Optional[str] = ..., reason: _Optional[str] = ..., count: _Optional[int] = ..., at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., message_id: _Optional[str] = ..., attempt: _Optional[int] = ...) -> None: ...

class PutTopicRequest(_message.Message):
    __slots__ = ("topic", "config", "reset", "remove_labels")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    RESET_FIELD_NUMBER: _ClassVar[int]
    REMOVE_LABELS_FIELD_NUMBER: _ClassVar[int]
    topic: str
    config: TopicConfig
    reset: _containers.RepeatedScalarFieldContainer[str]
    remove_labels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, topic: _Optional[str] = ..., config: _Optional[_Union[TopicConfig, _Mapping]] = ..., reset: _Optional[_Iterable[str]] = ..., remove_labels: _Optional[_Iterable[str]] = ...) -> None: ...

class GetTopicRequest(_message.Message):
    __slots__ = ("topic", "config_only")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    CONFIG_ONLY_FIELD_NUMBER: _ClassVar[int]
    topic: str
    config_only: bool
    def __init__(self, topic: _Optional[str] = ..., config_only: _Optional[bool] = ...) -> None: ...

class Bucket(_message.Message):
    __slots__ = ("id", "start_ledger", "end_ledger", "messages", "segments", "size_bytes", "node", "first_due_at", "last_due_at", "cold")
    ID_FIELD_NUMBER: _ClassVar[int]
    START_LEDGER_FIELD_NUMBER: _ClassVar[int]
    END_LEDGER_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    FIRST_DUE_AT_FIELD_NUMBER: _ClassVar[int]
    LAST_DUE_AT_FIELD_NUMBER: _ClassVar[int]
    COLD_FIELD_NUMBER: _ClassVar[int]
    id: str
    start_ledger: int
    end_ledger: int
    messages: int
    segments: int
    size_bytes: int
    node: str
    first_due_at: _timestamp_pb2.Timestamp
    last_due_at: _timestamp_pb2.Timestamp
    cold: bool
    def __init__(self, id: _Optional[str] = ..., start_ledger: _Optional[int] = ..., end_ledger: _Optional[int] = ..., messages: _Optional[int] = ..., segments: _Optional[int] = ..., size_bytes: _Optional[int] = ..., node: _Optional[str] = ..., first_due_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., last_due_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., cold: _Optional[bool] = ...) -> None: ...

class Subscription(_message.Message):
    __slots__ = ("name", "config", "backlog", "leased", "oldest_due_at", "dead_letters", "push_status", "own_dead_letters")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    BACKLOG_FIELD_NUMBER: _ClassVar[int]
    LEASED_FIELD_NUMBER: _ClassVar[int]
    OLDEST_DUE_AT_FIELD_NUMBER: _ClassVar[int]
    DEAD_LETTERS_FIELD_NUMBER: _ClassVar[int]
    PUSH_STATUS_FIELD_NUMBER: _ClassVar[int]
    OWN_DEAD_LETTERS_FIELD_NUMBER: _ClassVar[int]
    name: str
    config: SubscriptionConfig
    backlog: int
    leased: int
    oldest_due_at: _timestamp_pb2.Timestamp
    dead_letters: int
    push_status: PushStatus
    own_dead_letters: int
    def __init__(self, name: _Optional[str] = ..., config: _Optional[_Union[SubscriptionConfig, _Mapping]] = ..., backlog: _Optional[int] = ..., leased: _Optional[int] = ..., oldest_due_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., dead_letters: _Optional[int] = ..., push_status: _Optional[_Union[PushStatus, _Mapping]] = ..., own_dead_letters: _Optional[int] = ...) -> None: ...

class Partition(_message.Message):
    __slots__ = ("index", "group", "held")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    index: int
    group: int
    held: int
    def __init__(self, index: _Optional[int] = ..., group: _Optional[int] = ..., held: _Optional[int] = ...) -> None: ...

class GetTopicResponse(_message.Message):
    __slots__ = ("topic", "config", "waiting", "mutable_messages", "loaded_messages", "buckets", "subscriptions", "held", "expired", "incarnation", "is_dead_letter_topic", "retained", "cold_bytes", "partitions")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    MUTABLE_MESSAGES_FIELD_NUMBER: _ClassVar[int]
    LOADED_MESSAGES_FIELD_NUMBER: _ClassVar[int]
    BUCKETS_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTIONS_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    EXPIRED_FIELD_NUMBER: _ClassVar[int]
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    IS_DEAD_LETTER_TOPIC_FIELD_NUMBER: _ClassVar[int]
    RETAINED_FIELD_NUMBER: _ClassVar[int]
    COLD_BYTES_FIELD_NUMBER: _ClassVar[int]
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    topic: str
    config: TopicConfig
    waiting: int
    mutable_messages: int
    loaded_messages: int
    buckets: _containers.RepeatedCompositeFieldContainer[Bucket]
    subscriptions: _containers.RepeatedCompositeFieldContainer[Subscription]
    held: int
    expired: int
    incarnation: str
    is_dead_letter_topic: bool
    retained: int
    cold_bytes: int
    partitions: _containers.RepeatedCompositeFieldContainer[Partition]
    def __init__(self, topic: _Optional[str] = ..., config: _Optional[_Union[TopicConfig, _Mapping]] = ..., waiting: _Optional[int] = ..., mutable_messages: _Optional[int] = ..., loaded_messages: _Optional[int] = ..., buckets: _Optional[_Iterable[_Union[Bucket, _Mapping]]] = ..., subscriptions: _Optional[_Iterable[_Union[Subscription, _Mapping]]] = ..., held: _Optional[int] = ..., expired: _Optional[int] = ..., incarnation: _Optional[str] = ..., is_dead_letter_topic: _Optional[bool] = ..., retained: _Optional[int] = ..., cold_bytes: _Optional[int] = ..., partitions: _Optional[_Iterable[_Union[Partition, _Mapping]]] = ...) -> None: ...

class ListTopicsRequest(_message.Message):
    __slots__ = ("prefix", "page_size", "page_token", "dead_letter_topic")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    DEAD_LETTER_TOPIC_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    page_size: int
    page_token: str
    dead_letter_topic: str
    def __init__(self, prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., dead_letter_topic: _Optional[str] = ...) -> None: ...

class TopicSummary(_message.Message):
    __slots__ = ("topic", "waiting", "held", "leased", "dead_letters", "oldest_due_at", "subscriptions", "buckets", "overdue", "is_dead_letter_topic", "own_dead_letters", "silent_groups")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    LEASED_FIELD_NUMBER: _ClassVar[int]
    DEAD_LETTERS_FIELD_NUMBER: _ClassVar[int]
    OLDEST_DUE_AT_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTIONS_FIELD_NUMBER: _ClassVar[int]
    BUCKETS_FIELD_NUMBER: _ClassVar[int]
    OVERDUE_FIELD_NUMBER: _ClassVar[int]
    IS_DEAD_LETTER_TOPIC_FIELD_NUMBER: _ClassVar[int]
    OWN_DEAD_LETTERS_FIELD_NUMBER: _ClassVar[int]
    SILENT_GROUPS_FIELD_NUMBER: _ClassVar[int]
    topic: str
    waiting: int
    held: int
    leased: int
    dead_letters: int
    oldest_due_at: _timestamp_pb2.Timestamp
    subscriptions: int
    buckets: int
    overdue: int
    is_dead_letter_topic: bool
    own_dead_letters: int
    silent_groups: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, topic: _Optional[str] = ..., waiting: _Optional[int] = ..., held: _Optional[int] = ..., leased: _Optional[int] = ..., dead_letters: _Optional[int] = ..., oldest_due_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., subscriptions: _Optional[int] = ..., buckets: _Optional[int] = ..., overdue: _Optional[int] = ..., is_dead_letter_topic: _Optional[bool] = ..., own_dead_letters: _Optional[int] = ..., silent_groups: _Optional[_Iterable[int]] = ...) -> None: ...

class ListTopicsResponse(_message.Message):
    __slots__ = ("topics", "next_page_token")
    TOPICS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    topics: _containers.RepeatedCompositeFieldContainer[TopicSummary]
    next_page_token: str
    def __init__(self, topics: _Optional[_Iterable[_Union[TopicSummary, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteTopicRequest(_message.Message):
    __slots__ = ("topic",)
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    topic: str
    def __init__(self, topic: _Optional[str] = ...) -> None: ...

class DeleteTopicResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class PurgeTopicRequest(_message.Message):
    __slots__ = ("topic", "due_before")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    DUE_BEFORE_FIELD_NUMBER: _ClassVar[int]
    topic: str
    due_before: _timestamp_pb2.Timestamp
    def __init__(self, topic: _Optional[str] = ..., due_before: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class PurgeTopicResponse(_message.Message):
    __slots__ = ("messages",)
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    messages: int
    def __init__(self, messages: _Optional[int] = ...) -> None: ...

class PutSubscriptionRequest(_message.Message):
    __slots__ = ("topic", "subscription", "config", "reset", "must_exist")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    RESET_FIELD_NUMBER: _ClassVar[int]
    MUST_EXIST_FIELD_NUMBER: _ClassVar[int]
    topic: str
    subscription: str
    config: SubscriptionConfig
    reset: _containers.RepeatedScalarFieldContainer[str]
    must_exist: bool
    def __init__(self, topic: _Optional[str] = ..., subscription: _Optional[str] = ..., config: _Optional[_Union[SubscriptionConfig, _Mapping]] = ..., reset: _Optional[_Iterable[str]] = ..., must_exist: _Optional[bool] = ...) -> None: ...

class DeleteSubscriptionRequest(_message.Message):
    __slots__ = ("topic", "subscription")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    topic: str
    subscription: str
    def __init__(self, topic: _Optional[str] = ..., subscription: _Optional[str] = ...) -> None: ...

class DeleteSubscriptionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RedriveRequest(_message.Message):
    __slots__ = ("topic", "subscription", "ids", "max", "request_id", "first_try_age")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    FIRST_TRY_AGE_FIELD_NUMBER: _ClassVar[int]
    topic: str
    subscription: str
    ids: _containers.RepeatedScalarFieldContainer[str]
    max: int
    request_id: str
    first_try_age: _duration_pb2.Duration
    def __init__(self, topic: _Optional[str] = ..., subscription: _Optional[str] = ..., ids: _Optional[_Iterable[str]] = ..., max: _Optional[int] = ..., request_id: _Optional[str] = ..., first_try_age: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class RedriveResponse(_message.Message):
    __slots__ = ("messages",)
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    messages: int
    def __init__(self, messages: _Optional[int] = ...) -> None: ...

class ReplayRequest(_message.Message):
    __slots__ = ("topic", "subscription", "ids", "to", "request_id", "dry_run", "first_try_age")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    FIRST_TRY_AGE_FIELD_NUMBER: _ClassVar[int]
    topic: str
    subscription: str
    ids: _containers.RepeatedScalarFieldContainer[str]
    to: _timestamp_pb2.Timestamp
    request_id: str
    dry_run: bool
    first_try_age: _duration_pb2.Duration
    def __init__(self, topic: _Optional[str] = ..., subscription: _Optional[str] = ..., ids: _Optional[_Iterable[str]] = ..., to: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., request_id: _Optional[str] = ..., dry_run: _Optional[bool] = ..., first_try_age: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., **kwargs) -> None: ...

class ReplayResponse(_message.Message):
    __slots__ = ("messages",)
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    messages: int
    def __init__(self, messages: _Optional[int] = ...) -> None: ...

class GetForecastRequest(_message.Message):
    __slots__ = ("topic", "step", "steps")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    topic: str
    step: _duration_pb2.Duration
    steps: int
    def __init__(self, topic: _Optional[str] = ..., step: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., steps: _Optional[int] = ..., **kwargs) -> None: ...

class GetForecastResponse(_message.Message):
    __slots__ = ("messages", "earlier", "later")
    FROM_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    EARLIER_FIELD_NUMBER: _ClassVar[int]
    LATER_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedScalarFieldContainer[int]
    earlier: int
    later: int
    def __init__(self, messages: _Optional[_Iterable[int]] = ..., earlier: _Optional[int] = ..., later: _Optional[int] = ..., **kwargs) -> None: ...

class Quota(_message.Message):
    __slots__ = ("scope", "max_pending", "held")
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    MAX_PENDING_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    scope: str
    max_pending: int
    held: int
    def __init__(self, scope: _Optional[str] = ..., max_pending: _Optional[int] = ..., held: _Optional[int] = ...) -> None: ...

class PutQuotaRequest(_message.Message):
    __slots__ = ("scope", "max_pending")
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    MAX_PENDING_FIELD_NUMBER: _ClassVar[int]
    scope: str
    max_pending: int
    def __init__(self, scope: _Optional[str] = ..., max_pending: _Optional[int] = ...) -> None: ...

class ListQuotasRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListQuotasResponse(_message.Message):
    __slots__ = ("quotas",)
    QUOTAS_FIELD_NUMBER: _ClassVar[int]
    quotas: _containers.RepeatedCompositeFieldContainer[Quota]
    def __init__(self, quotas: _Optional[_Iterable[_Union[Quota, _Mapping]]] = ...) -> None: ...

class GetClusterRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Node(_message.Message):
    __slots__ = ("id", "address", "version", "voter", "healthy", "caught_up", "draining", "buckets", "lag", "disk_free_bytes", "disk_total_bytes", "clock_offset", "damaged_ledgers", "max_format", "agreed_index", "diverged", "has_quarantine")
    ID_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    VOTER_FIELD_NUMBER: _ClassVar[int]
    HEALTHY_FIELD_NUMBER: _ClassVar[int]
    CAUGHT_UP_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    BUCKETS_FIELD_NUMBER: _ClassVar[int]
    LAG_FIELD_NUMBER: _ClassVar[int]
    DISK_FREE_BYTES_FIELD_NUMBER: _ClassVar[int]
    DISK_TOTAL_BYTES_FIELD_NUMBER: _ClassVar[int]
    CLOCK_OFFSET_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_LEDGERS_FIELD_NUMBER: _ClassVar[int]
    MAX_FORMAT_FIELD_NUMBER: _ClassVar[int]
    AGREED_INDEX_FIELD_NUMBER: _ClassVar[int]
    DIVERGED_FIELD_NUMBER: _ClassVar[int]
    HAS_QUARANTINE_FIELD_NUMBER: _ClassVar[int]
    id: str
    address: str
    version: str
    voter: bool
    healthy: bool
    caught_up: bool
    draining: bool
    buckets: int
    lag: int
    disk_free_bytes: int
    disk_total_bytes: int
    clock_offset: _duration_pb2.Duration
    damaged_ledgers: int
    max_format: int
    agreed_index: int
    diverged: bool
    has_quarantine: bool
    def __init__(self, id: _Optional[str] = ..., address: _Optional[str] = ..., version: _Optional[str] = ..., voter: _Optional[bool] = ..., healthy: _Optional[bool] = ..., caught_up: _Optional[bool] = ..., draining: _Optional[bool] = ..., buckets: _Optional[int] = ..., lag: _Optional[int] = ..., disk_free_bytes: _Optional[int] = ..., disk_total_bytes: _Optional[int] = ..., clock_offset: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., damaged_ledgers: _Optional[int] = ..., max_format: _Optional[int] = ..., agreed_index: _Optional[int] = ..., diverged: _Optional[bool] = ..., has_quarantine: _Optional[bool] = ...) -> None: ...

class Group(_message.Message):
    __slots__ = ("id", "leader", "nodes", "settled", "moves", "ledger_bytes", "applied_index", "agreed_index")
    ID_FIELD_NUMBER: _ClassVar[int]
    LEADER_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    SETTLED_FIELD_NUMBER: _ClassVar[int]
    MOVES_FIELD_NUMBER: _ClassVar[int]
    LEDGER_BYTES_FIELD_NUMBER: _ClassVar[int]
    APPLIED_INDEX_FIELD_NUMBER: _ClassVar[int]
    AGREED_INDEX_FIELD_NUMBER: _ClassVar[int]
    id: int
    leader: str
    nodes: _containers.RepeatedScalarFieldContainer[str]
    settled: bool
    moves: _containers.RepeatedCompositeFieldContainer[Move]
    ledger_bytes: int
    applied_index: int
    agreed_index: int
    def __init__(self, id: _Optional[int] = ..., leader: _Optional[str] = ..., nodes: _Optional[_Iterable[str]] = ..., settled: _Optional[bool] = ..., moves: _Optional[_Iterable[_Union[Move, _Mapping]]] = ..., ledger_bytes: _Optional[int] = ..., applied_index: _Optional[int] = ..., agreed_index: _Optional[int] = ...) -> None: ...

class Move(_message.Message):
    __slots__ = ("to", "copied_bytes")
    TO_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    COPIED_BYTES_FIELD_NUMBER: _ClassVar[int]
    to: str
    copied_bytes: int
    def __init__(self, to: _Optional[str] = ..., copied_bytes: _Optional[int] = ..., **kwargs) -> None: ...

class GetClusterResponse(_message.Message):
    __slots__ = ("leader", "nodes", "cluster_id", "term", "format", "applied_index", "groups", "replicas", "catalogue_leader", "standby", "shipped_at", "source_cluster_id", "fenced_by")
    LEADER_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_ID_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    APPLIED_INDEX_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    CATALOGUE_LEADER_FIELD_NUMBER: _ClassVar[int]
    STANDBY_FIELD_NUMBER: _ClassVar[int]
    SHIPPED_AT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_CLUSTER_ID_FIELD_NUMBER: _ClassVar[int]
    FENCED_BY_FIELD_NUMBER: _ClassVar[int]
    leader: str
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    cluster_id: str
    term: int
    format: int
    applied_index: int
    groups: _containers.RepeatedCompositeFieldContainer[Group]
    replicas: int
    catalogue_leader: str
    standby: bool
    shipped_at: _timestamp_pb2.Timestamp
    source_cluster_id: str
    fenced_by: str
    def __init__(self, leader: _Optional[str] = ..., nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., cluster_id: _Optional[str] = ..., term: _Optional[int] = ..., format: _Optional[int] = ..., applied_index: _Optional[int] = ..., groups: _Optional[_Iterable[_Union[Group, _Mapping]]] = ..., replicas: _Optional[int] = ..., catalogue_leader: _Optional[str] = ..., standby: _Optional[bool] = ..., shipped_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., source_cluster_id: _Optional[str] = ..., fenced_by: _Optional[str] = ...) -> None: ...

class PromoteRequest(_message.Message):
    __slots__ = ("force",)
    FORCE_FIELD_NUMBER: _ClassVar[int]
    force: bool
    def __init__(self, force: _Optional[bool] = ...) -> None: ...

class PromoteResponse(_message.Message):
    __slots__ = ("cluster_id", "shipped_at", "may_have_lost", "fenced")
    CLUSTER_ID_FIELD_NUMBER: _ClassVar[int]
    SHIPPED_AT_FIELD_NUMBER: _ClassVar[int]
    MAY_HAVE_LOST_FIELD_NUMBER: _ClassVar[int]
    FENCED_FIELD_NUMBER: _ClassVar[int]
    cluster_id: str
    shipped_at: _timestamp_pb2.Timestamp
    may_have_lost: _duration_pb2.Duration
    fenced: bool
    def __init__(self, cluster_id: _Optional[str] = ..., shipped_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., may_have_lost: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., fenced: _Optional[bool] = ...) -> None: ...

class MoveBucketRequest(_message.Message):
    __slots__ = ("topic", "bucket", "node")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    BUCKET_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    topic: str
    bucket: str
    node: str
    def __init__(self, topic: _Optional[str] = ..., bucket: _Optional[str] = ..., node: _Optional[str] = ...) -> None: ...

class MoveBucketResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DrainNodeRequest(_message.Message):
    __slots__ = ("node", "undo")
    NODE_FIELD_NUMBER: _ClassVar[int]
    UNDO_FIELD_NUMBER: _ClassVar[int]
    node: str
    undo: bool
    def __init__(self, node: _Optional[str] = ..., undo: _Optional[bool] = ...) -> None: ...

class DrainNodeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RemoveNodeRequest(_message.Message):
    __slots__ = ("node",)
    NODE_FIELD_NUMBER: _ClassVar[int]
    node: str
    def __init__(self, node: _Optional[str] = ...) -> None: ...

class RemoveNodeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SetGroupsRequest(_message.Message):
    __slots__ = ("groups", "replicas")
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    groups: int
    replicas: int
    def __init__(self, groups: _Optional[int] = ..., replicas: _Optional[int] = ...) -> None: ...

class SetGroupsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class UpgradeFormatRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class UpgradeFormatResponse(_message.Message):
    __slots__ = ("format",)
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    format: int
    def __init__(self, format: _Optional[int] = ...) -> None: ...

class BackupRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class BackupResponse(_message.Message):
    __slots__ = ("chunk",)
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: bytes
    def __init__(self, chunk: _Optional[bytes] = ...) -> None: ...

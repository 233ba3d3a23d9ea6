// What the console uses of morrow.v1, in its JSON form: 64-bit numbers, times and durations are strings.
// What came after the first release is optional, since a leader of that release leaves it out.
declare namespace Morrow {
  interface Calls {
    "AdminService/ListTopics": [{ prefix?: string; pageSize: number; pageToken?: string }, ListTopicsResponse];
    "AdminService/GetTopic": [{ topic: string }, GetTopicResponse];
    "AdminService/GetForecast": [{ topic: string; from: string; step: string; steps: number }, GetForecastResponse];
    "AdminService/PutSubscription": [Subscribed & { config: { paused: boolean }; mustExist: boolean }, Subscription];
    "AdminService/Redrive": [Subscribed & { ids: string[]; requestId: string }, Moved];
    "AdminService/Replay": [
      Subscribed & { ids?: string[]; from?: string; to?: string; dryRun?: boolean; requestId?: string },
      Moved,
    ];
    "AdminService/GetCluster": [object, GetClusterResponse];
    "AdminService/MoveBucket": [{ topic: string; bucket: string; node: string }, object];
    "AdminService/DrainNode": [{ node: string; undo: boolean }, object];
    "QueueService/Schedule": [never, never];
    "QueueService/Poll": [never, never];
    "QueueService/Get": [{ topic: string; id?: string; key?: string }, GetResponse];
    "QueueService/Peek": [PeekRequest, PeekResponse];
    "QueueService/History": [Listing & { id?: string }, HistoryResponse];
    "QueueService/PreviewRepeat": [{ repeat: Repeat; resume: object; from: string; count: number }, { times: string[] }];
    "QueueService/Cancel": [{ topic: string; ids: string[]; requestId: string }, CancelResponse];
    "QueueService/CancelByTag": [{ topic: string; tag: string; requestId: string }, CancelByTagResponse];
    "QueueService/Reschedule": [{ topic: string; id: string; deliverAt?: string; requestId: string }, RescheduleResponse];
  }

  interface Failure {
    code?: string;
    message?: string;
    details?: { debug?: { reason?: string } }[];
  }
  interface Status {
    node: string;
    leader: string;
    voters: number;
    grouped?: boolean;
    unreachable: string[];
  }
  interface Rights {
    calls: string[];
  }

  interface Subscribed {
    topic: string;
    subscription: string;
  }
  interface ListTopicsResponse {
    topics: TopicSummary[];
    nextPageToken: string;
  }
  interface TopicSummary {
    topic: string;
    waiting: string;
    held: string;
    leased: string;
    deadLetters: string;
    oldestDueAt?: string;
    subscriptions: number;
    buckets: number;
    overdue: string;
    isDeadLetterTopic: boolean;
    ownDeadLetters?: string;
    silentGroups?: number[];
  }
  interface GetTopicResponse {
    topic: string;
    waiting: string;
    held: string;
    expired: string;
    mutableMessages: string;
    buckets: Bucket[];
    subscriptions: Subscription[];
    config: TopicConfig;
    isDeadLetterTopic?: boolean;
    retained?: string;
    coldBytes?: string;
    partitions?: Partition[];
  }
  interface TopicConfig {
    ttl?: string;
    retention?: string;
    partitionBy?: string;
  }
  interface Partition {
    index: number;
    group: number;
    held: string;
  }
  interface Bucket {
    id: string;
    messages: string;
    sizeBytes: string;
    cold?: boolean;
    node: string;
    firstDueAt: string;
    lastDueAt: string;
  }
  interface Subscription {
    name: string;
    config: SubscriptionConfig;
    backlog: string;
    leased: string;
    oldestDueAt?: string;
    deadLetters: string;
    ownDeadLetters?: string;
    pushStatus?: PushStatus;
  }
  interface SubscriptionConfig {
    type: string;
    deadLetterTopic: string;
    paused?: boolean;
    push?: { url: string };
  }
  interface PushStatus {
    secretCount: number;
    openRequests: number;
    lastSuccessAt?: string;
    errors: { host: string; reason: string; count: string; at: string; messageId: string }[];
  }
  interface GetForecastResponse {
    from: string;
    messages: string[];
    earlier: string;
    later: string;
  }
  interface Moved {
    messages: string;
  }
  interface GetClusterResponse {
    leader: string;
    nodes: Node[];
    clusterId: string;
    term: string;
    format?: number;
    groups?: Group[];
    replicas?: number;
    catalogueLeader?: string;
    standby?: boolean;
    shippedAt?: string;
    sourceClusterId?: string;
    fencedBy?: string;
  }
  interface Node {
    id: string;
    address: string;
    version: string;
    voter: boolean;
    healthy: boolean;
    caughtUp: boolean;
    draining: boolean;
    buckets: number;
    lag: string;
    diskFreeBytes: string;
    diskTotalBytes: string;
    clockOffset: string;
    damagedLedgers: number;
    diverged?: boolean;
    hasQuarantine?: boolean;
    maxFormat?: number;
  }
  interface Group {
    id: number;
    leader: string;
    nodes: string[];
    settled: boolean;
    moves: { to: string; from: string; copiedBytes: string }[];
    ledgerBytes: string;
  }
  interface Repeat {
    cron: string;
    every?: string;
    months: number;
    timeZone: string;
    until?: string;
    count: number;
    missed: string;
  }
  interface Message {
    id: string;
    payload: string;
    properties: Record<string, string>;
    key: string;
    orderingKey: string;
    deliverAt: string;
    attempt: number;
    leaseExpiresAt?: string;
    tags?: string[];
    repeat?: Repeat;
    occurrence?: number;
    scheduledFor?: string;
    resume?: object;
  }
  interface GetResponse {
    message: Message;
    subscriptions: SubscriptionState[];
    waiting: boolean;
  }
  interface SubscriptionState {
    name: string;
    state: string;
    attempt: number;
    deliverAt?: string;
    leaseExpiresAt?: string;
    consumer?: string;
  }
  interface Listing {
    topic: string;
    subscription?: string;
    key?: string;
    tag?: string;
    from?: string;
    to?: string;
    pageSize: number;
    pageToken?: string;
  }
  interface PeekRequest extends Listing {
    ids?: string[];
    origin?: { topic?: string; subscription?: string; id?: string };
    onlyWaiting?: boolean;
    onlySeries?: boolean;
    distinct?: boolean;
  }
  interface HistoryResponse {
    entries: HistoryEntry[];
    nextPageToken: string;
  }
  interface HistoryEntry {
    message: Message;
    outcome: string;
    subscription: string;
    finishedAt: string;
    attempt: number;
    consumer: string;
  }
  interface CancelByTagResponse {
    cancelled: string;
    cancelledAfterDelivery: string;
  }
  interface PeekResponse {
    messages: Message[];
    nextPageToken: string;
  }
  interface CancelResponse {
    outcomes: string[];
  }
  interface RescheduleResponse {
    deliverAt?: string;
    outcome: string;
  }
}

// What the console uses of morrow.v1, in its JSON form: 64-bit numbers, times and durations are strings.
declare namespace Morrow {
  interface Calls {
    "AdminService/ListTopics": [{ pageSize: number; pageToken: string }, ListTopicsResponse];
    "AdminService/GetTopic": [{ topic: string }, GetTopicResponse];
    "AdminService/GetForecast": [{ topic: string; step: string; steps: number }, GetForecastResponse];
    "AdminService/PutSubscription": [{ topic: string; subscription: string; config: { paused: boolean } }, Subscription];
    "AdminService/Redrive": [{ topic: string; subscription: string; ids: string[]; requestId: string }, RedriveResponse];
    "AdminService/GetCluster": [object, GetClusterResponse];
    "AdminService/MoveBucket": [{ topic: string; bucket: string; node: string }, object];
    "AdminService/DrainNode": [{ node: string; undo: boolean }, object];
    "QueueService/Get": [{ topic: string; id?: string; key?: string }, GetResponse];
    "QueueService/Peek": [PeekRequest, PeekResponse];
    "QueueService/Cancel": [{ topic: string; ids: string[]; requestId: string }, CancelResponse];
    "QueueService/Reschedule": [{ topic: string; id: string; deliverAt?: string; requestId: string }, RescheduleResponse];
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
  }
  interface GetTopicResponse {
    topic: string;
    waiting: string;
    held: string;
    expired: string;
    mutableMessages: string;
    buckets: Bucket[];
    subscriptions: Subscription[];
  }
  interface Bucket {
    id: string;
    messages: string;
    sizeBytes: string;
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
  }
  interface SubscriptionConfig {
    type: string;
    deadLetterTopic: string;
    paused?: boolean;
  }
  interface GetForecastResponse {
    from: string;
    messages: string[];
    earlier: string;
    later: string;
  }
  interface RedriveResponse {
    messages: string;
  }
  interface GetClusterResponse {
    leader: string;
    nodes: Node[];
    clusterId: string;
    term: string;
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
    diverged: boolean;
    hasQuarantine: boolean;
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
  }
  interface PeekRequest {
    topic: string;
    subscription?: string;
    from?: string;
    pageSize: number;
    pageToken?: string;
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

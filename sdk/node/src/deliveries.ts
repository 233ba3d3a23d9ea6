// The calls about polled messages. Each returns those whose delivery was over already.
import type { QueueService } from "./gen/morrow/v1/queue_pb.js";
import type { Delivery } from "./model.js";
import type { CallOptions, Service } from "./options.js";
import type { Verdict } from "./verdict.js";
import { duration } from "./wire.js";

export type Queue = Service<typeof QueueService>;

export function settle(
  queue: Queue,
  verdict: Verdict,
  messages: readonly Delivery[],
  options?: CallOptions,
): Promise<Delivery[]> {
  const { ack, delayMs, ...nack } = verdict;
  return withReceipts(messages, (request) =>
    ack ? queue.ack(request, options) : queue.nack({ ...request, ...nack, delay: duration("delayMs", delayMs) }, options),
  );
}

export function extend(
  queue: Queue,
  leaseMs: number | undefined,
  messages: readonly Delivery[],
  options?: CallOptions,
): Promise<Delivery[]> {
  return withReceipts(messages, (request) => queue.extend({ ...request, lease: duration("leaseMs", leaseMs) }, options));
}

async function withReceipts(
  messages: readonly Delivery[],
  call: (request: { topic: string; subscription: string; receipts: string[] }) => Promise<{ lost: string[] }>,
): Promise<Delivery[]> {
  const [first] = messages;
  if (!first) return [];
  const { topic, subscription } = first;
  const receipts = messages.map((m, i) => {
    if (!m.receipt) throw new TypeError(`message ${i} did not come from a poll`);
    if (m.topic !== topic || m.subscription !== subscription)
      throw new TypeError(`messages 0 and ${i} came from different subscriptions`);
    return m.receipt;
  });
  const lost = new Set((await call({ topic, subscription, receipts })).lost);
  return messages.filter((m) => lost.has(m.receipt));
}

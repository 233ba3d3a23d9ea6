// Where a topic lies in a cluster with groups. Any node takes any call, so a wrong choice costs only a hop.
import { randomInt } from "node:crypto";
import { crc32 } from "node:zlib";
import { isMessage, type Message } from "@bufbuild/protobuf";
import { PollRequestSchema, ScheduleRequestSchema } from "./gen/morrow/v1/queue_pb.js";
import { now } from "./time.js";

export const partitionsHeader = "morrow-partitions";
// How long calls may take a hop through another node once a leader has moved.
const askAgainAfterMs = 2000;

/** The fields that choose a partition, in the requests that have them. */
export interface Routed extends Message {
  receipts?: string[];
  keys?: string[];
  key?: string;
}

/** The answer to the header. It has no partitions in a cluster without groups. */
export class Layout {
  readonly #asked = now();
  readonly #byOrderingKey: boolean;
  readonly #partitions: { group: string; leader: string }[];

  constructor(answer: string) {
    const [by, ...partitions] = answer.split(" ");
    this.#byOrderingKey = by === "ordering-key";
    this.#partitions = partitions.map((each) => each.split("=")).map(([group = "", leader = ""]) => ({ group, leader }));
  }

  isStale(): boolean {
    return now() - this.#asked > askAgainAfterMs;
  }

  /** Names the leader for a request's first item, if it is known. A poll is given a partition to begin with. */
  direct(request: Routed): string {
    const count = this.#partitions.length;
    return this.#partitions[count < 2 ? 0 : this.#numberOf(request) % count]?.leader ?? "";
  }

  #numberOf(request: Routed): number {
    if (isMessage(request, PollRequestSchema)) return (request.firstPartition ??= randomInt(this.#partitions.length));
    const [receipt] = request.receipts ?? [];
    if (receipt !== undefined) return this.#partitions.findIndex(({ group }) => group === (receipt.split(".")[1] ?? "0"));
    if (!isMessage(request, ScheduleRequestSchema)) return crc32(request.keys?.[0] ?? request.key ?? "");
    const [m] = request.messages;
    const keys = this.#byOrderingKey ? [m?.orderingKey, m?.key] : [m?.key, m?.orderingKey];
    return crc32([...keys, m?.deduplicationId].find(Boolean) ?? request.requestId);
  }
}

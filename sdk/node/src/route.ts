import { now } from "./time.js";

// A leader that only this client cannot reach must not draw it back at once.
const shunForMs = 30_000;
const maxTopics = 10_000;

/** The node that each topic's calls go to. */
export class Route {
  readonly addresses: readonly string[];
  #usual: string;
  readonly #byTopic = new Map<string, string>();
  readonly #silentAt = new Map<string, number>();

  constructor(addresses: readonly string[]) {
    this.addresses = typeof addresses === "string" ? [addresses] : [...new Set(addresses)];
    const [first] = this.addresses;
    if (first === undefined) throw new TypeError("no address is given: name at least one node, such as localhost:7420");
    for (const address of this.addresses) {
      if (!/^(\[[\da-f:.]+\]|[\w.-]+):\d+$/i.test(address) || !URL.canParse(`http://${address}`)) {
        throw new TypeError(`the address ${JSON.stringify(address)} is not a host:port, such as localhost:7420`);
      }
      this.#silentAt.set(address, -Infinity);
    }
    this.#usual = first;
  }

  pick(topic: string): string {
    return this.#byTopic.get(topic) ?? this.#usual;
  }

  /** Moves on from a node that failed, once for all the calls that it failed. */
  leave(topic: string, node: string, answered: boolean): void {
    const next = this.addresses[(this.addresses.indexOf(node) + 1) % this.addresses.length] ?? node;
    if (this.#usual === node) this.#usual = next;
    if (!answered) this.#silentAt.set(node, now());
    for (const each of answered ? [topic] : this.#byTopic.keys()) {
      if (this.#byTopic.get(each) === node) this.#byTopic.set(each, next);
    }
  }

  /** Saves the topic's later calls a hop, if its leader is among the addresses. */
  follow(topic: string, leader: string): void {
    if (now() - (this.#silentAt.get(leader) ?? Infinity) <= shunForMs) return;
    this.#byTopic.set(topic, leader);
    const [oldest = ""] = this.#byTopic.keys();
    if (this.#byTopic.size > maxTopics) this.#byTopic.delete(oldest);
  }
}

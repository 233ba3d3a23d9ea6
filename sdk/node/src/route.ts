import { Layout, type Routed } from "./partitions.js";
import { now } from "./time.js";
import type { Attempt } from "./transport.js";

// A leader that only this client cannot reach must not draw it back at once.
const shunForMs = 30_000;
const maxTopics = 10_000;

/** The node that each topic's calls go to. */
export class Route {
  readonly addresses: readonly string[];
  #usual: string;
  readonly #byTopic = new Map<string, string>();
  readonly #layouts = new Map<string, Layout>();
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

  pick(topic: string, request: Routed): Attempt {
    const layout = this.#layouts.get(topic);
    const leader = layout?.direct(request) ?? "";
    const address = this.#mayCall(leader) ? leader : (this.#byTopic.get(topic) ?? this.#usual);
    return { address, asksLayout: topic !== "" && (layout?.isStale() ?? true) };
  }

  /** Moves on from a node that failed, once for all the calls that it failed. */
  leave(topic: string, node: string, answered: boolean): void {
    this.#layouts.delete(topic);
    const next = this.addresses[(this.addresses.indexOf(node) + 1) % this.addresses.length] ?? node;
    if (this.#usual === node) this.#usual = next;
    if (!answered) this.#silentAt.set(node, now());
    for (const each of answered ? [topic] : this.#byTopic.keys()) {
      if (this.#byTopic.get(each) === node) this.#byTopic.set(each, next);
    }
  }

  /** Saves the topic's later calls a hop, if its leaders are among the addresses. */
  follow(topic: string, { asksLayout, layout = "", leader = "" }: Attempt): void {
    if (asksLayout) this.#layouts.set(topic, new Layout(layout));
    if (this.#mayCall(leader)) this.#byTopic.set(topic, leader);
    for (const known of [this.#layouts, this.#byTopic]) {
      const [oldest = ""] = known.keys();
      if (known.size > maxTopics) known.delete(oldest);
    }
  }

  #mayCall(leader: string): boolean {
    return now() - (this.#silentAt.get(leader) ?? Infinity) > shunForMs;
  }
}

// Keeps an answer current, and knows when it is not.
import { isError } from "./api.js";

const interval = 2000;
/** How much later than usual an answer may come before the last one is stale. */
const grace = 3000;

/** Says that an action has changed something. */
export const changes = new EventTarget();

/** @template T */
export class Poller {
  /** The last answer, unless the node has since refused the question itself. @type {T | undefined} */
  value;
  /** Why the last try failed, if it did. @type {unknown} */
  error;
  /** When the value was asked for. */
  askedAt = 0;

  #load;
  #changed;
  #dueBy = Date.now() + grace;
  #took = 0;
  #timer = 0;
  #turn = 0;

  /** @param {() => Promise<T>} load @param {() => void} changed */
  constructor(load, changed) {
    this.#load = load;
    this.#changed = changed;
  }

  get stale() {
    return this.error !== undefined || Date.now() > this.#dueBy;
  }

  /** Asks now, and then again until it is stopped or the tab is hidden. */
  async ask() {
    this.stop();
    const [turn, began] = [this.#turn, Date.now()];
    const outcome = await this.#load().then(
      (value) => ({ value, error: undefined, askedAt: began }),
      (/** @type {unknown} */ error) => ({ error }),
    );
    if (turn !== this.#turn) return;
    Object.assign(this, outcome);
    if (isError(this.error, "not_found", "permission_denied", "invalid_argument")) this.value = undefined;

    // Where answers are slow, an open page keeps the leader busy for a tenth of the time. One slow answer says little.
    const took = this.error === undefined ? Date.now() - began : 0;
    const usual = Math.min(took, this.#took);
    const pause = Math.max(interval, 10 * usual);
    this.#took = took;
    this.#dueBy = Date.now() + pause + usual + grace;
    this.#timer = setTimeout(() => document.hidden || this.ask(), pause);
    this.#changed();
  }

  stop() {
    clearTimeout(this.#timer);
    this.#turn++;
  }
}

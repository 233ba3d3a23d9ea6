// Keeps a part of the page current.
import { problem } from "../parts/blocks.js";
import { div, fill } from "./dom.js";
/** @import { Child } from "./dom.js" */

const interval = 5000;
const changes = new EventTarget();

/** Makes every live region load again, after an action. */
export function refresh() {
  changes.dispatchEvent(new Event("change"));
}

/**
 * A region that loads its content now, and again until the page is left. After a
 * failure it keeps what it had, dimmed, under the reason.
 * @param {AbortSignal} left
 * @param {() => Promise<Child[]>} load
 */
export function live(left, load) {
  const trouble = div("stack");
  const content = div("stack", div("loading", "Loading…"));
  let timer = 0;
  let latest = 0;
  let loaded = false;

  async function update() {
    clearTimeout(timer);
    const [turn, began] = [++latest, performance.now()];
    const outcome = await load().catch((/** @type {unknown} */ error) => problem(error, loaded));
    if (left.aborted || turn !== latest) return;
    const good = Array.isArray(outcome);
    fill(trouble, good ? [] : [outcome]);
    if (good || !loaded) fill(content, good ? outcome : []);
    content.classList.toggle("stale", !good);
    loaded ||= good;
    // However slow the answers, an open page keeps the leader busy for at most a tenth of the time.
    timer = setTimeout(tick, good ? Math.max(interval, 10 * (performance.now() - began)) : interval);
  }

  function tick() {
    const inUse = document.querySelector("dialog") !== null || getSelection()?.isCollapsed === false;
    if (document.hidden || inUse) timer = setTimeout(tick, 500);
    else void update();
  }

  changes.addEventListener("change", () => void update(), { signal: left });
  left.addEventListener("abort", () => clearTimeout(timer));
  void update();
  return div("stack", trouble, content);
}

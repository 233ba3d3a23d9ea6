// Bars over time. The pointer, a finger or the arrow keys choose one.
import { div, h, link, span } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { useRef, useState } from "../vendor/hooks.js";

/**
 * @typedef {object} Bar
 * @property {number} from
 * @property {number} messages
 * @property {string} name Its span, in words.
 * @property {string} tick What the axis says of it.
 * @property {string} href The list of its messages.
 */

const ticks = 6;

/** @param {{bars: Bar[], unit: string}} properties */
export function Chart({ bars, unit }) {
  const [chosen, choose] = useState(NaN);
  const pointer = useRef("");
  const most = Math.max(...bars.map((bar) => bar.messages));
  const busiest = bars.findIndex((bar) => bar.messages === most);
  const found = bars.findIndex((bar) => bar.from === chosen);
  const index = found < 0 ? busiest : found;
  const current = bars[index];
  if (!current) return null;
  const go = (/** @type {number} */ to) => choose(bars[Math.max(0, Math.min(to, bars.length - 1))]?.from ?? NaN);
  const open = () => current.messages > 0 && location.assign(current.href);

  /** @param {PointerEvent & {currentTarget: HTMLElement}} event */
  function point({ currentTarget, clientX, pointerType }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    pointer.current = pointerType;
    go(Math.floor(((clientX - left) / width) * bars.length));
  }

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    /** @type {Record<string, number>} */
    const targets = {
      ArrowLeft: index - 1,
      ArrowDown: index - 1,
      ArrowRight: index + 1,
      ArrowUp: index + 1,
      Home: 0,
      End: Infinity,
    };
    const to = targets[event.key];
    if (event.key === "Enter") open();
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    go(to);
  }

  const every = Math.ceil(bars.length / ticks);
  return div(
    "chart",
    div("scale", count(most)),
    h(
      "div",
      {
        class: "bars",
        role: "slider",
        tabIndex: 0,
        "aria-label": "Messages by due time",
        "aria-valuemin": 0,
        "aria-valuemax": bars.length - 1,
        "aria-valuenow": index,
        "aria-valuetext": `${current.name}: ${plural(current.messages, "message")}`,
        onKeyDown,
        onPointerDown: point,
        onPointerMove: point,
        // A finger hides what it touches, so it only chooses.
        onClick: () => pointer.current === "mouse" && open(),
      },
      bars.map((bar, i) =>
        div(i === index ? "chosen" : "", bar.messages > 0 && h("div", { style: { height: `${(100 * bar.messages) / most}%` } })),
      ),
    ),
    div(
      "axis",
      bars.map((bar, i) => span("", i % every === 0 && i + every / 2 <= bars.length && bar.tick)),
    ),
    h(
      "p",
      { class: "readout" },
      span("faint", index === busiest && `The busiest ${unit} is `, current.name, ": "),
      current.messages > 0 ? link(current.href, plural(current.messages, "message")) : "no messages",
    ),
  );
}

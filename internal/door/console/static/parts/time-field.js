// Takes a time in the chosen zone.
import { div, h, span } from "../lib/dom.js";
import { instant, readings, toWallClock, zone } from "../lib/format.js";
import { field } from "./blocks.js";

/** @param {number} millis NaN for none. */
export const timeInput = (millis) =>
  h("input", { type: "datetime-local", step: "1", max: "9999-01-01T00:00", value: isNaN(millis) ? "" : toWallClock(millis) });

/**
 * A field for one instant. Its form cannot be sent with a time that a clock change skips,
 * nor with one that it repeats until the user has said which is meant.
 * @param {string} label @param {number} millis
 * @returns {{element: HTMLElement, value: () => string}} The value is in RFC 3339.
 */
export function instantField(label, millis) {
  const input = timeInput(millis);
  input.required = true;
  const which = h("select", { required: true });
  const element = div("stack", field(`${label} (${zone()})`, input));
  const question = field("The clocks show that time twice", which);
  const gap = span("faint", "A clock change skips that time.");

  let meant = Math.floor(millis / 1000) * 1000;
  function update() {
    const found = readings(input.value);
    const skipped = input.value !== "" && found.length === 0;
    input.setCustomValidity(skipped ? gap.textContent : "");
    const options = found.map(
      (at) => new Option(instant(at), new Date(at).toISOString(), false, found.length === 1 || at === meant),
    );
    which.replaceChildren(new Option("Choose which", ""), ...options);
    question.remove();
    gap.remove();
    if (found.length > 1) element.append(question);
    if (skipped) element.append(gap);
  }
  input.oninput = input.onchange = update;
  which.onchange = () => (meant = Date.parse(which.value));
  update();
  return { element, value: () => which.value };
}

// Takes a time in the chosen zone.
import { div, h, span } from "../lib/dom.js";
import { instant, readings, toWallClock, zone } from "../lib/format.js";
import { useState } from "../vendor/hooks.js";
import { field, optionsOf } from "./blocks.js";
/** @import { Child } from "../lib/dom.js" */

/**
 * A field for one instant, which its form gets in RFC 3339. The form cannot be sent with a time that a
 * clock change skips, nor with one that it repeats until the user has said which is meant.
 * @param {object} properties
 * @param {string} properties.name
 * @param {string} properties.label
 * @param {string | undefined} properties.initial
 * @param {boolean} [properties.required]
 * @param {(millis: number) => Child} [properties.remark] Comments on the time that is chosen.
 */
export function TimeField({ name, label, initial, required = false, remark }) {
  const first = Math.floor(Date.parse(initial ?? "") / 1000) * 1000;
  const shown = isNaN(first) ? "" : toWallClock(first);
  const [typed, setTyped] = useState(shown);
  const found = readings(typed);
  const [at] = found;
  const gap = "A clock change skips that time.";
  const iso = (/** @type {number} */ millis) => new Date(millis).toISOString();

  /** @param {{currentTarget: HTMLInputElement}} event */
  function onInput({ currentTarget: input }) {
    input.setCustomValidity(input.value !== "" && readings(input.value).length === 0 ? gap : "");
    setTyped(input.value);
  }
  const input = h("input", { type: "datetime-local", step: 1, max: "9999-01-01T00:00", defaultValue: shown, required, onInput });
  /** @type {[string, string][]} */
  const options = found.map((millis) => [iso(millis), instant(millis)]);
  const which = h(
    "select",
    { key: at, name, required: true },
    optionsOf([["", "Choose which"], ...options], shown && iso(first)),
  );
  return div(
    "time-field",
    field(`${label} (${zone()})`, input),
    found.length > 1 && field("The clocks show that time twice", which),
    found.length === 1 && h("input", { type: "hidden", name, value: options[0]?.[0] }),
    typed !== "" && at === undefined && span("faint", gap),
    at !== undefined && remark?.(at),
  );
}

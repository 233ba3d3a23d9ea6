// The pieces that pages are made of.
import { now } from "../lib/api.js";
import { div, h, paragraph, span } from "../lib/dom.js";
import { count, duration, instant } from "../lib/format.js";
/** @import { Child } from "../lib/dom.js" */
/** @typedef {"" | "good" | "warn" | "bad" | "info"} Tone */

/** @param {string} title @param {Child} aside @param {Child[]} content */
export const card = (title, aside, ...content) =>
  h("section", { class: "card" }, div("card-head", h("h2", {}, title), aside), ...content);

/** @param {string} label @param {string} value @param {Child} note @param {Tone} tone */
export const stat = (label, value, note, tone = "") =>
  div(`stat ${tone}`, div("label", label), div("value", value), div("note", note));

/** @param {string} text @param {Tone} tone */
export const badge = (text, tone = "") => span(`badge ${tone}`, text);

/** @param {Tone} tone @param {string} title @param {Child[]} detail */
export const banner = (tone, title, ...detail) => div(`banner ${tone}`, h("strong", {}, title), paragraph(...detail));

/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) => div("empty", h("strong", {}, title), paragraph(...advice));

export const nothing = () => span("faint", "–");

/** A user's text, cut to one line. @param {string} text */
export const snippet = (text) => (text ? h("bdi", { class: "snippet", title: text }, text) : nothing());

/** A count, in a tone unless it is 0. @param {string | number} n @param {Tone} tone */
export const figure = (n, tone = "", text = count(n)) => span(Number(n) ? `figure ${tone}` : "faint", text);

/**
 * @param {string} text @param {string} subject For those who cannot see the row.
 * @param {(() => void) | undefined} onClick Without it, the button is off.
 */
export const button = (text, subject, onClick, className = "") =>
  h("button", { type: "button", class: className, onClick, disabled: !onClick, "aria-label": `${text} ${subject}`.trim() }, text);

/** @param {string} label @param {Child} control */
export const field = (label, control) => h("label", {}, span("", label), control);

/** @param {string} name @param {[value: string, text: string][]} options @param {string} [chosen] */
export const select = (name, options, chosen) => h("select", { name }, optionsOf(options, chosen));

/** The choice is only the first one, so that a refresh leaves the user's alone. @param {[value: string, text: string][]} options @param {string | undefined} chosen */
export const optionsOf = (options, chosen) =>
  options.map(([value, text]) => h("option", { key: value, value, ...{ defaultSelected: value === chosen } }, text));

/** Links of which one is the current page. @param {string} className @param {[text: Child, href: string, current: boolean][]} links */
export const choices = (className, links) =>
  h(
    "nav",
    { class: className },
    links.map(([text, href, current]) => h("a", { href, "aria-current": current ? "page" : undefined }, text)),
  );

/** Names with their values. A row that is false is left out. @param {([string, Child] | false)[]} rows */
export const facts = (rows) => h("dl", {}, ...rows.map((row) => row && [h("dt", {}, row[0]), h("dd", {}, row[1])]));

/** How far a time is from now: `in 5m` or `5m ago`. @param {string} time */
export function relative(time) {
  const ahead = Date.parse(time) - now();
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/** @param {string | undefined} time */
export const moment = (time) =>
  time ? h("time", { dateTime: time, title: time }, instant(Date.parse(time)), " ", span("faint", relative(time))) : nothing();

/** By how many milliseconds a due time has passed, or 0. @param {string | undefined} due */
export const overdueBy = (due) => (due ? Math.max(0, now() - Date.parse(due)) : 0);

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} key Names a row, so that the focus stays with it as others come and go.
 * @param {([heading: Child, cell: (row: Row) => Child, className?: string] | false)[]} columns One that is false is left out.
 */
export function table(rows, key, columns) {
  const head = h(
    "tr",
    {},
    columns.map((column) => column && h("th", { scope: "col", class: column[2] }, column[0])),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      { key: key(row) },
      columns.map((column) => column && h("td", { class: column[2] }, column[1](row))),
    ),
  );
  return div("scroller", h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

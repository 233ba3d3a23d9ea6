// The pieces that pages are made of.
import { CallError, now } from "../lib/api.js";
import { div, h, span } from "../lib/dom.js";
import { count, duration, instant, minute } from "../lib/format.js";
/** @import { Child } from "../lib/dom.js" */
/** @typedef {"" | "good" | "warn" | "bad" | "info"} Tone */

/** A message counts as late once it is overdue by this much. */
export const lateAfter = minute;

/** @param {string} title @param {Child} aside @param {Child[]} content */
export const card = (title, aside, ...content) =>
  h("section", { className: "card" }, div("card-head", h("h2", {}, title), aside), ...content);

/** @param {string} label @param {string} value @param {Child} note @param {Tone} tone */
export const stat = (label, value, note, tone = "") =>
  div(`stat ${tone}`, div("label", label), div("value", value), div("note", note));

/** @param {string} text @param {Tone} tone */
export const badge = (text, tone = "") => span(`badge ${tone}`, text);

/** @param {Tone} tone @param {string} title @param {Child[]} detail */
export const banner = (tone, title, ...detail) => div(`banner ${tone}`, h("strong", {}, title), h("p", {}, ...detail));

/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) => div("empty", h("strong", {}, title), h("p", {}, ...advice));

/** A user's text, cut to one line. @param {string} text */
export const snippet = (text) => (text ? h("bdi", { className: "snippet", title: text }, text) : span("faint", "–"));

/** A count, in a tone unless it is 0. @param {string | number} n @param {Tone} tone */
export const figure = (n, tone = "") => span(Number(n) ? `figure ${tone}` : "faint", count(n));

/** @param {string} text @param {string} subject For those who cannot see the row. @param {() => void} onclick */
export const button = (text, subject, onclick, className = "") =>
  h("button", { type: "button", className, onclick, ariaLabel: `${text} ${subject}`.trim() }, text);

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h("label", {}, span("", label), control);

/** Links of which one is the current page. @param {string} className @param {[text: string, href: string, current: boolean][]} links */
export const choices = (className, links) =>
  h("nav", { className }, ...links.map(([text, href, current]) => h("a", { href, ariaCurrent: current ? "page" : null }, text)));

/** How far a time is from now: `in 5m` or `5m ago`. @param {string} time */
export function relative(time) {
  const ahead = Date.parse(time) - now();
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/** @param {string | undefined} time */
export const moment = (time) =>
  time
    ? h("time", { dateTime: time, title: time }, instant(Date.parse(time)), " ", span("faint", relative(time)))
    : span("faint", "–");

/** By how many milliseconds a due time has passed, or 0. @param {string | undefined} due */
export const overdueBy = (due) => (due ? Math.max(0, now() - Date.parse(due)) : 0);

/** How overdue the earliest due time is, or how soon it comes. @param {string | undefined} due */
export function lateness(due) {
  if (!due) return span("faint", "–");
  const by = overdueBy(due);
  const element = by ? badge(`${duration(by)} overdue`, by >= lateAfter ? "bad" : "") : span("faint", `next ${relative(due)}`);
  element.title = instant(Date.parse(due));
  return element;
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {[heading: Child, cell: (row: Row) => Child, className?: string][]} columns
 */
export function table(rows, columns) {
  const head = h("tr", {}, ...columns.map(([heading, , className = ""]) => h("th", { scope: "col", className }, heading)));
  const body = rows.map((row) => h("tr", {}, ...columns.map(([, cell, className = ""]) => h("td", { className }, cell(row)))));
  return div("scroller", h("table", {}, h("thead", {}, head), h("tbody", {}, ...body)));
}

const problemTitles = new Map([
  ["unreachable", "The node does not answer"],
  ["unavailable", "The cluster cannot answer now"],
  ["permission_denied", "Your token does not allow this"],
  ["not_found", "Not found"],
  ["invalid_argument", "The node refused this"],
  ["failed_precondition", "The node refused this"],
  ["resource_exhausted", "The node is at a limit"],
]);

/** @param {unknown} error @param {boolean} stale Whether earlier figures are still on show. */
export function problem(error, stale = false) {
  const code = error instanceof CallError ? error.code : "";
  const detail = error instanceof Error ? error.message : String(error);
  const tone = code === "permission_denied" || code === "not_found" ? "warn" : "bad";
  const element = banner(
    tone,
    problemTitles.get(code) ?? "Something went wrong",
    detail,
    stale && " (What follows is out of date.)",
  );
  element.role = "alert";
  return element;
}

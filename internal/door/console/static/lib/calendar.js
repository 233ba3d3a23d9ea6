// Cuts time as the viewer's calendar does, where a day may have 23 or 25 hours.
import { inUTC, toWallClock, zone, zoneName } from "./format.js";

/** @typedef {{from: number, to: number}} Span The end is not part of it. */

/** As in `2030-01-31`. @param {number} millis */
export const dateOf = (millis) => toWallClock(millis).slice(0, 10);

/** The first instant of a date, where a month or day past the last runs on. @param {number} year @param {number} month From 1. @param {number} day */
const midnight = (year, month, day) => (inUTC() ? Date.UTC(year, month - 1, day) : new Date(year, month - 1, day).getTime());

/** @param {number} n @param {(i: number) => number} start @returns {Span[]} */
const spans = (n, start) => Array.from({ length: n }, (_, i) => ({ from: start(i), to: start(i + 1) }));

/** @param {string} date That of the first. @param {number} n */
export function days(date, n) {
  const [year = 0, month = 1, day = 1] = date.split("-").map(Number);
  return spans(n, (i) => midnight(year, month, day + i));
}

/** @param {string} date Any in the first. @param {number} n */
export function months(date, n) {
  const [year = 0, month = 1] = date.split("-").map(Number);
  return spans(n, (i) => midnight(year, month + i, 1));
}

/** @param {Span} whole @param {number} length Of each but perhaps the last. */
export const cut = ({ from, to }, length) => spans(Math.ceil((to - from) / length), (i) => Math.min(from + i * length, to));

/** The start of the minute or hour on the clock that has this instant. @param {number} millis @param {number} unit */
export const floor = (millis, unit) => millis - (millis % 1000) - (Date.parse(`${toWallClock(millis)}Z`) % unit);

/** @param {number} millis @param {Intl.DateTimeFormatOptions} parts */
export const spell = (millis, parts) => new Date(millis).toLocaleDateString("en-GB", { ...parts, timeZone: zone() });

/** As in `Thu 31 Jan`. @param {number} millis */
export const dayName = (millis) => spell(millis, { weekday: "short", day: "numeric", month: "short" });

/** As in `17:00`. @param {number} millis */
export const clock = (millis) => toWallClock(millis).slice(11, 16);

/** As in `Thu 31 Jan, 17:00 to 18:00 GMT+1`. @param {Span} span */
export function clockSpan({ from, to }) {
  const changes = zoneName(from) !== zoneName(to);
  return `${dayName(from)}, ${clock(from)}${changes ? ` ${zoneName(from)}` : ""} to ${clock(to)} ${zoneName(to)}`;
}

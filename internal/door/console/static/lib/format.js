// Spells numbers and times.

export const minute = 60_000;
export const hour = 60 * minute;
export const day = 24 * hour;

const grouped = new Intl.NumberFormat("en");

/** @param {string | number} n */
export const count = (n) => grouped.format(Number(n));

/** @param {string | number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${Number(n) === 1 ? "" : "s"}`;

/** @template T @param {T[]} items @param {(item: T) => string | number} of */
export const sum = (items, of) => items.reduce((total, item) => total + Number(of(item)), 0);

/** @param {string | number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.floor(Math.log2(Math.max(Number(bytes), 1)) / 10);
  return `${(Number(bytes) / 1024 ** power).toFixed(power ? 1 : 0)} ${units[power] ?? ""}`;
}

/** A length of time in its two largest units. @param {number} millis */
export function duration(millis) {
  /** @param {number} large @param {string} name @param {number} small @param {string} smallName */
  const both = (large, name, small, smallName) => {
    const rest = Math.floor((millis % large) / small);
    return `${count(Math.floor(millis / large))}${name}${rest ? ` ${rest}${smallName}` : ""}`;
  };
  if (millis >= day) return both(day, "d", hour, "h");
  if (millis >= hour) return both(hour, "h", minute, "m");
  if (millis >= minute) return both(minute, "m", 1000, "s");
  return `${Math.floor(millis / 1000)}s`;
}

/** As in `n1, n2 and n3`. @param {string[]} items */
export const listed = (items) => new Intl.ListFormat("en-GB").format(items);

/** The length of a Duration of the API. @param {string} text */
export const millisOf = (text) => Math.round(parseFloat(text) * 1000);

/** The last words of an enum's value: `key shared`. @param {string} value */
export const enumWords = (value) => value.split("_").slice(2).join(" ").toLowerCase();

export const inUTC = () => localStorage.getItem("zone") === "UTC";

/** The zone that times are shown and typed in. */
export const zone = () => (inUTC() ? "UTC" : new Intl.DateTimeFormat().resolvedOptions().timeZone);

/** @param {number} millis */
const behindUTC = (millis) => (inUTC() ? 0 : new Date(millis).getTimezoneOffset() * minute);

/** The value of a datetime-local input. @param {number} millis */
export const toWallClock = (millis) => new Date(millis - behindUTC(millis)).toISOString().slice(0, 19);

/**
 * The instants at which the clocks show a datetime-local value, in order: none if a clock
 * change skips it, and two if one repeats it.
 * @param {string} value
 */
export function readings(value) {
  const wall = Date.parse(`${value}Z`);
  const around = [wall - day, wall + day].map((side) => wall + behindUTC(side));
  return [...new Set(around)].filter((at) => at - behindUTC(at) === wall);
}

const localZoneName = new Intl.DateTimeFormat("en", { timeZoneName: "short" });

/** @param {number} millis */
export const zoneName = (millis) =>
  inUTC() ? "UTC" : (localZoneName.formatToParts(millis).find((part) => part.type === "timeZoneName")?.value ?? "");

/** As in `2030-01-31 17:00:00 GMT+1`. @param {number} millis */
export const instant = (millis) => `${toWallClock(millis).replace("T", " ")} ${zoneName(millis)}`;

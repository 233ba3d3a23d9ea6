// A series' rule and next times.
import { call } from "../lib/api.js";
import { div, h, span } from "../lib/dom.js";
import { count, millisOf, plural } from "../lib/format.js";
import { card, facts, moment } from "./blocks.js";

const timesShown = 5;

/** In the largest unit that gives it exactly. @param {number} millis */
function period(millis) {
  const units = Object.entries({ day: 86_400_000, hour: 3_600_000, minute: 60_000 });
  const [name, length] = units.find(([, each]) => millis % each === 0) ?? ["second", 1000];
  return plural(millis / length, name);
}

/** @param {Morrow.Repeat} repeat */
export function ruleInWords({ cron, every, months, timeZone }) {
  if (every) return `every ${period(millisOf(every))}`;
  return `${cron || `every ${plural(months, "month")}`} in ${timeZone || "UTC"}`;
}

/** @param {Morrow.Message} message */
export async function seriesCard({ repeat, resume, occurrence = 0, deliverAt }) {
  if (!repeat) return undefined;
  const next = resume && (await call("QueueService/PreviewRepeat", { repeat, resume, from: deliverAt, count: timesShown }));
  const times = next
    ? h(
        "div",
        {},
        next.times.map((time) => div("", moment(time))),
        next.times.length < timesShown && span("faint", "and then it ends"),
      )
    : span("faint", "This occurrence has gone out. Find its key for the next, if there is one.");
  return card(
    "Series",
    undefined,
    facts([
      ["Rule", ruleInWords(repeat)],
      ["Occurrence", `${count(occurrence)}${repeat.count > 0 ? ` of ${count(repeat.count)}` : ""}`],
      repeat.until !== undefined && ["Until", moment(repeat.until)],
      ["Missed times", repeat.missed === "MISSED_ALL" ? "each goes out" : "are skipped"],
      ["Next times", times],
    ]),
  );
}

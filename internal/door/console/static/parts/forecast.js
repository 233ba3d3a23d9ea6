// What is coming due, by the viewer's calendar.
import { now } from "../lib/api.js";
import { clock, clockSpan, cut, dateOf, dayName, days, floor, months, spell } from "../lib/calendar.js";
import { div, h, paragraph, span, stateful } from "../lib/dom.js";
import { count, day, hour, minute, plural, sum, zone } from "../lib/format.js";
import { countDue } from "../lib/queries.js";
import { href, hrefWith } from "../lib/route.js";
import { card, choices, figure } from "./blocks.js";
import { Chart } from "./chart.js";
import { problem } from "./problem.js";
/** @import { Span } from "../lib/calendar.js" */
/** @import { Params } from "../lib/route.js" */

/**
 * @typedef {object} Range
 * @property {Span[]} bars
 * @property {Span[]} [steps] What is counted, if the bars are too uneven to ask for.
 * @property {string} unit
 * @property {string} whole
 * @property {(bar: Span) => string} name
 * @property {(from: number) => string} tick
 */

const titles = { hour: "Hour", day: "Day", month: "Month", year: "Year" };

/** @param {string} name @param {Span | undefined} chosenDay @returns {Range} */
function rangeOf(name, chosenDay) {
  const today = dateOf(now());
  /** @param {number} length @param {number} unit */
  const ahead = (length, unit) => ({ from: floor(now(), unit), to: floor(now(), unit) + length });
  if (name === "hour")
    return { bars: cut(ahead(hour, minute), minute), unit: "minute", whole: "in these 60 minutes", name: clockSpan, tick: clock };
  if (name === "month") {
    const tick = (/** @type {number} */ from) => spell(from, { day: "numeric", month: "short" });
    return { bars: days(today, 31), unit: "day", whole: "in these 31 days", name: ({ from }) => dayName(from), tick };
  }
  if (name === "year") {
    return {
      bars: months(today, 12),
      steps: days(`${today.slice(0, 8)}01`, 366),
      unit: "month",
      whole: "in these 12 months",
      name: ({ from }) => spell(from, { month: "long", year: "numeric" }),
      tick: (from) => spell(from, { month: "short" }),
    };
  }
  const whole = chosenDay ? `on ${dayName(chosenDay.from)}` : `in these 24 hours, from ${clock(floor(now(), hour))}`;
  return { bars: cut(chosenDay ?? ahead(day, hour), hour), unit: "hour", whole, name: clockSpan, tick: clock };
}

/** GetForecast is exact within a budget, which a topic of this size may pass. @param {Morrow.GetTopicResponse} described */
const mayBeEstimated = ({ buckets }) => sum(buckets, (b) => b.messages) > 500_000 || sum(buckets, (b) => b.sizeBytes) > 16 << 20;

/** @param {Morrow.GetTopicResponse} described @param {Params} params */
export async function forecastCard(described, params) {
  const name = Object.keys(titles).find((each) => each === params.range) ?? "day";
  const picker = choices(
    "segments",
    Object.entries(titles).map(([each, title]) => [title, hrefWith({ range: each, day: "" }), each === name]),
  );
  const date = /^2\d{3}-\d\d-\d\d$/.test(params.day ?? "") && name === "day" ? params.day : undefined;
  // A damaged ledger can spoil the forecast, just when the rest of the page is needed most.
  const content = await forecast(described, name, date).catch((/** @type {unknown} */ error) => [problem(error)]);
  return card("Coming due", picker, ...content);
}

/** @param {Morrow.GetTopicResponse} described @param {string} name @param {string | undefined} date */
async function forecast(described, name, date) {
  const { topic } = described;
  const range = rangeOf(name, date === undefined ? undefined : days(date, 1)[0]);
  const [week, { counted, earlier, later }] = await Promise.all([
    countDue(topic, days(dateOf(now()), 7)),
    countDue(topic, range.steps ?? range.bars),
  ]);
  const bars = range.bars.map(({ from, to }) => ({
    from,
    messages: sum(
      counted.filter((step) => from <= step.from && step.from < to),
      (step) => step.messages,
    ),
    name: range.name({ from, to }),
    tick: range.tick(from),
    href: href("messages", { topic, from: new Date(from).toISOString(), to: new Date(to).toISOString() }),
  }));
  const total = sum(bars, (bar) => bar.messages);
  const after = later + sum(counted, (step) => step.messages) - total;
  const rough = mayBeEstimated(described);
  return [
    choices(
      "days",
      week.counted.map(({ from, messages }, i) => [
        span("", span("faint", ["Today", "Tomorrow"][i] ?? dayName(from)), " ", figure(messages)),
        hrefWith({ range: "", day: dateOf(from) }),
        dateOf(from) === date,
      ]),
    ),
    div(
      "summary",
      paragraph(
        h("strong", {}, `${rough ? "About " : ""}${plural(total, "message")} due ${range.whole}. `),
        span("faint", earlier > 0 && `${count(earlier)} earlier. `, after > 0 && `${count(after)} later.`),
      ),
    ),
    total > 0 && stateful(Chart, { key: `${name} ${date ?? ""}`, bars, unit: range.unit }),
    div(
      "card-foot",
      `Held messages by due time, in ${zone()}. A series counts once, at its next time. `,
      described.subscriptions.length > 1 && "A retry counts once for each subscription. ",
      rough && "In a topic this large, the counts may be in part estimates.",
    ),
  ];
}

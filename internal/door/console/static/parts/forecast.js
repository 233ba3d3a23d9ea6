// The chart of what is coming due.
import { call } from "../lib/api.js";
import { div, h, span } from "../lib/dom.js";
import { count, day, hour, inUTC, instant, minute, plural, sum, zone } from "../lib/format.js";
import { href, hrefWith } from "../lib/route.js";
import uPlot from "../vendor/uPlot.esm.js";
import { card, choices, empty, problem } from "./blocks.js";

const dayRange = { name: "day", title: "Day", step: 15 * minute, steps: 96, bar: "15 minutes" };
const ranges = [
  { name: "hour", title: "Hour", step: minute, steps: 60, bar: "minute" },
  dayRange,
  { name: "month", title: "Month", step: 6 * hour, steps: 124, bar: "6 hours" },
  { name: "year", title: "Year", step: 3 * day, steps: 122, bar: "3 days" },
];
const height = 230;

/**
 * Returns the card, and a function that brings it up to date and gives what is overdue.
 * @param {string} topic @param {string | null} rangeName @param {AbortSignal} left
 */
export function forecaster(topic, rangeName, left) {
  const range = ranges.find((each) => each.name === rangeName) ?? dayRange;
  const browse = (/** @type {number} */ from) => href("messages", { topic, from: new Date(from).toISOString() });
  const chart = barChart(range.step, (from) => location.assign(browse(from)), left);
  const summary = div("summary");
  const picker = choices(
    "segments",
    ranges.map((each) => [each.title, hrefWith({ range: each.name }), each === range]),
  );
  const caveat = `Messages per ${range.bar}, with times in ${zone()}. In a backlog of millions, partly an estimate.`;
  const element = card("Coming due", picker, summary, chart.element, div("card-foot", caveat));

  async function update() {
    const forecast = await call("AdminService/GetForecast", { topic, step: `${range.step / 1000}s`, steps: range.steps });
    const [from, counts] = [Date.parse(forecast.from), forecast.messages.map(Number)];
    const [total, peak] = [sum(counts, Number), Math.max(...counts)];
    const peakAt = from + counts.indexOf(peak) * range.step;
    const later = Number(forecast.later) > 0 ? `About ${count(forecast.later)} come due later. ` : "";
    summary.replaceChildren(
      total === 0
        ? empty(`Nothing comes due in the next ${range.name}`, later)
        : h(
            "p",
            {},
            h("strong", {}, `About ${plural(total, "message")} in the next ${range.name}. `),
            span("faint", later, "The peak is at ", h("a", { href: browse(peakAt) }, instant(peakAt)), "."),
          ),
    );
    chart.element.hidden = total === 0;
    chart.show(from, counts);
    return Number(forecast.earlier);
  }

  /** A damaged ledger can spoil the forecast, just when the rest of the page is needed most. @param {unknown} error */
  function fail(error) {
    summary.replaceChildren(problem(error));
    chart.element.hidden = true;
    return undefined;
  }
  return { element, update: () => update().catch(fail) };
}

/** @param {number} step @param {(from: number) => void} pick @param {AbortSignal} left */
function barChart(step, pick, left) {
  const tip = div("tip");
  const element = h("div", { className: "chart", role: "img", ariaLabel: "Messages that come due, over time" });
  const font = `12px ${getComputedStyle(document.body).fontFamily}`;
  // The style sheet gives the chart's colours as properties of its element.
  const colour = (/** @type {"color" | "accentColor" | "borderColor"} */ name) => () => getComputedStyle(element)[name];
  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
  const axis = { font, stroke: colour("color"), ticks: { show: false } };
  /** The start of the bar under the pointer. Each bar's x is its middle. */
  const pointed = () => (typeof plot.cursor.idx === "number" ? (plot.data[0][plot.cursor.idx] ?? 0) - step / 2 : undefined);

  /** @type {uPlot} */
  const plot = new uPlot(
    {
      width: 600,
      height,
      ms: 1,
      padding: [12, 20, 0, 0],
      ...(inUTC() && { tzDate: (millis) => uPlot.tzDate(new Date(millis), "UTC") }),
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      scales: {
        x: { range: (_, min, max) => [min - step / 2, max + step / 2] },
        y: { range: (_, _min, max) => [0, Math.max(max, 4) * 1.08] },
      },
      axes: [
        {
          ...axis,
          size: 30,
          space: 80,
          grid: { show: false },
          values: step < hour ? "{HH}:{mm}" : step < day ? "{MMM} {D}" : "{MMM} {YYYY}",
        },
        {
          ...axis,
          space: 40,
          grid: { stroke: colour("borderColor"), width: 1 },
          values: (_, ticks) => ticks.map((n) => compact.format(n)),
        },
      ],
      series: [
        {},
        {
          fill: colour("accentColor"),
          width: 0,
          points: { show: false },
          paths: uPlot.paths.bars?.({ size: [0.8], radius: 0.2 }),
        },
      ],
      hooks: {
        setCursor: [
          ({ cursor, data, over }) => {
            const from = pointed();
            tip.hidden = from === undefined;
            if (from === undefined) return;
            tip.replaceChildren(h("strong", {}, plural(data[1]?.[cursor.idx ?? 0] ?? 0, "message")), ` from ${instant(from)}`);
            tip.style.left = `${Math.max(0, Math.min((cursor.left ?? 0) + 10, over.clientWidth - tip.offsetWidth))}px`;
          },
        ],
      },
    },
    [[], []],
    element,
  );
  tip.hidden = true;
  plot.over.append(tip);
  plot.over.onclick = () => {
    const from = pointed();
    if (from !== undefined) pick(from);
  };
  const resizes = new ResizeObserver(() => {
    if (element.clientWidth > 0) plot.setSize({ width: element.clientWidth, height });
  });
  resizes.observe(element);
  left.addEventListener("abort", () => {
    resizes.disconnect();
    plot.destroy();
  });

  /** @param {number} from @param {number[]} counts */
  const show = (from, counts) => plot.setData([counts.map((_, i) => from + (i + 0.5) * step), counts]);
  return { element, show };
}

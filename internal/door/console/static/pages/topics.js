// The first page: is anything late?
import { allTopics } from "../lib/api.js";
import { div, fill, h, span } from "../lib/dom.js";
import { count, duration, plural, sum } from "../lib/format.js";
import { live } from "../lib/live.js";
import { href, remember } from "../lib/route.js";
import { badge, banner, button, card, empty, figure, lateAfter, lateness, overdueBy, stat, table } from "../parts/blocks.js";
import { loadHealth } from "../parts/health.js";
import { pageSize } from "../parts/pager.js";
import { topicName } from "../parts/topic-head.js";

/** @typedef {ReturnType<typeof toRow>} Row */

/** @param {Morrow.TopicSummary} summary */
function toRow(summary) {
  // Dead letters are due from the moment that they arrive, and wait for a person. They
  // are late only if someone has subscribed to them.
  const grave = summary.isDeadLetterTopic && summary.subscriptions === 0;
  return {
    ...summary,
    grave,
    overdue: grave ? 0 : Number(summary.overdue),
    lateBy: grave ? 0 : overdueBy(summary.oldestDueAt),
  };
}

/** The orders of the table, each with the largest first. @type {Map<string, (row: Row) => number>} */
const orders = new Map([
  ["name", () => 0],
  ["waiting", (row) => Number(row.waiting)],
  ["overdue", (row) => row.overdue],
  ["leased", (row) => Number(row.leased)],
  ["dead", (row) => Number(row.deadLetters)],
]);

/** Late topics, then those with dead letters, then the fullest. @param {Row} a @param {Row} b */
function byUrgency(a, b) {
  const late = (/** @type {Row} */ row) => (row.lateBy >= lateAfter ? row.lateBy : 0);
  return late(b) - late(a) || Number(b.deadLetters) - Number(a.deadLetters) || Number(b.held) - Number(a.held);
}

/** @type {import("../lib/route.js").Page} */
export function topicsPage(params, left) {
  const view = { filter: params.get("filter") ?? "", sort: params.get("sort") ?? "", page: params.get("page") ?? "" };
  /** @type {Row[] | undefined} */
  let rows;
  const list = div("");
  const draw = () => {
    if (rows) fill(list, topicList(rows, view, change));
  };
  /** @param {Partial<typeof view>} changes */
  function change(changes) {
    remember(Object.assign(view, { page: "" }, changes));
    draw();
  }

  const filter = h("input", { type: "search", placeholder: "Filter by name", ariaLabel: "Filter by name", value: view.filter });
  filter.oninput = () => change({ filter: filter.value });
  const topics = card("All topics", filter, list);
  topics.hidden = true;

  const verdict = live(left, async () => {
    const [summaries, health] = await Promise.all([allTopics(), loadHealth()]);
    rows = summaries.map(toRow);
    topics.hidden = false;
    draw();
    return [div("pair", latenessBanner(rows), health), totals(rows.filter((row) => !row.grave))];
  });
  return [div("page-head", h("h1", {}, "Topics")), verdict, topics];
}

/** @param {Row} row */
const topicLink = (row) => h("a", { className: "name", href: href("topic", { topic: row.topic }) }, topicName(row.topic));

/** @param {Row[]} rows */
function latenessBanner(rows) {
  const late = rows.filter((row) => row.lateBy >= lateAfter).sort(byUrgency);
  const [worst] = late;
  if (!worst) return banner("good", "Nothing is late", `No message is overdue by ${duration(lateAfter)} or more.`);
  const title = `${plural(late.length, "topic")} ${late.length === 1 ? "is" : "are"} late`;
  return banner("bad", title, topicLink(worst), ` is ${duration(worst.lateBy)} behind.`);
}

/** @param {Row[]} rows */
function totals(rows) {
  const dead = sum(rows, (row) => row.deadLetters);
  return div(
    "stats",
    stat("Waiting", count(sum(rows, (row) => row.waiting)), `in ${plural(rows.length, "topic")}`),
    stat("Overdue", count(sum(rows, (row) => row.overdue)), "leased ones too"),
    stat("Leased", count(sum(rows, (row) => row.leased)), "with workers now"),
    stat("Dead letters", count(dead), "out of attempts", dead ? "warn" : ""),
  );
}

/**
 * Draws one page of rows, however many topics there are.
 * @param {Row[]} rows
 * @param {{filter: string, sort: string, page: string}} view
 * @param {(changes: {sort?: string, page?: string}) => void} change
 */
function topicList(rows, view, change) {
  if (rows.length === 0) {
    return [
      empty("No topics to show", "A topic appears with its first message. A token sees only those that it has a right on."),
    ];
  }
  const key = orders.get(view.sort);
  const found = rows.filter((row) => row.topic.toLowerCase().includes(view.filter.trim().toLowerCase()));
  if (found.length === 0) return [empty("No topic has that in its name")];
  found.sort(key ? (a, b) => key(b) - key(a) : byUrgency);

  const last = Math.ceil(found.length / pageSize);
  const page = Math.min(Math.max(parseInt(view.page) || 1, 1), last);
  const shown = found.slice((page - 1) * pageSize, page * pageSize);
  /** @param {string} text @param {string} sort */
  const heading = (text, sort) =>
    h("button", { className: "sort", ariaPressed: String(sort === view.sort), onclick: () => change({ sort }) }, text);
  return [
    table(shown, [
      [heading("Topic", "name"), topicLink, "wide"],
      [heading("Waiting", "waiting"), (row) => figure(row.waiting), "number"],
      [heading("Overdue", "overdue"), (row) => figure(row.overdue, row.lateBy >= lateAfter ? "bad" : ""), "number"],
      [heading("Leased", "leased"), (row) => figure(row.leased), "number"],
      [heading("Dead", "dead"), (row) => figure(row.deadLetters, "warn"), "number"],
      [heading("Status", ""), (row) => (row.grave ? badge("dead letters") : lateness(row.oldestDueAt)), "number"],
    ]),
    div(
      "card-foot",
      span("", plural(found.length, "topic"), last > 1 && `, page ${count(page)} of ${count(last)}`),
      div(
        "actions",
        page > 1 && button("Previous", "page", () => change({ page: String(page - 1) })),
        page < last && button("Next", "page", () => change({ page: String(page + 1) })),
      ),
    ),
  ];
}

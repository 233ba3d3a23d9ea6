// The first page: is anything late?
import { call, rightsOn } from "../lib/api.js";
import { div, h, span, stateful } from "../lib/dom.js";
import { count, plural, sum } from "../lib/format.js";
import { deadLetters, deadLettersText } from "../lib/letters.js";
import { allTopics, pageSize } from "../lib/queries.js";
import { currentRoute, href, remember } from "../lib/route.js";
import { button, card, empty, figure, stat, table } from "../parts/blocks.js";
import { firstStep } from "../parts/first-step.js";
import { healthBanner } from "../parts/health.js";
import { judge, latenessBanner, standing } from "../parts/lateness.js";
import { problem } from "../parts/problem.js";
import { topicName } from "../parts/topic-head.js";
import { useState } from "../vendor/hooks.js";
/** @import { Judged } from "../parts/lateness.js" */
/** @import { Params } from "../lib/route.js" */

/** The orders of the table, each with the largest first. @type {Map<string, (row: Judged) => number>} */
const orders = new Map([
  ["name", () => 0],
  ["waiting", (row) => Number(row.waiting)],
  ["overdue", (row) => row.overdue],
  ["leased", (row) => Number(row.leased)],
  ["dead", deadLetters],
]);

/** Late topics, then those with dead letters, then the fullest. @param {Judged} a @param {Judged} b */
function byUrgency(a, b) {
  const late = (/** @type {Judged} */ row) => (row.late ? row.behind : 0);
  return late(b) - late(a) || deadLetters(b) - deadLetters(a) || Number(b.held) - Number(a.held);
}

/** @type {import("../lib/route.js").Page} */
export async function topicsPage(_, may) {
  const [summaries, health] = await Promise.all([
    allTopics(),
    // With groups, topics can answer while the cluster as a whole cannot.
    may("AdminService/GetCluster") && call("AdminService/GetCluster", {}).then(healthBanner, problem),
  ]);
  if (summaries.length === 0) return [health, firstStep(await rightsOn("greetings"))];
  const rows = summaries.map(judge);
  return [
    div("pair", latenessBanner(rows), health),
    totals(rows.filter((row) => !row.onlyLetters)),
    stateful(TopicsCard, { rows }),
  ];
}

/** @param {Judged[]} rows */
function totals(rows) {
  return div(
    "stats",
    stat("Waiting", count(sum(rows, (row) => row.waiting)), `in ${plural(rows.length, "topic")}`),
    stat("Overdue", count(sum(rows, (row) => row.overdue)), "leased ones too"),
    stat("Leased", count(sum(rows, (row) => row.leased)), "with workers now"),
    stat("Dead letters", deadLettersText(rows), "wait for a redrive", rows.some(deadLetters) ? "warn" : ""),
  );
}

/** @param {{rows: Judged[]}} properties */
function TopicsCard({ rows }) {
  const [view, setView] = useState(currentRoute().params);
  /** @param {Params} changes */
  function change(changes) {
    remember({ page: "", ...changes });
    setView(currentRoute().params);
  }
  const label = "Filter by name";
  const filter = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    defaultValue: view.filter,
    onInput: (event) => change({ filter: event.currentTarget.value }),
  });
  return card("All topics", filter, ...topicList(rows, view, change));
}

/**
 * Draws one page of rows, however many topics there are.
 * @param {Judged[]} rows @param {Params} view @param {(changes: Params) => void} change
 */
function topicList(rows, { filter = "", sort = "", page: asked = "" }, change) {
  const key = orders.get(sort);
  const found = rows.filter((row) => row.topic.toLowerCase().includes(filter.trim().toLowerCase()));
  if (found.length === 0) return [empty("No topic has that in its name")];
  found.sort(key ? (a, b) => key(b) - key(a) : byUrgency);

  const last = Math.ceil(found.length / pageSize);
  const page = Math.min(Math.max(parseInt(asked) || 1, 1), last);
  /** @param {string} text @param {string} by */
  const heading = (text, by) =>
    h("button", { class: "sort", "aria-pressed": by === sort, onClick: () => change({ sort: by }) }, text);
  return [
    table(found.slice((page - 1) * pageSize, page * pageSize), (row) => row.topic, [
      [
        heading("Topic", "name"),
        ({ topic }) => h("a", { class: "name", href: href("topic", { topic }) }, topicName(topic)),
        "wide",
      ],
      [heading("Waiting", "waiting"), (row) => figure(row.waiting), "number"],
      [heading("Overdue", "overdue"), (row) => figure(row.overdue, row.late ? "bad" : ""), "number"],
      [heading("Leased", "leased"), (row) => figure(row.leased), "number"],
      [heading("Dead", "dead"), (row) => figure(deadLetters(row), "warn", deadLettersText([row])), "number"],
      [heading("Status", ""), standing, "number"],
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

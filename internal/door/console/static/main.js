// Shows the page that the address names, and keeps it current.
import { nodeStatus, rightsOn, session } from "./lib/api.js";
import { div, draw, h, link } from "./lib/dom.js";
import { changes, Poller } from "./lib/poller.js";
import { currentRoute, href, subjectOf } from "./lib/route.js";
import { clusterPage } from "./pages/cluster.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { historyPage } from "./pages/history.js";
import { messagePage } from "./pages/message.js";
import { messagesPage } from "./pages/messages.js";
import { signInPage } from "./pages/sign-in.js";
import { topicPage } from "./pages/topic.js";
import { topicsPage } from "./pages/topics.js";
import { empty } from "./parts/blocks.js";
import { dismiss } from "./parts/dialog.js";
import { freshness } from "./parts/freshness.js";
import { applyTheme, topBar } from "./parts/top-bar.js";
import { topicHead } from "./parts/topic-head.js";
/** @import { Rights } from "./lib/api.js" */
/** @import { Page } from "./lib/route.js" */

/** A page with no title is about a topic. @type {Map<string, {load: Page, title?: string}>} */
const pages = new Map([
  ["", { load: topicsPage, title: "Topics" }],
  ["topic", { load: topicPage }],
  ["messages", { load: messagesPage }],
  ["message", { load: messagePage }],
  ["dead-letters", { load: deadLettersPage }],
  ["history", { load: historyPage }],
  ["cluster", { load: clusterPage, title: "Cluster" }],
]);
const missing = {
  load: () => Promise.resolve([empty("There is no such page", link(href(""), "See the topics"))]),
  title: "Console",
};

/** @type {Rights} */
let may = () => false;
let figures = new Poller(load, show);
let visits = 0;

// The node's status costs little, and so tells of trouble however slow the page is to load.
let leader = "";
const status = new Poller(nodeStatus, () => {
  const known = status.stale ? "" : (status.value?.leader ?? "");
  if (known !== leader && known !== "" && figures.askedAt > 0) void figures.ask();
  leader = known;
  show();
});

async function load() {
  const { name, params } = currentRoute();
  const asker = figures;
  const rights = await rightsOn(params.topic ?? "");
  if (asker === figures) may = rights;
  return (pages.get(name) ?? missing).load(params, rights);
}

function show() {
  const { name, params } = currentRoute();
  const { title } = pages.get(name) ?? missing;
  const { age, trouble, notice } = freshness(figures, status);
  const page = [
    title ? h("h1", {}, title) : topicHead(name, params, may),
    trouble ?? notice,
    div(trouble ? "stack stale" : "stack", figures.value ?? (!trouble && div("loading", "Loading…"))),
  ];
  document.title = `${session.wanted ? "Sign in" : (title ?? params.topic ?? "")} · Morrow`;
  applyTheme();
  draw("app", [
    topBar(name, may, !session.wanted && age, refresh),
    h("main", { key: session.wanted ? "sign-in" : visits, tabIndex: -1 }, session.wanted ? signInPage() : page),
  ]);
}

function refresh() {
  for (const poller of [figures, status]) {
    if (session.wanted) poller.stop();
    else void poller.ask();
  }
  show();
}

/** @param {boolean} afresh Otherwise the old figures stay until the new ones come. */
function visit(afresh) {
  if (afresh) {
    figures.stop();
    figures = new Poller(load, show);
    visits++;
  }
  dismiss();
  refresh();
  const focus = document.querySelector("input[type=password]") ?? document.querySelector("main");
  if (focus instanceof HTMLElement && (session.wanted || document.activeElement === document.body))
    focus.focus({ preventScroll: true });
}

addEventListener("hashchange", ({ oldURL, newURL }) => visit(subjectOf(oldURL) !== subjectOf(newURL)));
session.addEventListener("change", () => {
  may = () => false;
  visit(true);
});
changes.addEventListener("change", refresh);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) refresh();
});
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLElement && !document.activeElement?.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
setInterval(show, 1000);
visit(true);

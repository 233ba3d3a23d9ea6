// Shows the page that the address names.
import { session } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { currentRoute, href } from "./lib/route.js";
import { clusterPage } from "./pages/cluster.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { messagePage } from "./pages/message.js";
import { messagesPage } from "./pages/messages.js";
import { signInPage } from "./pages/sign-in.js";
import { topicPage } from "./pages/topic.js";
import { topicsPage } from "./pages/topics.js";
import { empty } from "./parts/blocks.js";
import { applyTheme, topBar } from "./parts/top-bar.js";
/** @import { Page } from "./lib/route.js" */

/** @type {Map<string, Page>} */
const pages = new Map([
  ["", topicsPage],
  ["topic", topicPage],
  ["messages", messagesPage],
  ["message", messagePage],
  ["dead-letters", deadLettersPage],
  ["cluster", clusterPage],
]);

/** @type {Page} */
const missingPage = () => [empty("There is no such page", h("a", { href: href("") }, "See the topics"))];

let visit = new AbortController();

function show() {
  const header = document.querySelector("header");
  const main = document.querySelector("main");
  if (!header || !main) return;
  visit.abort();
  visit = new AbortController();
  document.querySelector("dialog")?.close();
  document.querySelector(".notice")?.remove();

  const { name, params } = currentRoute();
  const page = session.wanted ? signInPage : (pages.get(name) ?? missingPage);
  applyTheme();
  fill(header, topBar(name, show));
  fill(main, page(params, visit.signal), { always: true });
  const token = main.querySelector("input[type=password]");
  if (token instanceof HTMLElement) token.focus();
  else if (document.activeElement === document.body) main.focus({ preventScroll: true });
  document.title = `${main.querySelector("h1")?.textContent ?? "Console"} · Morrow`;
}

addEventListener("hashchange", show);
session.addEventListener("change", show);
// A canvas does not follow the style sheet.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLElement && !document.activeElement?.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
show();

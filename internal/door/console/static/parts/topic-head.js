// What the pages of one topic have in common: its name, the search and the tabs.
import { div, form, h, span } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { choices } from "./blocks.js";

/** A topic's name, with its tenant and namespace set back. @param {string} topic */
export function topicName(topic) {
  const cut = topic.lastIndexOf("/") + 1;
  return h("bdi", {}, span("scope", topic.slice(0, cut)), topic.slice(cut));
}

/** @param {string} topic @param {string} tab */
export function topicHead(topic, tab, sought = "") {
  const label = "Find a message by key or id";
  const input = h("input", { type: "search", required: true, placeholder: label, ariaLabel: label, value: sought });
  const search = () => location.assign(href("message", { topic, find: input.value }));
  const tabs = Object.entries({ topic: "Overview", messages: "Messages", "dead-letters": "Dead letters" });
  return div(
    "",
    div("page-head", h("h1", {}, topicName(topic)), form("actions", search, input, h("button", {}, "Find"))),
    choices(
      "tabs",
      tabs.map(([page, text]) => [text, href(page, { topic }), page === tab]),
    ),
  );
}

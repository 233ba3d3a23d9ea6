// What the pages of one topic have in common: its name, the search and the tabs.
import { div, form, h, span } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { choices } from "./blocks.js";
/** @import { Rights } from "../lib/api.js" */
/** @import { Params } from "../lib/route.js" */

/** A topic's name, with its tenant and namespace set back. @param {string} topic */
export function topicName(topic) {
  const cut = topic.lastIndexOf("/") + 1;
  return h("bdi", {}, span("scope", topic.slice(0, cut)), topic.slice(cut));
}

/** @param {string} page @param {Params} params @param {Rights} may */
export function topicHead(page, { topic = "", find = "" }, may) {
  const label = "Find by key, id or tag";
  const reads = may("QueueService/Peek");
  const search = form(
    "actions",
    (fields) => location.assign(href("message", { topic, find: fields.find })),
    h("input", { type: "search", name: "find", required: true, placeholder: label, "aria-label": label, defaultValue: find }),
    h("button", {}, "Find"),
  );
  const tabs = Object.entries({
    topic: "Overview",
    ...(reads && { messages: "Messages", "dead-letters": "Dead letters", history: "History" }),
  });
  return div(
    "",
    div("page-head", h("h1", {}, topicName(topic)), reads && search),
    choices(
      "tabs",
      tabs.map(([name, text]) => [text, href(name, { topic }), name === (page === "message" ? "messages" : page)]),
    ),
  );
}

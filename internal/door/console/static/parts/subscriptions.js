// A topic's subscriptions, which can be paused.
import { call, ignoring } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { enumWords } from "../lib/format.js";
import { href } from "../lib/route.js";
import { badge, button, card, empty, figure, lateness, snippet, table } from "./blocks.js";
import { ask } from "./dialog.js";

/** @param {Morrow.GetTopicResponse} described */
export function subscriptionsCard({ topic, subscriptions }) {
  if (subscriptions.length === 0) {
    return card("Subscriptions", undefined, empty("No one has subscribed", "Messages wait here until a worker polls for them."));
  }
  /** @param {string} page @param {Morrow.Subscription} s @param {Node} content */
  const link = (page, s, content) => h("a", { href: href(page, { topic, subscription: s.name }) }, content);
  return card(
    "Subscriptions",
    undefined,
    table(subscriptions, [
      ["Name", (s) => link("messages", s, snippet(s.name))],
      ["Delivery", (s) => (s.config.paused ? badge("paused", "warn") : badge("active", "good"))],
      ["Type", (s) => enumWords(s.config.type)],
      ["Backlog", (s) => figure(s.backlog), "number"],
      ["Leased", (s) => figure(s.leased), "number"],
      ["Dead", (s) => (Number(s.deadLetters) ? link("dead-letters", s, figure(s.deadLetters, "warn")) : figure(0)), "number"],
      ["Status", (s) => lateness(s.oldestDueAt), "number"],
      [
        "",
        (s) => button(s.config.paused ? "Resume" : "Pause", s.name, () => setPaused(topic, s.name, !s.config.paused)),
        "number",
      ],
    ]),
  );
}

/** @param {string} topic @param {string} subscription @param {boolean} paused */
function setPaused(topic, subscription, paused) {
  const verb = paused ? "Pause" : "Resume";
  const effect = paused
    ? "Its workers get nothing until it is resumed. Leases go on, and messages stay."
    : "Its workers get all that has come due in the meantime.";
  ask({
    title: `${verb} ${subscription}?`,
    body: [h("p", {}, effect)],
    verb,
    async act() {
      // PutSubscription creates what is missing, and the page may be old.
      const described = await call("AdminService/GetTopic", { topic }).catch(ignoring("not_found"));
      if (!described?.subscriptions.some((s) => s.name === subscription)) return `Nothing changed: ${subscription} was deleted.`;
      await call("AdminService/PutSubscription", { topic, subscription, config: { paused } });
      return `${verb}d ${subscription}.`;
    },
  });
}

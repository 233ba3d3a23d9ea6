// A topic's subscriptions, which can be paused.
import { call, ignoring } from "../lib/api.js";
import { div, link, paragraph } from "../lib/dom.js";
import { enumWords } from "../lib/format.js";
import { deadLetters, deadLettersText } from "../lib/letters.js";
import { href } from "../lib/route.js";
import { badge, button, card, empty, figure, snippet, table } from "./blocks.js";
import { ask } from "./dialog.js";
import { lateness } from "./lateness.js";
import { isFailing } from "./push.js";
/** @import { Rights } from "../lib/api.js" */
/** @import { Child } from "../lib/dom.js" */

/** @param {Morrow.GetTopicResponse} described @param {Rights} may */
export function subscriptionsCard({ topic, subscriptions, isDeadLetterTopic }, may) {
  if (subscriptions.length === 0) {
    const fate = isDeadLetterTopic
      ? "Dead letters stay here until they are redriven or deleted."
      : "Messages wait here until a worker polls for them.";
    return card("Subscriptions", undefined, empty("No one has subscribed", fate));
  }
  /** @param {string} page @param {Morrow.Subscription} s @param {Child} content */
  const leading = (page, s, content) =>
    may("QueueService/Peek") ? link(href(page, { topic, subscription: s.name }), content) : content;
  /** @param {Morrow.Subscription} s */
  const dead = (s) =>
    deadLetters(s) ? leading("dead-letters", s, figure(deadLetters(s), "warn", deadLettersText([s]))) : figure(0);
  /** @param {Morrow.Subscription} s */
  const pause = (s) => button(s.config.paused ? "Resume" : "Pause", s.name, () => setPaused(topic, s.name, !s.config.paused));
  return card(
    "Subscriptions",
    undefined,
    table(subscriptions, (s) => s.name, [
      ["Name", (s) => leading("messages", s, snippet(s.name))],
      ["Delivery", delivery],
      ["Type", (s) => enumWords(s.config.type)],
      ["Backlog", (s) => figure(s.backlog), "number"],
      ["Leased", (s) => figure(s.leased), "number"],
      ["Dead", dead, "number"],
      ["Status", (s) => lateness(s.oldestDueAt), "number"],
      may("AdminService/PutSubscription") && ["", pause, "number"],
    ]),
  );
}

/** @param {Morrow.Subscription} subscription */
function delivery({ config, pushStatus }) {
  const running = isFailing(pushStatus) ? badge("failing", "bad") : badge("active", "good");
  return div("badges", config.paused ? badge("paused", "warn") : running, config.push && badge("push", "info"));
}

/** @param {string} topic @param {string} subscription @param {boolean} paused */
function setPaused(topic, subscription, paused) {
  const verb = paused ? "Pause" : "Resume";
  const effect = paused
    ? "Nothing goes out to it until it is resumed. Leases go on, and messages stay."
    : "It gets all that has come due in the meantime.";
  ask({
    title: `${verb} ${subscription}?`,
    body: [paragraph(effect)],
    verb,
    async act() {
      const request = { topic, subscription, config: { paused }, mustExist: true };
      const changed = await call("AdminService/PutSubscription", request).catch(ignoring("not_found"));
      return changed ? `${verb}d ${subscription}.` : `Nothing changed: ${subscription} was deleted.`;
    },
  });
}

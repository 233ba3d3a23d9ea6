// A held message, with its state in each subscription and what can be done to it.
import { div, h, link, span } from "../lib/dom.js";
import { enumWords } from "../lib/format.js";
import { obstacleTo, originOf } from "../lib/letters.js";
import { href } from "../lib/route.js";
import { findHistory, findLetters } from "../lib/search.js";
import { badge, button, card, empty, facts, moment, overdueBy, snippet, table } from "./blocks.js";
import { deleteLetter, redrive } from "./letter-actions.js";
import { cancel, deliverNow, reschedule } from "./message-actions.js";
import { outcomeBadge, tagLinks } from "./message-list.js";
import { seriesCard } from "./series.js";
/** @import { Rights } from "../lib/api.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Origin } from "../lib/letters.js" */

/** @type {Record<string, import("./blocks.js").Tone>} */
const stateTones = { leased: "info", ready: "warn", retrying: "warn" };

/** @param {Morrow.GetTopicResponse} described @param {Morrow.GetResponse} found @param {Rights} may */
export async function messageCards(described, found, may) {
  const origin = originOf(found.message);
  if (!origin)
    return div(
      "pair",
      factsCard(described, found, may),
      div("stack", await statesCard(described, found), await seriesCard(found.message)),
    );
  return div(
    "pair",
    await letterCard(described.topic, found, origin, may),
    found.subscriptions.length > 0 && (await statesCard(described, found)),
  );
}

/** @param {string} topic @param {Morrow.Message} message @param {([string, Child] | false)[]} rows @param {Record<string, string>} properties */
function content(topic, { key, orderingKey, tags = [] }, rows, properties) {
  const named = Object.entries(properties).sort(([a], [b]) => (a < b ? -1 : 1));
  return [
    facts([
      ["Key", key || span("faint", "none")],
      ...rows,
      orderingKey !== "" && ["Ordering key", orderingKey],
      tags.length > 0 && ["Tags", tagLinks(topic, tags)],
    ]),
    named.length > 0 && h("h3", {}, "Properties"),
    named.length > 0 && facts(named),
  ];
}

/** @param {Morrow.GetTopicResponse} described @param {Morrow.GetResponse} found @param {Rights} may */
function factsCard(described, { message, waiting }, may) {
  const { topic } = described;
  const { id, deliverAt, scheduledFor = deliverAt } = message;
  const movable = waiting && may("QueueService/Reschedule");
  /** @type {([string, Child] | false)[]} */
  const rows = [
    ["Id", span("mono", id)],
    ["Due", moment(deliverAt)],
    scheduledFor !== deliverAt && ["First due", moment(scheduledFor)],
    ["State", waiting ? badge("waiting") : span("", badge("gone out", "info"), span("faint", " and so cannot be rescheduled"))],
  ];
  return card(
    "Message",
    div(
      "actions",
      movable && button("Reschedule", id, () => reschedule(described, message)),
      movable && !overdueBy(deliverAt) && button("Deliver now", id, () => deliverNow(topic, message)),
      may("QueueService/Cancel") && button("Cancel", id, () => cancel(topic, message), "danger"),
    ),
    ...content(topic, message, rows, message.properties),
  );
}

/** @param {string} topic @param {Morrow.GetResponse} found @param {Origin} origin @param {Rights} may */
async function letterCard(topic, { message, waiting }, origin, may) {
  const { subscription } = origin;
  const obstacle = waiting
    ? await obstacleTo(topic, origin)
    : "It cannot be redriven, since a worker of this topic has received it.";
  /** @type {[string, Child][]} */
  const rows = [
    ["Id", span("mono", message.id)],
    ["Original id", span("mono", origin.id)],
    ["Died in", link(href("dead-letters", { topic: origin.topic, subscription }), `${subscription} of ${origin.topic}`)],
    [message.attempt > 1 ? "Due again" : "Died", moment(message.deliverAt)],
    ["Attempts", origin.attempts],
    ["Reason", origin.reason || span("faint", "none was given")],
  ];
  return card(
    "Dead letter",
    div(
      "actions",
      obstacle === undefined && button("Redrive", message.id, () => redrive(origin.topic, subscription, message)),
      may("QueueService/Cancel") && button("Delete", message.id, () => deleteLetter(topic, message), "danger"),
    ),
    ...content(topic, message, rows, origin.own),
    obstacle !== undefined && div("card-foot", obstacle),
  );
}

/**
 * Get says only that a subscription is done with a message. Its history or its dead letter may say how.
 * @param {Morrow.GetTopicResponse} described @param {Morrow.Message} message
 */
async function endings(described, { id, key }) {
  const names = [{ id, key: key || undefined }];
  const [{ letters }, { entries }] = await Promise.all([findLetters(described, names), findHistory(described, names)]);
  /** By subscription. The last one counts. @type {Map<string | undefined, string>} */
  const outcomes = new Map(letters.map(({ message }) => [originOf(message)?.subscription, "OUTCOME_DEAD_LETTERED"]));
  for (const { subscription, outcome } of entries) outcomes.set(subscription, outcome);
  return outcomes;
}

/** @param {Morrow.GetTopicResponse} described @param {Morrow.GetResponse} found */
async function statesCard(described, { message, subscriptions }) {
  const title = "In each subscription";
  if (subscriptions.length === 0)
    return card(title, undefined, empty("No one has subscribed", "The message waits until a worker polls for it."));
  const done = subscriptions.filter((s) => s.state === "MESSAGE_STATE_DONE");
  const outcomes = done.length > 0 ? await endings(described, message) : undefined;
  /** @param {Morrow.SubscriptionState} s */
  function state(s) {
    const outcome = outcomes?.get(s.name);
    if (done.includes(s)) return outcome ? outcomeBadge(outcome) : badge("not owed");
    return div(
      "",
      badge(enumWords(s.state), stateTones[enumWords(s.state)]),
      s.consumer ? span("faint", snippet(`by ${s.consumer}`)) : undefined,
    );
  }
  return card(
    title,
    undefined,
    table(subscriptions, (s) => s.name, [
      ["Subscription", (s) => snippet(s.name)],
      ["State", state],
      ["Attempt", (s) => String(s.attempt || "–"), "number"],
      ["Due, or lease ends", (s) => moment(s.leaseExpiresAt ?? s.deliverAt), "wraps"],
    ]),
    done.some((s) => !outcomes?.has(s.name)) &&
      div("card-foot", "Not owed: it was acked or dead-lettered there, or went out before that subscription existed."),
  );
}

// One message: where is order 17?
import { call, ignoring } from "../lib/api.js";
import { div, fill, h, span } from "../lib/dom.js";
import { enumWords } from "../lib/format.js";
import { live } from "../lib/live.js";
import { href } from "../lib/route.js";
import { badge, button, card, empty, moment, overdueBy, snippet, table } from "../parts/blocks.js";
import { cancel, deliverNow, reschedule } from "../parts/message-actions.js";
import { payloadCard } from "../parts/payload.js";
import { topicHead } from "../parts/topic-head.js";
/** @import { Child } from "../lib/dom.js" */

/** @type {Record<string, import("../parts/blocks.js").Tone>} */
const stateTones = { leased: "info", ready: "warn", retrying: "warn", done: "good" };

/** @type {import("../lib/route.js").Page} */
export function messagePage(params, left) {
  const topic = params.get("topic") ?? "";
  const id = params.get("id");
  const sought = params.get("find") ?? "";
  const payload = div("stack");

  const standing = live(left, async () => {
    const found = await (id === null ? find(topic, sought) : get({ topic, id }));
    fill(payload, [found && payloadCard(found.message, params.get("view"))]);
    return found ? [div("pair", factsCard(topic, found), statesCard(found))] : [await notHeld(topic, sought)];
  });
  return [topicHead(topic, "messages", sought), standing, payload];
}

/** @param {Morrow.Calls["QueueService/Get"][0]} request */
const get = (request) => call("QueueService/Get", request).catch(ignoring("not_found"));

/** Takes the text for a key first, since a key can look like an id. @param {string} topic @param {string} text */
async function find(topic, text) {
  const byKey = await get({ topic, key: text });
  return byKey ?? (/^\d+:\d+(:-?\d+)?$/.test(text) ? get({ topic, id: text }).catch(ignoring("invalid_argument")) : undefined);
}

/** Looks for the key among the dead letters. @param {string} topic @param {string} key */
async function notHeld(topic, key) {
  const { subscriptions } = await call("AdminService/GetTopic", { topic });
  const graves = new Set(subscriptions.filter((s) => Number(s.deadLetters) > 0).map((s) => s.config.deadLetterTopic));
  for (const grave of key ? graves : []) {
    const letter = await get({ topic: grave, key }).catch(ignoring("permission_denied"));
    if (!letter) continue;
    const link = h("a", { href: href("message", { topic: grave, id: letter.message.id }) }, `See it in ${grave}`);
    return div("card", empty("That key is among the dead letters", link));
  }
  return div(
    "card",
    empty("No such message is held", "It was acked, cancelled or dead-lettered, has expired, or was never scheduled here."),
  );
}

/** @param {[string, Child][]} pairs */
const facts = (pairs) => h("dl", {}, ...pairs.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/** @param {string} topic @param {Morrow.GetResponse} found */
function factsCard(topic, { message, waiting }) {
  const properties = Object.entries(message.properties);
  const { "morrow.origin.topic": origin, "morrow.origin.subscription": subscription } = message.properties;
  return card(
    "Message",
    div(
      "actions",
      origin !== undefined && h("a", { href: href("dead-letters", { topic: origin, subscription }) }, "Its dead letters"),
      waiting && button("Reschedule", message.id, () => reschedule(topic, message)),
      waiting && !overdueBy(message.deliverAt) && button("Deliver now", message.id, () => deliverNow(topic, message)),
      button("Cancel", message.id, () => cancel(topic, message), "danger"),
    ),
    facts([
      ["Key", message.key || span("faint", "none")],
      ["Id", span("mono", message.id)],
      ["Due", moment(message.deliverAt)],
      ["State", waiting ? badge("waiting") : span("", badge("gone out", "info"), span("faint", " and so cannot be rescheduled"))],
      ["Ordering key", message.orderingKey || span("faint", "none")],
    ]),
    properties.length > 0 && h("h3", {}, "Properties"),
    properties.length > 0 && facts(properties),
  );
}

/** @param {Morrow.GetResponse} found */
function statesCard({ subscriptions }) {
  return card(
    "In each subscription",
    undefined,
    subscriptions.length === 0
      ? empty("No one has subscribed", "The message waits until a worker polls for it.")
      : table(subscriptions, [
          ["Subscription", (s) => snippet(s.name)],
          ["State", (s) => badge(enumWords(s.state), stateTones[enumWords(s.state)])],
          ["Attempt", (s) => String(s.attempt || "–"), "number"],
          ["Due, or lease ends", (s) => moment(s.leaseExpiresAt ?? s.deliverAt), "wraps"],
        ]),
  );
}

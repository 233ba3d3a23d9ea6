// Tables of held messages, dead letters and history.
import { div, h, span } from "../lib/dom.js";
import { originOf } from "../lib/letters.js";
import { href } from "../lib/route.js";
import { badge, moment, nothing, overdueBy, snippet, table } from "./blocks.js";
import { preview } from "./payload.js";
import { ruleInWords } from "./series.js";
/** @import { Child } from "../lib/dom.js" */
/** @import { Tone } from "./blocks.js" */

/** @param {string} topic @param {string} id */
export const idLink = (topic, id) => h("a", { class: "mono", href: href("message", { topic, id }) }, id);

/** @param {string} topic @param {string[]} tags */
export const tagLinks = (topic, tags) =>
  div(
    "badges",
    tags.map((tag) => h("a", { class: "tag", href: href("messages", { topic, tag }) }, snippet(tag))),
  );

/** @param {Morrow.Message} message */
const payload = (message) => span("mono faint", snippet(preview(message.payload)));

/** @param {string} topic @param {Morrow.Message[]} messages */
export const heldTable = (topic, messages) =>
  table(messages, (m) => m.id, [
    ["Id", (m) => idLink(topic, m.id)],
    ["Key", (m) => snippet(m.key)],
    ["Due", (m) => moment(m.deliverAt)],
    ["State", standing],
    messages.some((m) => m.repeat) && ["Repeats", (m) => (m.repeat ? snippet(ruleInWords(m.repeat)) : nothing())],
    messages.some((m) => m.tags?.length) && ["Tags", (m) => tagLinks(topic, m.tags ?? [])],
    ["Payload", payload, "rest"],
  ]);

/** @param {Morrow.Message} message */
function standing(message) {
  if (message.leaseExpiresAt) return badge("leased", "info");
  if (message.attempt > 1) return badge(`attempt ${message.attempt}`, "warn");
  if (originOf(message)) return badge("dead letter", "bad");
  return overdueBy(message.deliverAt) ? badge("due", "warn") : badge("not yet due");
}

/** @param {{topic: string, message: Morrow.Message}[]} letters @param {[Child, (letter: Morrow.Message) => Child, string?] | false} last */
export const lettersTable = (letters, last) =>
  table(letters, (l) => `${l.topic} ${l.message.id}`, [
    ["Letter", (l) => idLink(l.topic, l.message.id)],
    ["Original id", (l) => span("mono", originOf(l.message)?.id)],
    ["Key", (l) => snippet(l.message.key)],
    ["Reason", (l) => snippet(originOf(l.message)?.reason ?? ""), "rest"],
    ["Attempts", (l) => originOf(l.message)?.attempts, "number"],
    ["Died", (l) => moment(l.message.deliverAt)],
    last && [last[0], (l) => last[1](l.message), last[2]],
  ]);

/** @type {Record<string, [string, Tone]>} */
const outcomes = {
  OUTCOME_ACKED: ["acked", "good"],
  OUTCOME_DEAD_LETTERED: ["dead-lettered", "bad"],
  OUTCOME_CANCELLED: ["cancelled", ""],
  OUTCOME_REPLACED: ["replaced", ""],
  OUTCOME_EXPIRED: ["expired", "warn"],
};

/** @param {string} outcome */
export const outcomeBadge = (outcome) => span("outcome", badge(...(outcomes[outcome] ?? ["finished", ""])));

/** @param {string} topic @param {Morrow.HistoryEntry[]} entries @param {((entry: Morrow.HistoryEntry) => Child) | false} action */
export const historyTable = (topic, entries, action) =>
  table(entries, (e) => `${e.message.id} ${e.subscription} ${e.finishedAt}`, [
    ["Id", (e) => idLink(topic, e.message.id)],
    ["Key", (e) => snippet(e.message.key)],
    ["Due", (e) => moment(e.message.deliverAt), "wraps"],
    ["Outcome", (e) => outcomeBadge(e.outcome)],
    [
      "Subscription",
      (e) =>
        div(
          "",
          snippet(e.subscription),
          e.attempt > 0 && span("faint", snippet(`attempt ${e.attempt}${e.consumer && `, by ${e.consumer}`}`)),
        ),
    ],
    ["Finished", (e) => moment(e.finishedAt), "wraps"],
    action && ["", action, "number"],
  ]);

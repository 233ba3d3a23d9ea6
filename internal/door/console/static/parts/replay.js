// Gives retained messages again to a subscription.
import { call } from "../lib/api.js";
import { div, h, paragraph, stateful } from "../lib/dom.js";
import { instant, plural } from "../lib/format.js";
import { useEffect, useState } from "../vendor/hooks.js";
import { button, field, optionsOf } from "./blocks.js";
import { ask } from "./dialog.js";
import { naming } from "./message-actions.js";
import { problem } from "./problem.js";
/** @import { Rights } from "../lib/api.js" */
/** @import { Child } from "../lib/dom.js" */
/** @typedef {{ids?: string[], from?: string, to?: string}} Which */

/** @param {Morrow.GetTopicResponse} described @param {Rights} may */
export const mayReplay = (described, may) => may("AdminService/Replay") && described.subscriptions.length > 0;

/**
 * The last column of a table of history. Only what went out and was never cancelled can come again.
 * @param {Morrow.GetTopicResponse} described @param {Morrow.HistoryEntry[]} entries @param {Rights} may
 */
export function replayColumn(described, entries, may) {
  const cancelled = new Set(entries.filter((e) => e.outcome === "OUTCOME_CANCELLED").map((e) => e.message.id));
  /** @param {Morrow.HistoryEntry} entry */
  const cell = ({ message: { id, key }, subscription }) =>
    subscription !== "" &&
    !cancelled.has(id) &&
    button("Replay", id, () => replay(described, key || id, { ids: [id] }, subscription));
  return mayReplay(described, may) && cell;
}

/** @param {Morrow.GetTopicResponse} described @param {Which} span @param {string | undefined} subscription */
export function replaySpan(described, { from, to }, subscription) {
  const bounds = [from && `from ${instant(Date.parse(from))}`, to && `before ${instant(Date.parse(to))}`];
  replay(described, `All that was due ${bounds.filter(Boolean).join(", ")}`, { from, to }, subscription);
}

/** @param {Morrow.GetTopicResponse} described @param {string} subject @param {Which} which @param {string | undefined} suggested */
function replay({ topic, subscriptions }, subject, which, suggested) {
  const names = subscriptions.map((s) => s.name);
  const first = names.find((name) => name === suggested) ?? names[0] ?? "";
  ask({
    title: "Replay to a subscription?",
    body: [
      naming(subject),
      stateful(Target, { topic, names, first, which }),
      paragraph("A dead letter stays, and a Redrive would send it once more."),
    ],
    verb: "Replay",
    async act(requestId, { subscription = first }) {
      const { messages } = await call("AdminService/Replay", { topic, subscription, ...which, requestId });
      return `${plural(messages, "message")} went to ${subscription} again.`;
    },
  });
}

/** Takes the subscription, and counts what it would get. @param {{topic: string, names: string[], first: string, which: Which}} properties */
function Target({ topic, names, first, which }) {
  const [subscription, choose] = useState(first);
  const [counts, setCounts] = useState(/** @type {Map<string, Child>} */ (new Map()));
  useEffect(() => {
    void call("AdminService/Replay", { topic, subscription, ...which, dryRun: true })
      .then(
        ({ messages }) =>
          paragraph(
            `It would get ${plural(messages, "message")}, as attempt 1. What it still has, and what was cancelled, is left out.`,
          ),
        problem,
      )
      .then((said) => setCounts((known) => new Map(known).set(subscription, said)));
  }, [subscription]);
  const options = optionsOf(
    names.map((name) => [name, name]),
    first,
  );
  return div(
    "stack",
    field("Subscription", h("select", { name: "subscription", onChange: (event) => choose(event.currentTarget.value) }, options)),
    counts.get(subscription) ?? paragraph("Counting…"),
  );
}

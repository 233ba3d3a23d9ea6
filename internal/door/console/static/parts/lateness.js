// Judges whether a topic is late, for the list and the topic's page alike.
import { h, link } from "../lib/dom.js";
import { duration, instant, listed, minute, plural } from "../lib/format.js";
import { href } from "../lib/route.js";
import { badge, banner, nothing, overdueBy, relative } from "./blocks.js";
import { topicName } from "./topic-head.js";

/** A message counts as late once it is overdue by this much. */
const lateAfter = minute;

/** @typedef {ReturnType<typeof judge>} Judged */

/** @param {Morrow.TopicSummary} summary */
export function judge(summary) {
  // Dead letters are due from the moment that they arrive, and wait for a person. They
  // are late only if someone has subscribed to them.
  const onlyLetters = summary.isDeadLetterTopic && summary.subscriptions === 0;
  const behind = onlyLetters ? 0 : overdueBy(summary.oldestDueAt);
  const silent = summary.silentGroups ?? [];
  return {
    ...summary,
    onlyLetters,
    overdue: onlyLetters ? 0 : Number(summary.overdue),
    behind,
    late: behind >= lateAfter,
    silent,
    // The oldest due time is missing while a damaged ledger hides it.
    unknown: silent.length > 0 || (!onlyLetters && Number(summary.held) > 0 && !summary.oldestDueAt),
  };
}

/** How overdue the earliest due time is, or how soon it comes. @param {string | undefined} due */
export function lateness(due) {
  if (!due) return nothing();
  const by = overdueBy(due);
  const tone = by >= lateAfter ? "badge bad" : "badge";
  return h(
    "span",
    { class: by ? tone : "faint", title: instant(Date.parse(due)) },
    by ? `${duration(by)} overdue` : `next due ${relative(due)}`,
  );
}

/** @param {Judged} topic */
export function standing(topic) {
  if (topic.unknown && !topic.late) return badge("unknown", "warn");
  return topic.onlyLetters ? badge("dead letters") : lateness(topic.oldestDueAt);
}

/** @param {Judged[]} topics */
export function latenessBanner(topics) {
  const late = topics.filter((topic) => topic.late).sort((a, b) => b.behind - a.behind);
  const unknown = topics.filter((topic) => topic.unknown);
  const silent = [...new Set(unknown.flatMap((topic) => topic.silent))].sort((a, b) => a - b);
  const cause = silent.length > 0 ? `No answer came from group ${listed(silent.map(String))}` : "A ledger is damaged";
  const gap = unknown.length > 0 && `${cause}, so the figures of ${plural(unknown.length, "topic")} are incomplete.`;
  const [worst] = late;
  if (worst) {
    const title = `${plural(late.length, "topic")} ${late.length === 1 ? "is" : "are"} late`;
    return banner(
      "bad",
      title,
      link(href("topic", { topic: worst.topic }), topicName(worst.topic)),
      ` is ${duration(worst.behind)} behind. `,
      gap,
    );
  }
  if (gap) return banner("warn", "Something may be late", gap);
  return banner("good", "Nothing is late", `No message that this page covers is overdue by ${duration(lateAfter)} or more.`);
}

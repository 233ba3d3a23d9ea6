// A topic: what is coming due, who takes it and where it is kept.
import { call } from "../lib/api.js";
import { div, fill } from "../lib/dom.js";
import { count, duration, sum } from "../lib/format.js";
import { live } from "../lib/live.js";
import { lateAfter, overdueBy, stat } from "../parts/blocks.js";
import { bucketsCard } from "../parts/buckets.js";
import { forecaster } from "../parts/forecast.js";
import { subscriptionsCard } from "../parts/subscriptions.js";
import { topicHead } from "../parts/topic-head.js";

/** @type {import("../lib/route.js").Page} */
export function topicPage(params, left) {
  const topic = params.get("topic") ?? "";
  const forecast = forecaster(topic, params.get("range"), left);
  const details = div("stack");
  forecast.element.hidden = true;

  const figures = live(left, async () => {
    const [described, overdue] = await Promise.all([call("AdminService/GetTopic", { topic }), forecast.update()]);
    forecast.element.hidden = false;
    fill(details, [subscriptionsCard(described), bucketsCard(described)]);
    return [stats(described, overdue)];
  });
  return [topicHead(topic, "topic"), figures, forecast.element, details];
}

/** @param {Morrow.GetTopicResponse} described @param {number | undefined} overdue */
function stats({ waiting, held, expired, subscriptions }, overdue) {
  const lateBy = subscriptions.reduce((most, s) => Math.max(most, overdueBy(s.oldestDueAt)), 0);
  // Subscriptions can share a dead-letter topic.
  const graves = new Map(subscriptions.map((s) => [s.config.deadLetterTopic, s.deadLetters]));
  const dead = sum([...graves.values()], Number);
  const age = lateBy ? `the oldest by ${duration(lateBy)}` : overdue ? "with no subscription" : "nothing is late";
  return div(
    "stats",
    stat("Waiting", count(waiting), `of ${count(held)} held${Number(expired) ? `; ${count(expired)} expired` : ""}`),
    stat("Overdue", overdue === undefined ? "–" : count(overdue), age, lateBy >= lateAfter ? "bad" : ""),
    stat("Leased", count(sum(subscriptions, (s) => s.leased)), "with workers now"),
    stat("Dead letters", count(dead), "out of attempts", dead ? "warn" : ""),
  );
}

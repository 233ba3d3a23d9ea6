// A topic: what is coming due, who takes it and where it is kept.
import { call, ignoring } from "../lib/api.js";
import { div } from "../lib/dom.js";
import { count, duration, millisOf, size } from "../lib/format.js";
import { deadLetters, deadLettersText } from "../lib/letters.js";
import { summaryOf } from "../lib/queries.js";
import { stat } from "../parts/blocks.js";
import { bucketsCard } from "../parts/buckets.js";
import { forecastCard } from "../parts/forecast.js";
import { partitionsCard } from "../parts/groups.js";
import { judge, latenessBanner } from "../parts/lateness.js";
import { pushCard } from "../parts/push.js";
import { subscriptionsCard } from "../parts/subscriptions.js";

/** @type {import("../lib/route.js").Page} */
export async function topicPage(params, may) {
  const described = await call("AdminService/GetTopic", { topic: params.topic ?? "" });
  const [judged, forecast, cluster] = await Promise.all([
    summaryOf(described.topic).then(judge),
    forecastCard(described, params),
    may("AdminService/GetCluster") ? call("AdminService/GetCluster", {}).catch(ignoring("unavailable")) : undefined,
  ]);
  return [
    (judged.late || judged.unknown) && latenessBanner([judged]),
    stats(described, judged),
    !judged.onlyLetters && forecast,
    subscriptionsCard(described, may),
    div(
      "stack",
      described.subscriptions.map((s) => pushCard(described.topic, s, may)),
    ),
    partitionsCard(described, cluster),
    bucketsCard(described, may("AdminService/MoveBucket") ? cluster : undefined),
  ];
}

/** @param {Morrow.GetTopicResponse} described @param {import("../parts/lateness.js").Judged} judged */
function stats({ expired, retained = "0", coldBytes = "0", config }, judged) {
  const { waiting, held, overdue, behind, leased } = judged;
  const history =
    config.retention !== undefined && stat("In history", count(retained), `kept for ${duration(millisOf(config.retention))}`);
  if (judged.onlyLetters)
    return div("stats", stat("Dead letters", count(waiting), "wait here for a redrive", Number(waiting) ? "warn" : ""), history);
  const age = behind ? `the oldest by ${duration(behind)}` : judged.unknown ? "as far as is known" : "nothing is late";
  return div(
    "stats",
    stat("Waiting", count(waiting), `of ${count(held)} held${Number(expired) ? `; ${count(expired)} expired` : ""}`),
    stat("Overdue", count(overdue), age, judged.late ? "bad" : ""),
    stat("Leased", count(leased), "with workers now"),
    stat("Dead letters", deadLettersText([judged]), "wait for a redrive", deadLetters(judged) ? "warn" : ""),
    history,
    Number(coldBytes) > 0 && stat("Cold", size(coldBytes), "in the object store"),
  );
}

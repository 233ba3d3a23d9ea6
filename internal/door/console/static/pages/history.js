// What became of a topic's finished messages.
import { call } from "../lib/api.js";
import { div, span } from "../lib/dom.js";
import { duration, millisOf } from "../lib/format.js";
import { pageSize } from "../lib/queries.js";
import { button, card, empty } from "../parts/blocks.js";
import { filters, pager } from "../parts/filters.js";
import { historyTable } from "../parts/message-list.js";
import { mayReplay, replayColumn, replaySpan } from "../parts/replay.js";

/** @type {import("../lib/route.js").Page} */
export async function historyPage(params, may) {
  const { subscription, key, tag, from, to, page: pageToken } = params;
  const described = await call("AdminService/GetTopic", { topic: params.topic ?? "" });
  const { topic, config, subscriptions } = described;
  if (!config.retention) {
    return [
      div(
        "card",
        empty(
          "This topic keeps no history",
          "To keep finished messages: ",
          span("mono", `morrow topic put ${topic} --retention 7d`),
        ),
      ),
    ];
  }
  const { entries, nextPageToken } = await call("QueueService/History", {
    topic,
    subscription,
    key,
    tag,
    from,
    to,
    pageSize,
    pageToken,
  });
  // Replay takes a span whole, whatever the keys and tags.
  const isSpan = Boolean(from ?? to) && !key && !tag;
  return [
    card(
      "Finished, in due order",
      isSpan &&
        entries.length > 0 &&
        mayReplay(described, may) &&
        button("Replay this span", "", () => replaySpan(described, { from, to }, subscription)),
      filters("history", params, subscriptions),
      entries.length === 0
        ? empty("Nothing has finished that matches")
        : historyTable(topic, entries, replayColumn(described, entries, may)),
      pager(`Each is kept for ${duration(millisOf(config.retention))} after it finished.`, pageToken, nextPageToken),
    ),
  ];
}

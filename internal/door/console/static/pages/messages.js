// A topic's held messages in due order.
import { call } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { peek } from "../lib/queries.js";
import { button, card, empty, field, select } from "../parts/blocks.js";
import { filters, pager } from "../parts/filters.js";
import { cancelByTag } from "../parts/message-actions.js";
import { heldTable } from "../parts/message-list.js";

/** @type {import("../lib/route.js").Page} */
export async function messagesPage(params, may) {
  const { subscription, key, tag, from, to, only, page: pageToken } = params;
  const { topic, subscriptions } = await call("AdminService/GetTopic", { topic: params.topic ?? "" });
  // A field that is not needed is left out, since a leader of the first release would refuse it.
  const distinct = (subscriptions.length > 1 && !subscription) || undefined;
  const onlySeries = only === "series" || undefined;
  const { messages, nextPageToken } = await peek({ topic, subscription, key, tag, from, to, pageToken, distinct, onlySeries });

  const filtered = [subscription, key, tag, from, to, only, pageToken].some(Boolean);
  const none = nextPageToken
    ? empty("None so far", "The search goes on in the next page.")
    : empty(filtered ? "No held message matches" : "No messages are held", "What is acked or cancelled is no longer held.");
  const kinds = Object.entries({ "": "All messages", series: "Series" });
  return [
    card(
      "In due order",
      tag !== undefined &&
        messages.length > 0 &&
        may("QueueService/CancelByTag") &&
        button("Cancel all with this tag", "", () => cancelByTag(topic, tag), "danger"),
      filters("messages", params, subscriptions, field("Kind", select("only", kinds, only))),
      messages.length === 0 ? none : heldTable(topic, messages),
      pager(
        `${plural(messages.length, "message")}${pageToken || nextPageToken ? " on this page" : " in all"}`,
        pageToken,
        nextPageToken,
      ),
    ),
  ];
}

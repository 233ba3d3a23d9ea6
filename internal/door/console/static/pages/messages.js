// A topic's messages in due order.
import { call } from "../lib/api.js";
import { div, form, h, span } from "../lib/dom.js";
import { fromWallClock, plural, zone } from "../lib/format.js";
import { live } from "../lib/live.js";
import { href } from "../lib/route.js";
import { badge, card, empty, field, moment, overdueBy, snippet, table } from "../parts/blocks.js";
import { pageSize, pager } from "../parts/pager.js";
import { preview } from "../parts/payload.js";
import { timeInput } from "../parts/time-field.js";
import { topicHead } from "../parts/topic-head.js";

/** @type {import("../lib/route.js").Page} */
export function messagesPage(params, left) {
  const topic = params.get("topic") ?? "";
  const subscription = params.get("subscription") ?? "";
  const from = params.get("from") ?? undefined;
  const pageToken = params.get("page") ?? "";

  const start = timeInput(Date.parse(from ?? ""));
  const select = h(
    "select",
    {},
    new Option("All", ""),
    subscription !== "" && new Option(subscription, subscription, true, true),
  );
  const apply = () =>
    location.assign(href("messages", { topic, subscription: select.value, from: start.value && fromWallClock(start.value) }));
  const filters = form(
    "actions",
    apply,
    field("Subscription", select),
    field(`Due from (${zone()})`, start),
    h("button", {}, "Show"),
  );

  const list = live(left, async () => {
    const [{ subscriptions }, { messages, nextPageToken }] = await Promise.all([
      call("AdminService/GetTopic", { topic }),
      call("QueueService/Peek", { topic, subscription, from, pageSize, pageToken }),
    ]);
    const listed = new Set([...select.options].map((option) => option.value));
    select.append(...subscriptions.filter((s) => !listed.has(s.name)).map((s) => new Option(s.name, s.name)));

    const nothing = from ? "Nothing is due from that time on" : "No messages are held";
    return [
      div(
        "",
        messages.length === 0
          ? empty(nothing, "Those that are acked or cancelled are not kept.")
          : table(messages, [
              ["Id", (m) => h("a", { className: "mono", href: href("message", { topic, id: m.id }) }, m.id)],
              ["Key", (m) => snippet(m.key)],
              ["Due", (m) => moment(m.deliverAt)],
              ["State", standing],
              ["Payload", (m) => span("mono faint", snippet(preview(m.payload))), "rest"],
            ]),
        pager(`${plural(messages.length, "message")} on this page`, pageToken, nextPageToken),
      ),
    ];
  });
  return [topicHead(topic, "messages"), card("In due order", filters, list)];
}

/** @param {Morrow.Message} message */
function standing({ leaseExpiresAt, attempt, deliverAt }) {
  if (leaseExpiresAt) return badge("leased", "info");
  if (attempt > 1) return badge(`attempt ${attempt}`, "warn");
  return overdueBy(deliverAt) ? badge("due", "warn") : badge("waiting");
}

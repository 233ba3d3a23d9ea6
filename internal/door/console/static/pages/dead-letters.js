// A subscription's dead letters, with their reasons.
import { call, ignoring, rightsOn } from "../lib/api.js";
import { div, link, span } from "../lib/dom.js";
import { deadLetters, deadLettersText, heldAgain, mayRedrive, originOf } from "../lib/letters.js";
import { peek } from "../lib/queries.js";
import { currentRoute, href, remember } from "../lib/route.js";
import { button, card, choices, empty } from "../parts/blocks.js";
import { pager } from "../parts/filters.js";
import { redrive } from "../parts/letter-actions.js";
import { lettersTable } from "../parts/message-list.js";

/** @type {import("../lib/route.js").Page} */
export async function deadLettersPage(params) {
  const { topic, subscriptions, isDeadLetterTopic } = await call("AdminService/GetTopic", { topic: params.topic ?? "" });
  const current = params.subscription
    ? subscriptions.find((s) => s.name === params.subscription)
    : (subscriptions.find(deadLetters) ?? subscriptions[0]);
  // A refresh must not turn to another subscription.
  if (current && !params.subscription && currentRoute().name === "dead-letters" && currentRoute().params.topic === params.topic)
    remember({ subscription: current.name });
  const picker =
    subscriptions.length > 0 &&
    choices(
      "segments",
      subscriptions.map((s) => [
        `${s.name} (${deadLettersText([s])})`,
        href("dead-letters", { topic, subscription: s.name }),
        s === current,
      ]),
    );
  if (current) return [picker, await lettersCard(topic, current, params.page)];
  if (params.subscription)
    return [
      picker,
      div("card", empty("There is no such subscription", "Letters that it left are still in its dead-letter topic.")),
    ];
  if (isDeadLetterTopic)
    return [
      div(
        "card",
        empty("This topic keeps other topics' dead letters", link(href("messages", { topic }), "They are its messages")),
      ),
    ];
  return [div("card", empty("No dead letters", "They belong to a subscription, and this topic has none."))];
}

/** @param {string} topic @param {Morrow.Subscription} subscription @param {string | undefined} pageToken */
async function lettersCard(topic, subscription, pageToken) {
  const {
    name,
    config: { deadLetterTopic },
  } = subscription;
  const title = `Dead letters of ${name}`;
  const [may, movable] = await Promise.all([rightsOn(deadLetterTopic), mayRedrive(topic, subscription)]);
  const all = button("Redrive all", `of ${name}`, () => redrive(topic, name));
  if (!may("QueueService/Peek")) {
    return card(
      title,
      movable && deadLetters(subscription) > 0 && all,
      empty("Your token cannot read them", `That takes the right to read ${deadLetterTopic}.`),
    );
  }
  // The dead-letter topic is made with its first letter.
  const request = { topic: deadLetterTopic, origin: { topic, subscription: name }, onlyWaiting: true, pageToken };
  const { messages = [], nextPageToken = "" } = (await peek(request).catch(ignoring("not_found"))) ?? {};
  if (messages.length === 0 && !pageToken && !nextPageToken) {
    return card(
      title,
      undefined,
      empty("No dead letters are waiting", `A message goes to ${deadLetterTopic} once its last attempt has failed.`),
    );
  }
  const firstId = (/** @type {Morrow.Message} */ letter) => originOf(letter)?.id ?? "";
  const blocked = await heldAgain(topic, name, movable ? messages.map(firstId) : []);
  /** @param {Morrow.Message} letter */
  const action = (letter) =>
    blocked.has(firstId(letter))
      ? span("faint", "its id is held again; Redrive waits until that is finished")
      : button("Redrive", letter.id, () => redrive(topic, name, letter));
  return card(
    title,
    movable && (blocked.size < messages.length || Boolean(pageToken ?? nextPageToken)) && all,
    lettersTable(
      messages.map((message) => ({ topic: deadLetterTopic, message })),
      movable && ["", action, "number"],
    ),
    pager(
      span("", "They wait in ", link(href("messages", { topic: deadLetterTopic }), deadLetterTopic), "."),
      pageToken,
      nextPageToken,
    ),
  );
}

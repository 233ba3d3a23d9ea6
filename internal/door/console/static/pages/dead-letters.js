// A subscription's dead letters, with their reasons.
import { call, ignoring } from "../lib/api.js";
import { div, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { live } from "../lib/live.js";
import { href } from "../lib/route.js";
import { button, card, choices, empty, moment, snippet, table } from "../parts/blocks.js";
import { redrive } from "../parts/message-actions.js";
import { pageSize, pager } from "../parts/pager.js";
import { topicHead } from "../parts/topic-head.js";

/** @type {import("../lib/route.js").Page} */
export function deadLettersPage(params, left) {
  const given = params.get("topic") ?? "";
  const pageToken = params.get("page") ?? "";
  let chosen = params.get("subscription");

  const list = live(left, async () => {
    const { topic, subscriptions } = await call("AdminService/GetTopic", { topic: given });
    const current =
      subscriptions.find((s) => s.name === chosen) ?? subscriptions.find((s) => Number(s.deadLetters) > 0) ?? subscriptions[0];
    if (!current) return [div("card", empty("No dead letters", "They belong to a subscription, and this topic has none."))];
    chosen = current.name;

    const picker = choices(
      "segments",
      subscriptions.map((s) => [
        `${s.name} (${count(s.deadLetters)})`,
        href("dead-letters", { topic, subscription: s.name }),
        s === current,
      ]),
    );
    return [picker, await lettersCard(topic, current, pageToken)];
  });
  return [topicHead(given, "dead-letters"), list];
}

/** @param {string} topic @param {Morrow.Subscription} subscription @param {string} pageToken */
async function lettersCard(topic, { name, config }, pageToken) {
  const grave = config.deadLetterTopic;
  const title = `Dead letters of ${name}`;
  // The dead-letter topic is made with its first letter.
  const page = await call("QueueService/Peek", { topic: grave, pageSize, pageToken }).catch(ignoring("not_found"));
  if (!page || (page.messages.length === 0 && !pageToken)) {
    return card(title, undefined, empty("No dead letters", "A message comes here once its last attempt has failed."));
  }
  const letters = page.messages.filter(
    ({ properties }) => properties["morrow.origin.topic"] === topic && properties["morrow.origin.subscription"] === name,
  );
  const others = page.messages.length - letters.length;
  return card(
    title,
    button("Redrive all", `of ${name}`, () => redrive(topic, name)),
    table(letters, [
      ["Id", (m) => h("a", { className: "mono", href: href("message", { topic: grave, id: m.id }) }, m.id)],
      ["Key", (m) => snippet(m.key)],
      ["Reason", (m) => snippet(m.properties["morrow.reason"] ?? ""), "rest"],
      ["Attempts", (m) => m.properties["morrow.attempts"], "number"],
      ["Died", (m) => moment(m.deliverAt)],
      ["", (m) => button("Redrive", m.id, () => redrive(topic, name, m)), "number"],
    ]),
    pager(
      `Kept in ${grave}${others ? `, where ${count(others)} more on this page came from elsewhere` : ""}`,
      pageToken,
      page.nextPageToken,
    ),
  );
}

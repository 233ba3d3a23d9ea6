// Where is order 17? All that has a key or an id, and a message in full if only one is held.
import { call } from "../lib/api.js";
import { div, link } from "../lib/dom.js";
import { listed, plural } from "../lib/format.js";
import { originOf } from "../lib/letters.js";
import { href } from "../lib/route.js";
import { findHeld, findHistory, findLetters, get, isTag, namesIn } from "../lib/search.js";
import { banner, card, empty, snippet } from "../parts/blocks.js";
import { messageCards } from "../parts/message-cards.js";
import { heldTable, historyTable, lettersTable } from "../parts/message-list.js";
import { payloadCard } from "../parts/payload.js";
import { replayColumn } from "../parts/replay.js";

/** @type {import("../lib/route.js").Page} */
export async function messagePage({ topic: given = "", id, find = "", view }, may) {
  const described = await call("AdminService/GetTopic", { topic: given });
  const { topic } = described;
  const names = id ? [{ id }] : namesIn(find);
  const tag = find.trim();
  const [held, dead, history, tagged] = await Promise.all([
    id ? undefined : findHeld(described, names),
    findLetters(described, names),
    findHistory(described, names),
    isTag(topic, tag),
  ]);
  const { messages = [], crowded } = held ?? {};
  const only = id ?? (messages.length === 1 ? messages[0]?.id : undefined);
  const found = only === undefined ? undefined : await get({ topic, id: only });
  const shown = found?.message ?? (id ? history.entries[0]?.message : undefined);
  const unsearched = [...(held?.unsearched ?? []), ...dead.unsearched];
  /** @param {string} page @param {string | undefined} key */
  const more = (page, key) => key !== undefined && link(href(page, { topic, key }), "See all with this key");

  return [
    tagged && banner("info", "That is a tag", link(href("messages", { topic, tag }), "See the messages that have it")),
    found && (await messageCards(described, found, may)),
    messages.length > 1 &&
      card(
        `${crowded ? "Over " : ""}${plural(messages.length, "held message")}`,
        more("messages", crowded),
        heldTable(topic, messages),
      ),
    !found &&
      messages.length <= 1 &&
      !tagged &&
      notHeld(
        dead.letters.length > 0,
        history.entries.map((entry) => entry.outcome),
      ),
    dead.letters.length > 0 &&
      card(
        "Its dead letters",
        undefined,
        lettersTable(dead.letters, ["Subscription", (letter) => snippet(originOf(letter)?.subscription ?? "")]),
      ),
    unsearched.length > 0 &&
      banner(
        "warn",
        "There may be more dead letters",
        `Not all of ${listed(unsearched)} was searched. It is too large, or your token cannot read it.`,
      ),
    history.entries.length > 0 &&
      card(
        "Its history",
        more("history", history.crowded),
        historyTable(topic, history.entries, replayColumn(described, history.entries, may)),
      ),
    shown && payloadCard(shown, view),
  ];
}

/** @param {boolean} dead @param {string[]} outcomes */
function notHeld(dead, outcomes) {
  const retained = outcomes.length > 0;
  if (dead && outcomes.includes("OUTCOME_ACKED"))
    return banner(
      "warn",
      "It has a dead letter, and was also acked",
      "Read its history before a Redrive, which would send it again.",
    );
  if (dead) return banner("warn", "It was dead-lettered", "No such message is held in this topic any longer.");
  if (retained) return banner("", "No such message is held", "Its history says what became of it.");
  return div(
    "card",
    empty("No such message is held", "It was acked, cancelled or dead-lettered, has expired, or was never scheduled here."),
  );
}

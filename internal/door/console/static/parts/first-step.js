// What a node without topics shows.
import { session } from "../lib/api.js";
import { div, h, paragraph } from "../lib/dom.js";
import { card, empty } from "./blocks.js";
/** @import { Rights } from "../lib/api.js" */

/** @param {Rights} may On the topic `greetings`. */
export function firstStep(may) {
  if (!may("QueueService/Schedule")) {
    return div(
      "card",
      empty("No topics to show", "A topic appears with its first message. Your token sees only those that it has a right on."),
    );
  }
  const command = [
    `curl ${new URL("morrow.v1.QueueService/Schedule", location.href).href}`,
    ...(session.token ? ['-H "authorization: Bearer $MORROW_TOKEN"'] : []),
    "-H 'content-type: application/json'",
    `-d '${JSON.stringify({ topic: "greetings", messages: [{ key: "hello", payload: "aGk=", delay: "600s" }] })}'`,
  ];
  return card(
    "Schedule a first message",
    undefined,
    div("summary", paragraph("A topic appears here with its first message. This one is due in ten minutes:")),
    h("pre", {}, command.join(" \\\n  ")),
  );
}

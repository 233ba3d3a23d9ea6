// What an operator can do to dead letters.
import { call } from "../lib/api.js";
import { paragraph } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { ask } from "./dialog.js";
import { naming } from "./message-actions.js";

/** @param {string} topic @param {string} subscription @param {Morrow.Message} [letter] All of them, if none is given. */
export function redrive(topic, subscription, letter) {
  ask({
    title: letter ? "Redrive this dead letter?" : `Redrive all dead letters of ${subscription}?`,
    body: [
      letter && naming(letter.key || letter.id),
      paragraph(`The workers of ${subscription} get ${letter ? "it" : "them"} at once, as attempt 1.`),
    ],
    verb: "Redrive",
    async act(requestId) {
      const { messages } = await call("AdminService/Redrive", { topic, subscription, ids: letter ? [letter.id] : [], requestId });
      if (Number(messages) > 0) return `${plural(messages, "message")} went back to ${subscription}.`;
      return "Nothing went back: it was redriven, deleted or received meanwhile, or the subscription has its id again.";
    },
  });
}

/** @param {string} topic The one that it lies in. @param {Morrow.Message} letter */
export function deleteLetter(topic, letter) {
  ask({
    title: "Delete this dead letter?",
    body: [naming(letter.key || letter.id), paragraph("It can then no longer be redriven. This cannot be undone.")],
    verb: "Delete the letter",
    destructive: true,
    async act(requestId) {
      const { outcomes } = await call("QueueService/Cancel", { topic, ids: [letter.id], requestId });
      return outcomes[0] === "CANCEL_OUTCOME_NOT_FOUND"
        ? "Not deleted: it was gone already, and may have been redriven."
        : "The dead letter is deleted.";
    },
  });
}

// What an operator can do to messages.
import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { instant, plural } from "../lib/format.js";
import { snippet } from "./blocks.js";
import { ask } from "./dialog.js";
import { instantField } from "./time-field.js";

/** @param {Morrow.Message} message */
const naming = (message) => h("p", { className: "subject" }, snippet(message.key || message.id));

/** @param {string} topic @param {Morrow.Message} message */
export function cancel(topic, message) {
  ask({
    title: "Cancel this message?",
    body: [naming(message), h("p", {}, "It is removed from every subscription. This cannot be undone.")],
    verb: "Cancel the message",
    destructive: true,
    async act(requestId) {
      const { outcomes } = await call("QueueService/Cancel", { topic, ids: [message.id], requestId });
      if (outcomes[0] === "CANCEL_OUTCOME_CANCELLED") return "Cancelled. No one has received it.";
      if (outcomes[0] === "CANCEL_OUTCOME_NOT_FOUND") return "Not cancelled: it was gone already, and may have been acked.";
      return "Cancelled, but a worker had received it already.";
    },
  });
}

/** @param {string} topic @param {Morrow.Message} message */
export function reschedule(topic, message) {
  const due = instantField("New due time", Date.parse(message.deliverAt));
  ask({
    title: "Reschedule this message",
    body: [naming(message), due.element],
    verb: "Reschedule",
    act(requestId) {
      const deliverAt = due.value();
      // An id is refused with other content, and the user may correct the time.
      return moveTo({ topic, id: message.id, deliverAt, requestId: `${requestId}-${deliverAt}` });
    },
  });
}

/** @param {string} topic @param {Morrow.Message} message */
export function deliverNow(topic, message) {
  ask({
    title: "Deliver this message now?",
    body: [
      naming(message),
      h("p", {}, `It is due at ${instant(Date.parse(message.deliverAt))}. A delivery cannot be taken back.`),
    ],
    verb: "Deliver now",
    act: (requestId) => moveTo({ topic, id: message.id, requestId }),
  });
}

/** @param {Morrow.Calls["QueueService/Reschedule"][0]} request */
async function moveTo(request) {
  const { outcome, deliverAt } = await call("QueueService/Reschedule", request);
  if (!deliverAt) return "Not moved: it is gone, and may have been acked.";
  if (outcome !== "RESCHEDULE_OUTCOME_RESCHEDULED") return "Not moved: a worker has received it already.";
  return `It is now due at ${instant(Date.parse(deliverAt))}.`;
}

/** @param {string} topic @param {string} subscription @param {Morrow.Message} [letter] All of them, if none is given. */
export function redrive(topic, subscription, letter) {
  ask({
    title: letter ? "Redrive this dead letter?" : `Redrive all dead letters of ${subscription}?`,
    body: [
      letter && naming(letter),
      h("p", {}, `The workers of ${subscription} get ${letter ? "it" : "them"} at once, as attempt 1.`),
    ],
    verb: "Redrive",
    async act(requestId) {
      const { messages } = await call("AdminService/Redrive", { topic, subscription, ids: letter ? [letter.id] : [], requestId });
      return `${plural(messages, "message")} went back to ${subscription}.`;
    },
  });
}

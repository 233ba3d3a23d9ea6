// What an operator can do to messages.
import { call, now } from "../lib/api.js";
import { h, paragraph, stateful } from "../lib/dom.js";
import { count, duration, instant, millisOf, plural } from "../lib/format.js";
import { banner, snippet } from "./blocks.js";
import { ask } from "./dialog.js";
import { TimeField } from "./time-field.js";

/** @param {string} name */
export const naming = (name) => h("p", { class: "subject" }, snippet(name));

/** @param {Morrow.Message} message */
const subject = (message) => naming(message.key ? `${message.key} (${message.id})` : message.id);

/** @param {string} topic @param {Morrow.Message} message */
export function cancel(topic, message) {
  const series = message.resume !== undefined;
  ask({
    title: series ? "Cancel this message, and end its series?" : "Cancel this message?",
    body: [subject(message), paragraph("It is removed from every subscription. This cannot be undone.")],
    verb: "Cancel the message",
    destructive: true,
    async act(requestId) {
      const { outcomes } = await call("QueueService/Cancel", { topic, ids: [message.id], requestId });
      if (outcomes[0] === "CANCEL_OUTCOME_CANCELLED")
        return `Cancelled. No one has received it${series ? ", and the series has ended" : ""}.`;
      const rest = series ? " The series may go on: find its key." : "";
      if (outcomes[0] === "CANCEL_OUTCOME_NOT_FOUND")
        return `Not cancelled: it was gone already, and may have been acked.${rest}`;
      return `Cancelled, but a worker had received it already.${rest}`;
    },
  });
}

/** @param {string} topic @param {string} tag */
export function cancelByTag(topic, tag) {
  ask({
    title: "Cancel every message with this tag?",
    body: [
      naming(tag),
      paragraph(
        "That is all of them, in every subscription and whenever they are due. Their series end, and dead letters stay. This cannot be undone.",
      ),
    ],
    verb: "Cancel them all",
    destructive: true,
    async act(requestId) {
      const { cancelled, cancelledAfterDelivery } = await call("QueueService/CancelByTag", { topic, tag, requestId });
      const received = Number(cancelledAfterDelivery);
      return `Cancelled ${plural(Number(cancelled) + received, "message")}.${received ? ` ${count(received)} had gone out already.` : ""}`;
    },
  });
}

/** @param {number} due @param {string | undefined} ttl */
function pastWarning(due, ttl) {
  if (due >= now()) return undefined;
  if (!ttl) return banner("warn", "That time has passed", "The message will be due at once.");
  const left = due + millisOf(ttl) - now();
  const rule = `The topic's ttl drops what is still waiting ${duration(millisOf(ttl))} after its due time`;
  return left <= 0
    ? banner("bad", "The message will be dropped", `${rule}, and that is over already.`)
    : banner("warn", "That time has passed", `The message will be due at once. ${rule}, which leaves ${duration(left)}.`);
}

/** @param {Morrow.GetTopicResponse} described @param {Morrow.Message} message */
export function reschedule({ topic, config }, message) {
  const remark = (/** @type {number} */ due) => pastWarning(due, config.ttl);
  ask({
    title: "Reschedule this message",
    body: [
      subject(message),
      message.resume && paragraph("Only this occurrence moves. The series keeps its rule."),
      stateful(TimeField, { name: "deliverAt", label: "New due time", initial: message.deliverAt, required: true, remark }),
    ],
    verb: "Reschedule",
    async act(requestId, { deliverAt }) {
      if (!deliverAt) throw new Error("The form gave no time.");
      return moveTo({ topic, id: message.id, deliverAt, requestId });
    },
  });
}

/** @param {string} topic @param {Morrow.Message} message */
export function deliverNow(topic, message) {
  ask({
    title: "Deliver this message now?",
    body: [
      subject(message),
      paragraph(`It is due at ${instant(Date.parse(message.deliverAt))}. A delivery cannot be taken back.`),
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
  return `It was moved to ${instant(Date.parse(deliverAt))}.`;
}

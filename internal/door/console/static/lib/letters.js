// What a dead letter says of itself, and whether it can go back.
import { call, ignoring, rightsOn } from "./api.js";
import { count } from "./format.js";
import { peek } from "./queries.js";

/** @typedef {NonNullable<ReturnType<typeof originOf>>} Origin */

/** Undefined for a message that is no dead letter. @param {Morrow.Message} message */
export function originOf({ properties }) {
  const {
    "morrow.origin.topic": topic,
    "morrow.origin.subscription": subscription,
    "morrow.origin.id": id,
    "morrow.attempts": attempts = "",
    "morrow.reason": reason = "",
    ...own
  } = properties;
  return topic && subscription && id ? { topic, subscription, id, attempts, reason, own } : undefined;
}

/** @typedef {{deadLetters: string, ownDeadLetters?: string}} Counted A topic or a subscription. */

/** Until its own are counted, all that share their topic stand in. @param {Counted} of */
export const deadLetters = (of) => Number(of.ownDeadLetters ?? of.deadLetters);

/** @param {Counted[]} all */
export function deadLettersText(all) {
  const total = all.reduce((n, each) => n + deadLetters(each), 0);
  const exact = all.every((each) => each.ownDeadLetters !== undefined || deadLetters(each) === 0);
  return `${exact ? "" : "up to "}${count(total)}`;
}

/** @param {string} topic The full name. @param {Morrow.Subscription} subscription */
export async function mayRedrive(topic, { name, config }) {
  if (!(await rightsOn(topic))("AdminService/Redrive")) return false;
  return config.deadLetterTopic === `${topic}-${name}-DLQ` || (await rightsOn(config.deadLetterTopic))("QueueService/Poll");
}

/** Redrive leaves a letter whose id the subscription has again. This gives those ids. @param {string} topic @param {string} subscription @param {string[]} ids */
export async function heldAgain(topic, subscription, ids) {
  const page = ids.length > 0 ? await peek({ topic, subscription, ids }).catch(ignoring("invalid_argument")) : undefined;
  return new Set(page?.messages.map((message) => message.id));
}

/**
 * Says why Redrive cannot move a letter that is waiting, or nothing if it can.
 * @param {string} letterTopic The full name of the topic that it lies in. @param {Origin} origin
 */
export async function obstacleTo(letterTopic, { topic, subscription: name, id }) {
  const forbidden = "Your token may not redrive it.";
  if (!(await rightsOn(topic))("AdminService/Redrive")) return forbidden;
  const described = await call("AdminService/GetTopic", { topic }).catch(ignoring("not_found", "invalid_argument"));
  const subscription = described?.subscriptions.find((each) => each.name === name);
  if (!described || !subscription)
    return `It cannot be redriven, since its ${described ? "subscription" : "topic"} no longer exists.`;
  if (subscription.config.deadLetterTopic !== letterTopic)
    return "It cannot be redriven, since its subscription now has another dead-letter topic.";
  if (!(await mayRedrive(topic, subscription))) return forbidden;
  return (await heldAgain(topic, name, [id])).has(id)
    ? "It cannot be redriven while its subscription has that id again."
    : undefined;
}

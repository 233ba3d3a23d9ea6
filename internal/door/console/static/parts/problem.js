// Puts errors into sentences.
import { CallError } from "../lib/api.js";
import { h, paragraph } from "../lib/dom.js";
/** @import { Tone } from "./blocks.js" */

/** By the Refusal's reason, or else by the code. @type {Record<string, [title: string, advice: string]>} */
const sentences = {
  unreachable: ["The node does not answer", "It may be down, or the network may be. Every node serves this console."],
  unavailable: ["The cluster cannot answer now", "Try again in a moment."],
  NO_LEADER: ["The cluster has no leader for this", "An election is under way, or too many nodes are down."],
  LEADERSHIP_LOST: ["The leader has just changed", "The new one takes over in a moment."],
  LEDGER_DAMAGED: ["A file of this topic is damaged", "The node is fetching a good copy from another."],
  unauthenticated: ["The node does not know your token", "Sign in again."],
  permission_denied: ["Your token does not allow this", "Sign in with one that has the right."],
  FOREIGN_ORIGIN: ["The node does not answer to this address", "Use its IP address, or start it with --allow-host."],
  not_found: ["That no longer exists", "It may have been removed meanwhile."],
  TOPIC_NOT_FOUND: ["There is no such topic", "It was deleted, or has never had a message."],
  SUBSCRIPTION_NOT_FOUND: ["There is no such subscription", "It was deleted, or never existed."],
  BUCKET_NOT_FOUND: ["That bucket is gone", "It has been merged into another, or all its messages are finished."],
  NODE_NOT_FOUND: ["That node is no longer a member", "It was removed meanwhile."],
  invalid_argument: ["The node refused this", "Something in the form or the page's address is not valid."],
  INVALID_NAME: ["That is not a valid name", "A topic is written as orders, or as tenant/namespace/orders."],
  INVALID_PAGE_TOKEN: ["This page of the list has expired", "Open the list again from its tab."],
  CONFLICTING_FIELDS: ["Those filters do not go together", "Give a key or a tag, and not both."],
  OUT_OF_RANGE: ["A value is too long or too large", "Check what you have typed or pasted."],
  IMPLAUSIBLE_TIME: ["That time is out of range", "Choose one between the year 2000 and 100 years from now."],
  DELAY_TOO_LONG: ["That time is too far ahead", "It is past the topic's maxDelay. Choose an earlier one."],
  UNKNOWN_FIELD: ["The leader runs an older release", "This works once every node has been upgraded."],
  failed_precondition: ["This cannot be done now", "Something has changed since the page was drawn."],
  NEEDS_UPGRADE: ["This needs a newer format", "Once every node runs this release, run morrow cluster upgrade."],
  STANDBY: ["This node is a standby", "It only reads. Use the console of the cluster that it follows."],
  FENCED: ["This cluster is fenced", "It only reads. Use the console of the cluster that was promoted."],
  STORE_UNAVAILABLE: ["The object store does not answer", "It has the payloads that this needs. Try again once it is back."],
  QUORUM_AT_RISK: ["Too few nodes would be left", "Bring another node into service first."],
  NODE_NOT_HOSTING: ["That node cannot take it", "It is down or draining. Choose another."],
  resource_exhausted: ["The node is at a limit", "Try again in a moment."],
  DISK_FULL: ["A node's disk is nearly full", "Free some space, and try again."],
};

/** @param {Tone} tone @param {string} title @param {string} advice @param {string} words The node's own, for those who ask. */
export const alarm = (tone, title, advice, words = "") =>
  h(
    "div",
    { class: `banner alarm ${tone}`, role: "alert" },
    h("strong", {}, title),
    paragraph(advice),
    words !== "" && h("details", {}, h("summary", {}, "Details"), words),
  );

/** @param {unknown} error @param {string} note What it means here. */
export function problem(error, note = "") {
  const { code, reason } = error instanceof CallError ? error : { code: "", reason: "" };
  const [title, advice] = sentences[reason] ?? sentences[code] ?? ["Something went wrong", "The node's log may say more."];
  const tone = code === "permission_denied" || code === "not_found" ? "warn" : "bad";
  return alarm(tone, title, `${advice} ${note}`.trim(), error instanceof Error ? error.message : String(error));
}

// Where a subscription's messages are posted, and how that has gone.
import { div, h, span } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { card, facts, figure, moment, nothing, snippet, table } from "./blocks.js";
import { idLink } from "./message-list.js";
/** @import { Rights } from "../lib/api.js" */

/** Whether the latest request failed. @param {Morrow.PushStatus | undefined} status */
export function isFailing(status) {
  const failed = status?.errors[0]?.at;
  return failed !== undefined && !(Date.parse(status?.lastSuccessAt ?? "") >= Date.parse(failed));
}

/** @param {string} topic @param {Morrow.Subscription} subscription @param {Rights} may */
export function pushCard(topic, { name, config: { push }, pushStatus }, may) {
  if (!push || !pushStatus) return undefined;
  const { secretCount, openRequests, lastSuccessAt, errors } = pushStatus;
  return card(
    `Push of ${name}`,
    undefined,
    facts([
      ["URL", span("mono", push.url)],
      ["Signed with", secretCount > 0 ? plural(secretCount, "secret") : span("faint", "no secret")],
      ["Open requests", count(openRequests)],
      ["Last success", lastSuccessAt ? moment(lastSuccessAt) : span("faint", "none yet")],
    ]),
    errors.length > 0 &&
      table(errors, (e) => `${e.host} ${e.reason}`, [
        ["Last errors", (e) => h("bdi", { class: "name" }, e.reason), "wide"],
        ["Host", (e) => snippet(e.host)],
        ["Times", (e) => figure(e.count), "number"],
        ["Last time", (e) => moment(e.at)],
        ["Message", (e) => (e.messageId && may("QueueService/Get") ? idLink(topic, e.messageId) : e.messageId || nothing())],
      ]),
    div("card-foot", "Successes and errors are those since the present leader took over."),
  );
}

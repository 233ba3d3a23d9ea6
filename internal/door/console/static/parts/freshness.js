// Says how old the figures are, and why if they are stale.
import { h } from "../lib/dom.js";
import { duration, listed } from "../lib/format.js";
import { alarm, problem } from "./problem.js";
/** @import { Poller } from "../lib/poller.js" */

/** @param {Poller<unknown>} figures @param {Poller<Morrow.Status>} status */
export function freshness(figures, status) {
  const old = figures.value === undefined ? undefined : duration(Math.max(0, Date.now() - figures.askedAt));
  const trouble = diagnose(figures, status, old === undefined ? "" : "What follows is stale.");
  const notice = !trouble && status.value?.leader === "" && withoutCatalogue(status.value);
  const age =
    old !== undefined && h("span", { class: trouble ? "age bad" : "age" }, trouble ? `Stale: ${old} old` : `Updated ${old} ago`);
  return { age, trouble, notice };
}

/** @param {Morrow.Status} status */
const reachOf = ({ node, unreachable }) =>
  unreachable.length > 0 ? `This node, ${node}, cannot reach ${listed(unreachable)}.` : "";

/** @param {Morrow.Status} status */
const withoutCatalogue = (status) =>
  alarm(
    "warn",
    "The catalogue has no leader",
    `${reachOf(status)} No setting can change. Topics go on where their groups have a majority.`,
  );

/** @param {Poller<unknown>} figures @param {Poller<Morrow.Status>} status @param {string} note */
function diagnose(figures, status, note) {
  if (status.error !== undefined) return problem(status.error, note);
  if (status.stale)
    return alarm("bad", "The node does not answer", `It may be frozen or cut off. Every node serves this console. ${note}`);
  const goesOn = status.value?.grouped && figures.error === undefined && !figures.stale;
  if (status.value?.leader === "" && !goesOn) {
    const { voters, unreachable, grouped } = status.value;
    const reach = reachOf(status.value);
    const stops = grouped ? "This page cannot load" : "It can read and change nothing";
    if (voters === 0) return alarm("warn", "This node is in no cluster yet", "It is waiting for the nodes in its --join.");
    return 2 * (voters - unreachable.length) > voters
      ? alarm("warn", "This node knows no leader", `An election may be under way. ${reach} ${note}`)
      : alarm("bad", "There is no majority", `${reach} ${stops} until it reaches a majority of the ${voters} voters. ${note}`);
  }
  if (figures.error !== undefined) return problem(figures.error, note);
  return figures.stale ? alarm("warn", "The cluster is slow to answer", note || "The page is still loading.") : undefined;
}

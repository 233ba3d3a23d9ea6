// Judges the cluster's health.
import { now } from "../lib/api.js";
import { link } from "../lib/dom.js";
import { duration, listed, plural } from "../lib/format.js";
import { href } from "../lib/route.js";
import { banner } from "./blocks.js";

/** The thresholds are those of the alerts. @param {Morrow.Node} node */
export function troubles(node) {
  if (!node.healthy) return ["down"];
  return [
    !node.caughtUp && "catching up",
    node.diverged && "diverged",
    node.hasQuarantine && "has a quarantine",
    node.damagedLedgers > 0 && plural(node.damagedLedgers, "damaged ledger"),
    lowOnDisk(node) && "low on disk",
    Math.abs(parseFloat(node.clockOffset)) > 1 && "clock is off",
  ].filter((trouble) => typeof trouble === "string");
}

/** @param {Morrow.Node} node */
export const lowOnDisk = (node) => Number(node.diskFreeBytes) < Math.max(0.1 * Number(node.diskTotalBytes), 2 ** 30);

/** A standby, or the object store, is late when it is this far behind. */
const lateMillis = 60_000;

/** @param {string} shippedAt */
export const lagOf = (shippedAt) => Math.max(0, now() - Date.parse(shippedAt));

/** @param {Morrow.GetClusterResponse} cluster */
function standbyBanner({ shippedAt, sourceClusterId }) {
  if (shippedAt === undefined)
    return banner("warn", "This standby has not caught up", "It has yet to read all that was shipped.");
  const lag = lagOf(shippedAt);
  const detail = `It follows cluster ${sourceClusterId}, and only reads until it is promoted.`;
  return banner(lag > lateMillis ? "bad" : "info", `This standby is ${duration(lag)} behind`, detail);
}

/** @param {Morrow.GetClusterResponse} cluster */
export function healthBanner(cluster) {
  const { nodes, leader, groups = [], standby, shippedAt, fencedBy } = cluster;
  if (fencedBy)
    return banner("bad", "This cluster is fenced", `It takes and delivers nothing. Cluster ${fencedBy} has replaced it.`);
  if (standby) return standbyBanner(cluster);
  const troubled = nodes.filter((node) => troubles(node).length > 0);
  const leaderless = groups.filter((group) => group.leader === "").map((group) => String(group.id));
  const detail = link(
    href("cluster"),
    troubled.map((node) => `${node.id}: ${troubles(node).join(", ")}`).join("; ") || "See the groups",
  );
  if (leaderless.length > 0) return banner("bad", `No leader in group ${listed(leaderless)}`, detail);
  if (troubled.length > 0) {
    const title = `${troubled.length} of ${plural(nodes.length, "node")} ${troubled.length === 1 ? "needs" : "need"} attention`;
    return banner(nodes.every((node) => node.healthy) ? "warn" : "bad", title, detail);
  }
  if (shippedAt !== undefined && lagOf(shippedAt) > lateMillis)
    return banner("warn", `Shipping is ${duration(lagOf(shippedAt))} behind`, "The object store lacks what was written since.");
  const led = groups.length > 1 ? `with ${plural(groups.length, "group")}` : `led by ${leader}`;
  return banner("good", "The cluster is healthy", `${plural(nodes.length, "node")}, ${led}.`);
}

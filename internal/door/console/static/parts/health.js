// Judges the cluster's health.
import { call, ignoring } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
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
  ].filter((trouble) => trouble !== false);
}

/** @param {Morrow.Node} node */
export const lowOnDisk = (node) => Number(node.diskFreeBytes) < Math.max(0.1 * Number(node.diskTotalBytes), 2 ** 30);

/** @param {Morrow.GetClusterResponse} cluster */
export function healthBanner({ nodes, leader }) {
  const troubled = nodes.filter((node) => troubles(node).length > 0);
  if (troubled.length === 0)
    return banner("good", "The cluster is healthy", `${plural(nodes.length, "node")}, led by ${leader}.`);
  return banner(
    nodes.every((node) => node.healthy) ? "warn" : "bad",
    `${troubled.length} of ${plural(nodes.length, "node")} ${troubled.length === 1 ? "needs" : "need"} attention`,
    h("a", { href: href("cluster") }, troubled.map((node) => `${node.id}: ${troubles(node).join(", ")}`).join("; ")),
  );
}

/** Any token can learn that the cluster answers, and only an admin's more than that. */
export async function loadHealth() {
  const cluster = await call("AdminService/GetCluster", {}).catch(ignoring("permission_denied"));
  return cluster ? healthBanner(cluster) : banner("info", "The cluster answers", "Its nodes are shown to a token with admin:*.");
}

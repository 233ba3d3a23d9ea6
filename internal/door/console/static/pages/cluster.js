// The nodes and groups, and the buckets that they serve.
import { call, ignoring } from "../lib/api.js";
import { div, h, paragraph, span } from "../lib/dom.js";
import { duration, listed, millisOf, plural, size } from "../lib/format.js";
import { allTopics } from "../lib/queries.js";
import { hrefWith } from "../lib/route.js";
import { badge, button, card, choices, empty, facts, figure, nothing, snippet, table } from "../parts/blocks.js";
import { bucketsCard } from "../parts/buckets.js";
import { ask } from "../parts/dialog.js";
import { groupsCard } from "../parts/groups.js";
import { healthBanner, lagOf, lowOnDisk, troubles } from "../parts/health.js";
import { problem } from "../parts/problem.js";
/** @import { Rights } from "../lib/api.js" */
/** @import { Child } from "../lib/dom.js" */

const topicsOffered = 6;

/** @type {import("../lib/route.js").Page} */
export async function clusterPage({ topic }, may) {
  const cluster = await call("AdminService/GetCluster", {});
  // A topic that cannot answer must not hide the nodes.
  const buckets = await largestTopics(topic, may("AdminService/MoveBucket") ? cluster : undefined).catch(problem);
  return [healthBanner(cluster), nodesCard(cluster, may), groupsCard(cluster), aboutCard(cluster), buckets];
}

/** @param {string | undefined} chosen @param {Morrow.GetClusterResponse | undefined} cluster */
async function largestTopics(chosen, cluster) {
  const all = await allTopics();
  const largest = all
    .filter((t) => t.buckets > 0)
    .sort((a, b) => b.buckets - a.buckets)
    .slice(0, topicsOffered);
  const topic = chosen ?? largest[0]?.topic;
  if (topic === undefined) {
    const known = all.every((t) => !t.silentGroups?.length);
    return known && card("Buckets", undefined, empty("No sealed buckets", "A topic seals one once it holds enough messages."));
  }
  const described = await call("AdminService/GetTopic", { topic }).catch(ignoring("not_found"));
  return div(
    "stack",
    largest.some((t) => t.topic !== topic) &&
      choices(
        "segments",
        largest.map((t) => [`${t.topic} (${t.buckets})`, hrefWith({ topic: t.topic }), t.topic === topic]),
      ),
    described
      ? bucketsCard(described, cluster, `Buckets of ${described.topic}`)
      : card(`Buckets of ${topic}`, undefined, empty("There is no such topic", "It was deleted, or has never had a message.")),
  );
}

/** @param {Morrow.GetClusterResponse} cluster @param {Rights} may */
function nodesCard({ nodes, leader, groups = [], replicas, standby }, may) {
  /** The figures of a node that is down are old. @param {(node: Morrow.Node) => Child} cell */
  const ifUp = (cell) => (/** @type {Morrow.Node} */ node) => (node.healthy ? cell(node) : nothing());
  /** @param {Morrow.Node} node */
  function role({ id, voter }) {
    if (standby) return badge("standby", "info");
    const member = groups.filter((group) => group.nodes.includes(id));
    if (replicas) return `leads ${member.filter((group) => group.leader === id).length} of its ${plural(member.length, "group")}`;
    return id === leader ? badge("leader", "info") : badge(voter ? "follower" : "joining");
  }
  return card(
    "Nodes",
    undefined,
    table(nodes, (n) => n.id, [
      ["Node", (n) => div("", h("strong", {}, snippet(n.id)), div("faint", n.address))],
      ["Role", role],
      ["State", state],
      ["Lag", ifUp((n) => h("span", { title: "Log entries that it has yet to apply" }, figure(n.lag))), "number"],
      ["Clock", ifUp((n) => `${millisOf(n.clockOffset)} ms`), "number"],
      ["Disk", ifUp(disk)],
      ["Buckets", (n) => figure(n.buckets), "number"],
      ["Version", (n) => span("faint", snippet(n.version))],
      may("AdminService/DrainNode") && [
        "",
        (n) => button(n.draining ? "End drain" : "Drain", n.id, () => drain(n, Boolean(replicas))),
        "number",
      ],
    ]),
  );
}

/** @param {Morrow.GetClusterResponse} cluster */
const aboutCard = (cluster) =>
  card(
    "This cluster",
    undefined,
    facts([
      ["Id", span("mono", cluster.clusterId)],
      !cluster.standby && ["Term", cluster.term],
      ["Format", formatOf(cluster)],
      cluster.shippedAt !== undefined && [
        cluster.standby ? "Complete up to" : "Shipped up to",
        `${duration(lagOf(cluster.shippedAt))} ago`,
      ],
    ]),
  );

/** @param {Morrow.GetClusterResponse} cluster */
function formatOf({ format, nodes }) {
  // The first release has format 1, and does not say so.
  const current = Math.max(format ?? 0, 1);
  const older = nodes.filter((node) => (node.maxFormat ?? 0) <= current).map((node) => node.id);
  if (older.length === nodes.length) return String(current);
  return older.length > 0
    ? `${current}. A newer one has to wait for ${listed(older)}.`
    : span("", `${current}. Every node reads a newer one. To raise it for good: `, span("mono", "morrow cluster upgrade"));
}

/** @param {Morrow.Node} node */
function state(node) {
  const badges = troubles(node).map((trouble) => badge(trouble, node.healthy ? "warn" : "bad"));
  return div("badges", badges, badges.length === 0 && badge("healthy", "good"), node.draining && badge("draining", "warn"));
}

/** @param {Morrow.Node} node */
function disk(node) {
  const [free, total] = [Number(node.diskFreeBytes), Number(node.diskTotalBytes)];
  const used = h("div", { class: "bar", style: { width: `${Math.round(100 - (100 * free) / total)}%` } });
  return div(
    "",
    `${size(free)} free`,
    span("faint", ` of ${size(total)}`),
    div(`track thin ${lowOnDisk(node) ? "bad" : ""}`, used),
  );
}

/** @param {Morrow.Node} node @param {boolean} grouped */
function drain({ id, draining, buckets }, grouped) {
  const rest = grouped ? "Its replicas move too, as far as there are other nodes for them." : "It still votes and takes calls.";
  const effect = draining
    ? "It may serve buckets and lead again."
    : `It gives away its ${plural(buckets, "bucket")}, and leadership if it has that. ${rest}`;
  ask({
    title: draining ? `End the drain of ${id}?` : `Drain ${id}?`,
    body: [paragraph(effect)],
    verb: draining ? "End drain" : "Drain",
    async act() {
      await call("AdminService/DrainNode", { node: id, undo: draining });
      return draining ? `${id} is back in service.` : `${id} is draining.`;
    },
  });
}

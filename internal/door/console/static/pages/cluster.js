// The nodes, and the buckets that they serve.
import { allTopics, call, ignoring } from "../lib/api.js";
import { div, h, span } from "../lib/dom.js";
import { plural, size } from "../lib/format.js";
import { live } from "../lib/live.js";
import { hrefWith } from "../lib/route.js";
import { badge, button, card, choices, empty, figure, snippet, table } from "../parts/blocks.js";
import { bucketsCard } from "../parts/buckets.js";
import { ask } from "../parts/dialog.js";
import { healthBanner, lowOnDisk, troubles } from "../parts/health.js";

const topicsOffered = 6;

/** @type {import("../lib/route.js").Page} */
export function clusterPage(params, left) {
  const nodes = live(left, async () => {
    const cluster = await call("AdminService/GetCluster", {});
    return [healthBanner(cluster), nodesCard(cluster)];
  });
  return [div("page-head", h("h1", {}, "Cluster")), nodes, live(left, () => largestTopics(params.get("topic")))];
}

/** @param {string | null} chosen */
async function largestTopics(chosen) {
  const largest = (await allTopics())
    .filter((t) => t.buckets > 0)
    .sort((a, b) => b.buckets - a.buckets)
    .slice(0, topicsOffered);
  const topic = chosen ?? largest[0]?.topic;
  const described = topic ? await call("AdminService/GetTopic", { topic }).catch(ignoring("not_found")) : undefined;
  if (!described)
    return [card("Buckets", undefined, empty("No sealed buckets", "A topic seals one once it holds enough messages."))];
  return [
    largest.some((t) => t.topic !== topic) &&
      choices(
        "segments",
        largest.map((t) => [`${t.topic} (${t.buckets})`, hrefWith({ topic: t.topic }), t.topic === topic]),
      ),
    bucketsCard(described, `Buckets of ${described.topic}`),
  ];
}

/** @param {Morrow.GetClusterResponse} cluster */
function nodesCard({ nodes, leader, clusterId, term }) {
  /** The figures of a node that is down are old. @param {(node: Morrow.Node) => Node | string} cell */
  const ifUp = (cell) => (/** @type {Morrow.Node} */ node) => (node.healthy ? cell(node) : span("faint", "–"));
  return card(
    "Nodes",
    undefined,
    table(nodes, [
      ["Node", (n) => div("", h("strong", {}, snippet(n.id)), div("faint", n.address))],
      ["Role", (n) => (n.id === leader ? badge("leader", "info") : badge(n.voter ? "follower" : "joining"))],
      ["State", state],
      ["Lag", ifUp((n) => h("span", { title: "Log entries that it has yet to apply" }, figure(n.lag))), "number"],
      ["Clock", ifUp((n) => `${Math.round(parseFloat(n.clockOffset) * 1000)} ms`), "number"],
      ["Disk", ifUp(disk)],
      ["Buckets", (n) => figure(n.buckets), "number"],
      ["Version", (n) => span("faint", snippet(n.version))],
      ["", (n) => button(n.draining ? "End drain" : "Drain", n.id, () => drain(n)), "number"],
    ]),
    div("card-foot", `Cluster ${clusterId}, in term ${term}`),
  );
}

/** @param {Morrow.Node} node */
function state(node) {
  const badges = troubles(node).map((trouble) => badge(trouble, node.healthy ? "warn" : "bad"));
  return div("badges", ...badges, badges.length === 0 && badge("healthy", "good"), node.draining && badge("draining", "warn"));
}

/** @param {Morrow.Node} node */
function disk(node) {
  const [free, total] = [Number(node.diskFreeBytes), Number(node.diskTotalBytes)];
  const used = div("bar");
  used.style.width = `${Math.round(100 - (100 * free) / total)}%`;
  return div(
    "",
    `${size(free)} free`,
    span("faint", ` of ${size(total)}`),
    div(`track thin ${lowOnDisk(node) ? "bad" : ""}`, used),
  );
}

/** @param {Morrow.Node} node */
function drain({ id, draining, buckets }) {
  const effect = draining
    ? "It may serve buckets and lead again."
    : `It gives away its ${plural(buckets, "bucket")}, and leadership if it has that. It still votes and takes calls.`;
  ask({
    title: draining ? `End the drain of ${id}?` : `Drain ${id}?`,
    body: [h("p", {}, effect)],
    verb: draining ? "End drain" : "Drain",
    async act() {
      await call("AdminService/DrainNode", { node: id, undo: draining });
      return draining ? `${id} is back in service.` : `${id} is draining.`;
    },
  });
}

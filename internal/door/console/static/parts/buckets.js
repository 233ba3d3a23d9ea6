// A topic's buckets on a time line.
import { call, now } from "../lib/api.js";
import { div, h, paragraph, span } from "../lib/dom.js";
import { instant, plural, size } from "../lib/format.js";
import { badge, button, card, empty, field, figure, relative, select, snippet, table } from "./blocks.js";
import { ask } from "./dialog.js";

/**
 * @param {Morrow.GetTopicResponse} described
 * @param {Morrow.GetClusterResponse | undefined} cluster Given if the token may move buckets.
 */
export function bucketsCard(described, cluster, title = "Buckets") {
  const { topic, buckets, mutableMessages } = described;
  const mutable = `${plural(mutableMessages, "message")} in the mutable bucket`;
  if (buckets.length === 0) {
    return card(title, undefined, empty("No sealed buckets", `It has ${mutable}, which is sealed once it is large enough.`));
  }
  const start = Math.min(now(), ...buckets.map((b) => Date.parse(b.firstDueAt)));
  const end = Math.max(now() + 1, ...buckets.map((b) => Date.parse(b.lastDueAt)));
  const percent = (/** @type {number} */ millis) => `${((100 * millis) / (end - start)).toFixed(1)}%`;

  /** @param {Morrow.Bucket} bucket */
  function track(bucket) {
    const [first, last] = [Date.parse(bucket.firstDueAt), Date.parse(bucket.lastDueAt)];
    const label = `Due from ${instant(first)} to ${instant(last)}`;
    return h(
      "div",
      { class: "track", role: "img", title: label, "aria-label": label },
      h("div", { class: "bar", style: { left: percent(first - start), width: percent(last - first) } }),
      h("div", { class: "now", style: { left: percent(now() - start) } }),
    );
  }

  const targets = new Map(buckets.map((b) => [b, cluster ? targetsFor(b, described, cluster) : []]));
  const stuck = cluster !== undefined && [...targets.values()].some((nodes) => nodes.length === 0);
  /** @param {Morrow.Bucket} bucket */
  function moveButton(bucket) {
    const nodes = targets.get(bucket) ?? [];
    return button("Move", `bucket ${bucket.id}`, nodes.length > 0 ? () => move(topic, bucket, nodes) : undefined);
  }

  return card(
    title,
    span("faint", `and ${mutable}`),
    table(buckets, (b) => b.id, [
      ["Id", (b) => div("badges", span("mono", b.id), b.cold && badge("cold", "info"))],
      [div("ends", span("", instant(start)), span("", instant(end))), track, "wide"],
      ["Last due", (b) => span("faint", relative(b.lastDueAt)), "number"],
      ["Messages", (b) => figure(b.messages), "number"],
      ["Size", (b) => (Number(b.sizeBytes) ? size(b.sizeBytes) : span("faint", "being written")), "number"],
      ["Node", (b) => snippet(b.node)],
      cluster !== undefined && ["", moveButton, "number"],
    ]),
    div(
      "card-foot",
      "Each bar spans a bucket's due times. The upright line is now. ",
      buckets.some((b) => b.cold) && "A cold bucket's size leaves out the payloads in the object store. ",
      stuck && "Move is off where no other node can take the bucket.",
    ),
  );
}

/**
 * The nodes that have a bucket's ledger and could serve it, the least loaded first.
 * @param {Morrow.Bucket} bucket @param {Morrow.GetTopicResponse} described @param {Morrow.GetClusterResponse} cluster
 */
function targetsFor(bucket, { partitions }, { nodes, groups }) {
  // Beyond a topic's first partition, a bucket's id ends in its group.
  const id = Number(bucket.id.split(".")[1] ?? partitions?.[0]?.group);
  const group = groups?.find((each) => each.id === id);
  return nodes
    .filter((n) => n.healthy && n.voter && !n.draining && n.id !== bucket.node && (group?.nodes.includes(n.id) ?? true))
    .sort((a, b) => a.buckets - b.buckets);
}

/** @param {string} topic @param {Morrow.Bucket} bucket @param {Morrow.Node[]} targets */
function move(topic, bucket, targets) {
  ask({
    title: `Move bucket ${bucket.id} from ${bucket.node}?`,
    body: [
      paragraph("No data moves, since each of these nodes has its ledger. The next change of nodes may move it again."),
      field(
        "New node",
        select(
          "node",
          targets.map((n) => [n.id, `${n.id} (${plural(n.buckets, "bucket")})`]),
        ),
      ),
    ],
    verb: "Move",
    async act(_, { node = "" }) {
      await call("AdminService/MoveBucket", { topic, bucket: bucket.id, node });
      return `Bucket ${bucket.id} is now served by ${node}.`;
    },
  });
}

// The Raft groups, and a topic's partitions in them.
import { div, span } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { badge, card, figure, nothing, snippet, table } from "./blocks.js";

/** @param {Morrow.GetClusterResponse} cluster */
export function groupsCard({ groups = [], replicas = 0, catalogueLeader = "" }) {
  if (replicas === 0) return undefined;
  return card(
    "Groups",
    undefined,
    table(groups, (g) => g.id, [
      ["Group", (g) => span("mono", String(g.id))],
      ["Leader", (g) => snippet(g.leader)],
      ["Nodes", (g) => g.nodes.join(", ")],
      ["State", state, "wide"],
      ["Ledgers", (g) => (g.leader ? size(g.ledgerBytes) : nothing()), "number"],
    ]),
    div("card-foot", `Each is to have ${replicas} replicas.`, catalogueLeader && ` The catalogue is led by ${catalogueLeader}.`),
  );
}

/** @param {Morrow.Group} group */
function state({ leader, settled, moves, ledgerBytes }) {
  if (leader === "") return badge("no leader", "bad");
  if (settled) return badge("settled", "good");
  const progress = moves.map((m) => `${m.from && `from ${m.from} `}to ${m.to}, ${size(m.copiedBytes)} of ${size(ledgerBytes)}`);
  return div("badges", badge("moving", "info"), span("faint", progress.join("; ")));
}

/** @param {Morrow.GetTopicResponse} described @param {Morrow.GetClusterResponse | undefined} cluster */
export function partitionsCard({ partitions = [], config }, cluster) {
  if (partitions.length <= 1 && !cluster?.replicas && !partitions[0]?.group) return undefined;
  const groupOf = (/** @type {Morrow.Partition} */ p) => cluster?.groups?.find((group) => group.id === p.group);
  return card(
    "Partitions",
    partitions.length > 1 && span("faint", config.partitionBy === "PARTITION_BY_ORDERING_KEY" ? "by ordering key" : "by key"),
    table(partitions, (p) => p.index, [
      ["Partition", (p) => span("mono", String(p.index))],
      ["Group", (p) => span("mono", String(p.group))],
      cluster !== undefined && ["Leader", (p) => snippet(groupOf(p)?.leader ?? "")],
      cluster !== undefined && ["Nodes", (p) => groupOf(p)?.nodes.join(", ")],
      ["Held", (p) => figure(p.held), "number"],
    ]),
  );
}

// A topic's buckets on a time line.
import { call, now } from "../lib/api.js";
import { div, h, span } from "../lib/dom.js";
import { instant, plural, size } from "../lib/format.js";
import { button, card, empty, field, figure, problem, relative, snippet, table } from "./blocks.js";
import { ask } from "./dialog.js";

/** @param {Morrow.GetTopicResponse} described */
export function bucketsCard({ topic, buckets, mutableMessages }, title = "Buckets") {
  const mutable = `${plural(mutableMessages, "message")} in the mutable bucket`;
  if (buckets.length === 0) {
    return card(title, undefined, empty("No sealed buckets", `There are ${mutable}, which is sealed once it is large enough.`));
  }
  const start = Math.min(now(), ...buckets.map((b) => Date.parse(b.firstDueAt)));
  const end = Math.max(now() + 1, ...buckets.map((b) => Date.parse(b.lastDueAt)));
  const percent = (/** @type {number} */ millis) => `${((100 * millis) / (end - start)).toFixed(1)}%`;

  /** @param {Morrow.Bucket} bucket */
  function track(bucket) {
    const [first, last] = [Date.parse(bucket.firstDueAt), Date.parse(bucket.lastDueAt)];
    const [bar, present] = [div("bar"), div("now")];
    bar.style.left = percent(first - start);
    bar.style.width = percent(last - first);
    present.style.left = percent(now() - start);
    const label = `Due from ${instant(first)} to ${instant(last)}`;
    return h("div", { className: "track", role: "img", title: label, ariaLabel: label }, bar, present);
  }

  return card(
    title,
    span("faint", `and ${mutable}`),
    table(buckets, [
      ["Id", (b) => span("mono", b.id)],
      [div("ends", span("", instant(start)), span("", instant(end))), track, "wide"],
      ["Last due", (b) => span("faint", relative(b.lastDueAt)), "number"],
      ["Messages", (b) => figure(b.messages), "number"],
      ["Size", (b) => (Number(b.sizeBytes) ? size(b.sizeBytes) : span("faint", "being written")), "number"],
      ["Node", (b) => snippet(b.node)],
      ["", (b) => button("Move", `bucket ${b.id}`, () => void move(topic, b)), "number"],
    ]),
    div("card-foot", "Each bar spans a bucket's due times. The upright line is now."),
  );
}

/** @param {string} topic @param {Morrow.Bucket} bucket */
async function move(topic, bucket) {
  const select = h("select", { required: true });
  const choice = await call("AdminService/GetCluster", {}).then(({ nodes }) => {
    const others = nodes.filter((n) => n.healthy && !n.draining && n.id !== bucket.node);
    select.append(...others.map((n) => new Option(`${n.id} (${plural(n.buckets, "bucket")})`, n.id)));
    return others.length > 0 ? field("New node", select) : h("p", {}, "No other node can take it now.");
  }, problem);
  ask({
    title: `Move bucket ${bucket.id} from ${bucket.node}?`,
    body: [h("p", {}, "No data moves, since every node has every ledger. The next change of nodes may move it again."), choice],
    verb: "Move",
    async act() {
      await call("AdminService/MoveBucket", { topic, bucket: bucket.id, node: select.value });
      return `Bucket ${bucket.id} is now served by ${select.value}.`;
    },
  });
}

// The form above a list in due order, and the links between its pages.
import { div, form, h, link, span, stateful } from "../lib/dom.js";
import { zone } from "../lib/format.js";
import { href, hrefWith } from "../lib/route.js";
import { field, select } from "./blocks.js";
import { TimeField } from "./time-field.js";
/** @import { Child } from "../lib/dom.js" */
/** @import { Params } from "../lib/route.js" */

/** @param {string} page @param {Params} params @param {Morrow.Subscription[]} subscriptions @param {Child[]} more */
export function filters(page, params, subscriptions, ...more) {
  const names = new Set([...subscriptions.map((s) => s.name), params.subscription ?? ""]);
  names.delete("");
  /** @type {[string, string][]} */
  const options = [...names].map((name) => [name, name]);
  /** @param {string} name @param {string} label */
  const text = (name, label) => field(label, h("input", { name, size: 12, defaultValue: params[name] ?? "" }));
  /** @param {string} name @param {string} label */
  const time = (name, label) => stateful(TimeField, { key: name + zone(), name, label, initial: params[name] });
  return form(
    "filters",
    (fields) => location.assign(href(page, { topic: params.topic, ...fields, key: fields.key?.trim(), tag: fields.tag?.trim() })),
    field("Subscription", select("subscription", [["", "All"], ...options], params.subscription)),
    ...more,
    text("key", "Key"),
    text("tag", "Tag"),
    time("from", "Due from"),
    time("to", "Due before"),
    h("button", {}, "Show"),
  );
}

/** @param {Child} note @param {string | undefined} token This page's. @param {string} next */
export const pager = (note, token, next) =>
  div(
    "card-foot",
    span("", note),
    div(
      "actions",
      token !== undefined && link(hrefWith({ page: "" }), "First page"),
      next !== "" && link(hrefWith({ page: next }), "Next page"),
    ),
  );

// Links between the pages of a Peek.
import { div, h, span } from "../lib/dom.js";
import { hrefWith } from "../lib/route.js";

export const pageSize = 50;

/** @param {string} note @param {string} token This page's. @param {string} next */
export const pager = (note, token, next) =>
  div(
    "card-foot",
    span("", note),
    div(
      "actions",
      token !== "" && h("a", { href: hrefWith({ page: "" }) }, "First page"),
      next !== "" && h("a", { href: hrefWith({ page: next }) }, "Next page"),
    ),
  );

// The bar above every page, with the visitor's preferences.
import { session } from "../lib/api.js";
import { div, h } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { button, choices, optionsOf } from "./blocks.js";
/** @import { Rights } from "../lib/api.js" */
/** @import { Child } from "../lib/dom.js" */

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
}

/** @param {string} page @param {Rights} may @param {Child} age @param {() => void} redraw */
export function topBar(page, may, age, redraw) {
  /** @param {string} key @param {string} label @param {Record<string, string>} options */
  const preference = (key, label, options) =>
    h(
      "select",
      {
        "aria-label": label,
        onChange({ currentTarget }) {
          localStorage.setItem(key, currentTarget.value);
          redraw();
        },
      },
      optionsOf(Object.entries(options), localStorage.getItem(key) ?? ""),
    );

  /** @type {[string, string, boolean][]} */
  const sections = [["Topics", href(""), page !== "cluster"]];
  if (may("AdminService/GetCluster")) sections.push(["Cluster", href("cluster"), page === "cluster"]);
  return h(
    "header",
    {},
    h("a", { class: "brand", href: href("") }, h("img", { src: "icon.svg", alt: "" }), "Morrow"),
    choices("sections", sections),
    div(
      "actions",
      age,
      preference("zone", "Time zone", { "": "Local time", UTC: "UTC" }),
      preference("theme", "Theme", { "": "System theme", light: "Light", dark: "Dark" }),
      session.token !== "" && !session.wanted && button("Sign out", "", () => session.use("")),
    ),
  );
}

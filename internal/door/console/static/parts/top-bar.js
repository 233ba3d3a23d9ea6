// The bar above every page, with the visitor's preferences.
import { session } from "../lib/api.js";
import { div, h } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { choices } from "./blocks.js";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
}

/** @param {string} page @param {() => void} redraw */
export function topBar(page, redraw) {
  /** @param {string} key @param {string} ariaLabel @param {Record<string, string>} options */
  function preference(key, ariaLabel, options) {
    const select = h("select", { ariaLabel }, ...Object.entries(options).map(([value, text]) => new Option(text, value)));
    select.value = localStorage.getItem(key) ?? "";
    select.onchange = () => {
      localStorage.setItem(key, select.value);
      redraw();
    };
    return select;
  }

  return [
    h("a", { className: "brand", href: href("") }, h("img", { src: "icon.svg", alt: "" }), "Morrow"),
    choices("sections", [
      ["Topics", href(""), page !== "cluster"],
      ["Cluster", href("cluster"), page === "cluster"],
    ]),
    div(
      "actions",
      preference("zone", "Time zone", { "": "Local time", UTC: "UTC" }),
      preference("theme", "Theme", { "": "System theme", light: "Light", dark: "Dark" }),
      session.token !== "" && !session.wanted && h("button", { onclick: () => session.use("") }, "Sign out"),
    ),
  ];
}

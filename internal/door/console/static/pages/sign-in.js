// Asks for a token, in place of any page.
import { session } from "../lib/api.js";
import { form, h } from "../lib/dom.js";
import { banner, field } from "../parts/blocks.js";

/** @type {import("../lib/route.js").Page} */
export function signInPage() {
  const input = h("input", {
    type: "password",
    autocomplete: "off",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    title: "A token is one word of ASCII.",
  });
  return [
    form(
      "card stack sign-in",
      () => session.use(input.value.trim()),
      h("h1", {}, "Sign in"),
      h("p", { className: "faint" }, "This node wants a token from its --auth-file. It is kept in this tab alone."),
      session.token !== "" && banner("bad", "The node does not know that token", "It may be mistyped or revoked."),
      field("Token", input),
      h("button", { className: "primary" }, "Sign in"),
    ),
  ];
}

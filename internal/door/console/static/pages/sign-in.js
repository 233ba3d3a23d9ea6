// Asks for a token, in place of any page.
import { session } from "../lib/api.js";
import { form, h } from "../lib/dom.js";
import { banner, field } from "../parts/blocks.js";

export function signInPage() {
  const input = h("input", {
    type: "password",
    name: "token",
    autocomplete: "off",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    title: "A token is one word of ASCII.",
  });
  return form(
    "card stack sign-in",
    ({ token = "" }) => session.use(token.trim()),
    h("h1", {}, "Sign in"),
    h("p", { class: "faint" }, "This node wants a token from its --auth-file. It is kept in this tab alone."),
    session.token !== "" && banner("bad", "The node does not know that token", "It may be mistyped or revoked."),
    field("Token", input),
    h("button", { class: "primary" }, "Sign in"),
  );
}

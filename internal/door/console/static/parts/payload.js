// A payload as text, JSON or hex.
import { div, h } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { hrefWith } from "../lib/route.js";
import { button, card, choices, empty } from "./blocks.js";

const mostShown = 64 << 10;

/** @param {string} base64 */
const decode = (base64) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));

/** @param {Uint8Array} bytes */
const asText = (bytes) => new TextDecoder().decode(bytes);

/** The start of a payload, for a list. @param {string} base64 */
export const preview = (base64) => asText(decode(base64.slice(0, 200)));

/** @param {Morrow.Message} message @param {string | undefined} view */
export function payloadCard(message, view) {
  const bytes = decode(message.payload);
  if (bytes.length === 0) return card("Payload", undefined, empty("The payload is empty"));
  const shown = bytes.subarray(0, mostShown);
  const text = asText(shown);
  const json = indented(text);
  view ??= json ? "json" : /[^\P{Cc}\s]|\ufffd./u.test(text) ? "hex" : "text";
  const content = view === "hex" ? asHex(shown) : view === "json" ? json : text;

  const views = Object.entries({ text: "Text", json: "JSON", hex: "Hex" });
  const picker = choices(
    "segments",
    views.map(([name, title]) => [title, hrefWith({ view: name }), name === view]),
  );
  const save = button("Download", "the payload", () => download(bytes, `message-${message.id}.bin`));
  return card(
    "Payload",
    div("actions", picker, save),
    content === undefined ? empty("What is shown is not JSON", "Try text or hex.") : h("pre", {}, content),
    div("card-foot", size(bytes.length), bytes.length > mostShown && `, of which the first ${size(mostShown)} are shown`),
  );
}

/**
 * Lays JSON out token by token, since parsing it would round numbers such as 64-bit ids.
 * @param {string} text
 */
function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, 20))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    if (token === "}" || token === "]") return newLine() + token;
    return token === ":" ? ": " : token.trim();
  });
}

/** @param {Uint8Array} bytes */
function asHex(bytes) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const row = [...bytes.subarray(at, at + 16)];
    const digits = row.map((b) => b.toString(16).padStart(2, "0")).join(" ");
    const letters = row.map((b) => (b >= 32 && b < 127 ? String.fromCharCode(b) : ".")).join("");
    lines.push(`${at.toString(16).padStart(4, "0")}  ${digits.padEnd(47)}  ${letters}`);
  }
  return lines.join("\n");
}

/** @param {Uint8Array<ArrayBuffer>} bytes @param {string} name */
function download(bytes, name) {
  const url = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}

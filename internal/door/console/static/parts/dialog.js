// Asks before an action, and reports how it ended.
import { div, fill, form, h } from "../lib/dom.js";
import { refresh } from "../lib/live.js";
import { button, problem } from "./blocks.js";
/** @import { Child } from "../lib/dom.js" */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child[]} body
 * @property {string} verb
 * @property {boolean} [destructive]
 * @property {(requestId: string) => Promise<string>} act Returns what to tell the user.
 *   After a failure the user can try again, and it gets the same id.
 */

/** @param {Question} question */
export function ask({ title, body, verb, destructive = false, act }) {
  // crypto.randomUUID is missing on a page without TLS.
  const requestId = `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
  const trouble = div("stack");
  const back = button("Go back", "", () => dialog.close());
  const confirm = h("button", { className: destructive ? "danger solid" : "primary" }, verb);

  async function submit() {
    confirm.disabled = true;
    try {
      notify(await act(requestId));
      dialog.close();
    } catch (error) {
      if (dialog.open) fill(trouble, [problem(error)]);
      else notify(problem(error));
      confirm.disabled = false;
      confirm.focus();
    }
    refresh();
  }

  // The first control has the focus, so a stray Enter confirms nothing destructive.
  const content = form("stack", () => void submit(), h("h2", {}, title), ...body, trouble, div("actions", back, confirm));
  const dialog = h("dialog", { ariaLabel: title, onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {Child} content */
function notify(content) {
  const notice = div("notice", content);
  document.getElementById("notices")?.replaceChildren(notice);
  setTimeout(() => notice.remove(), 10_000);
}

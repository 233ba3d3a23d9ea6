// Asks before an action, and reports how it ended.
import { isError } from "../lib/api.js";
import { div, draw, form, h, stateful } from "../lib/dom.js";
import { changes } from "../lib/poller.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { button } from "./blocks.js";
import { problem } from "./problem.js";
/** @import { Child, Fields } from "../lib/dom.js" */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child[]} body
 * @property {string} verb
 * @property {boolean} [destructive]
 * @property {(requestId: string, fields: Fields) => Promise<string>} act Returns what to tell the user.
 *   After a failure the user can try again. It gets the same id if the fields are those of the try before.
 */

let questions = 0;
let noticeTimer = 0;

/** There is one question at a time. @param {Question} question */
export function ask(question) {
  if (!document.querySelector("dialog[open]")) draw("question", stateful(Dialog, { ...question, key: ++questions }));
}

/** Ends the question and the notice of a page that is left. */
export function dismiss() {
  draw("question", null);
  draw("notices", null);
}

/** @param {Question} question */
function Dialog({ title, body, verb, destructive = false, act }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const last = useRef({ fields: "", requestId: "", open: false }).current;
  const [busy, setBusy] = useState(false);
  const [trouble, setTrouble] = useState(/** @type {Child} */ (undefined));
  useLayoutEffect(() => dialog.current?.showModal(), []);

  /** @param {Fields} fields */
  async function submit(fields) {
    if (last.open) return;
    // An id from further back would get that try's answer, whatever has been done since.
    if (JSON.stringify(fields) !== last.fields) {
      // crypto.randomUUID is missing on a page without TLS.
      last.requestId = `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
      last.fields = JSON.stringify(fields);
    }
    setBusy((last.open = true));
    try {
      notify(await act(last.requestId, fields));
      dialog.current?.close();
    } catch (error) {
      const unknown = isError(error, "unreachable", "unavailable");
      const said = problem(error, unknown ? "This may have taken effect. It is safe to try again." : "");
      if (dialog.current?.open) setTrouble(said);
      else notify(said);
    }
    setBusy((last.open = false));
    changes.dispatchEvent(new Event("change"));
  }

  // The first control has the focus, so a stray Enter confirms nothing destructive.
  const actions = div(
    "actions",
    button("Go back", "", () => dialog.current?.close()),
    h("button", { class: destructive ? "danger solid" : "primary", "aria-busy": busy }, verb),
  );
  return h(
    "dialog",
    { ref: dialog, "aria-label": title },
    form("stack", (fields) => void submit(fields), h("h2", {}, title), ...body, trouble, actions),
  );
}

/** @param {Child} content */
function notify(content) {
  draw("notices", div("notice", content));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => draw("notices", null), 10_000);
}

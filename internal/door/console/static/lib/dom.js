// Builds the page. A string is always a text node, and so users' text can only be text.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "innerHTML" | "outerHTML">>} properties
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  Object.assign(element, properties);
  return element;
}

/** @param {string} className @param {Child[]} children */
export const div = (className, ...children) => h("div", { className }, ...children);

/** @param {string} className @param {Child[]} children */
export const span = (className, ...children) => h("span", { className }, ...children);

/**
 * Replaces a region's content, and keeps the keyboard's place in it. Content that
 * looks the same is left alone, unless `always` is set.
 * @param {HTMLElement} region
 * @param {Child[]} children
 */
export function fill(region, children, { always = false } = {}) {
  const next = [...div("", ...children).childNodes];
  const same =
    next.length === region.childNodes.length && next.every((node, i) => node.isEqualNode(region.childNodes[i] ?? null));
  if (same && !always) return;

  const focused = document.activeElement;
  const place = focused && focused !== region && region.contains(focused) ? identity(focused) : undefined;
  region.replaceChildren(...next);
  if (place === undefined) return;
  const heir = [...region.querySelectorAll("a, button, input, select")].find((control) => identity(control) === place);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/** @param {Element} control */
const identity = (control) => control.id || control.ariaLabel || control.textContent;

/**
 * A form that stays on the page.
 * @param {string} className @param {() => void} submit @param {Child[]} children
 */
export function form(className, submit, ...children) {
  const element = h("form", { className }, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  return element;
}

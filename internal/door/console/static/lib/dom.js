// Describes the page, which Preact then changes in place: focus, selection and scrolling outlast a refresh.
// A string is always a text node, and so users' text can only be text.
import { h as element, render } from "../vendor/preact.js";
/** @import { Attributes, ComponentChild, FunctionComponent, JSX, VNode } from "../vendor/preact.js" */

/** @typedef {VNode<never> | VNode | string | false | undefined} Child */

/**
 * @template {keyof JSX.IntrinsicElements} Tag
 * @param {Tag} tag
 * @param {JSX.IntrinsicElements[Tag] | null} properties
 * @param {(Child | Child[])[]} children
 * @returns {VNode}
 */
export const h = (tag, properties = null, ...children) =>
  element(/** @type {string} */ (tag), /** @type {{}} */ (properties), ...children);

/**
 * Places a part that has state of its own.
 * @template {object} Properties
 * @param {FunctionComponent<Properties>} component
 * @param {Properties & Attributes} properties
 */
export const stateful = (component, properties) => /** @type {VNode} */ (element(component, properties));

/** @param {string} className @param {(Child | Child[])[]} children */
export const div = (className, ...children) => h("div", { class: className }, ...children);

/** @param {string} className @param {Child[]} children */
export const span = (className, ...children) => h("span", { class: className }, ...children);

/** @param {Child[]} children */
export const paragraph = (...children) => h("p", {}, ...children);

/** @param {string} href @param {Child[]} children */
export const link = (href, ...children) => h("a", { href }, ...children);

/** @typedef {Partial<Record<string, string>>} Fields The values of a form's controls, by name. */

/**
 * A form that stays on the page.
 * @param {string} className @param {(fields: Fields) => void} submit @param {Child[]} children
 */
export const form = (className, submit, ...children) =>
  h(
    "form",
    {
      class: className,
      onSubmit(event) {
        event.preventDefault();
        submit(/** @type {Fields} */ (Object.fromEntries(new FormData(event.currentTarget))));
      },
    },
    ...children,
  );

/** @param {"app" | "question" | "notices"} region @param {ComponentChild} content */
export function draw(region, content) {
  const container = document.getElementById(region);
  if (container) render(content, container);
}

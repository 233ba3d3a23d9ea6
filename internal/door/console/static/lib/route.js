// All that a page shows is named in its address, as in #/message?topic=orders&id=1:7.

/** @import { Rights } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** @typedef {(params: Params, may: Rights) => Promise<Child[]>} Page Loads all that it shows, at each refresh. */
/** @typedef {Record<string, string | undefined>} Params */

/** @returns {{name: string, params: Params}} */
export function currentRoute(hash = location.hash) {
  const [, name = "", query] = /^#\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  return { name, params: Object.fromEntries([...new URLSearchParams(query)].filter(([, value]) => value)) };
}

/** @param {string} name @param {Params} params Empty ones are left out. */
export function href(name, params = {}) {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(params)) if (value) query.set(key, value);
  const readable = query.toString().replaceAll("%2F", "/").replaceAll("%3A", ":");
  return `#/${name}${readable && "?"}${readable}`;
}

/** The address of this page with some parameters changed. @param {Params} changes */
export function hrefWith(changes) {
  const { name, params } = currentRoute();
  return href(name, { ...params, ...changes });
}

/** Notes a change that the page has made itself, with no step in the history. @param {Params} changes */
export function remember(changes) {
  history.replaceState(null, "", hrefWith(changes));
}

/** What an address shows, less what only says how. @param {string} url */
export function subjectOf(url) {
  const { name, params } = currentRoute(new URL(url).hash);
  return href(name, { ...params, range: "", day: "", view: "" });
}

// All that a page shows is named in its address, as in #/message?topic=orders&id=1:7.

/** @typedef {(params: URLSearchParams, left: AbortSignal) => import("./dom.js").Child[]} Page */
/** @typedef {Record<string, string | undefined>} Params */

export function currentRoute() {
  const [, name = "", query] = /^#\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { name, params: new URLSearchParams(query) };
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
  return href(name, { ...Object.fromEntries(params), ...changes });
}

/** Notes a change that the page has made itself, with no step in the history. @param {Params} changes */
export function remember(changes) {
  history.replaceState(null, "", hrefWith(changes));
}

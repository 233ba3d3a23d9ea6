// Calls the node that served the page.

/** The token lasts as long as the tab, and is never part of a link. */
class Session extends EventTarget {
  /** Whether the node has asked for a token that it has not been given. */
  wanted = false;

  get token() {
    return sessionStorage.getItem("token") ?? "";
  }

  /** @param {string} token */
  use(token) {
    sessionStorage.setItem("token", token);
    this.wanted = false;
    this.dispatchEvent(new Event("change"));
  }

  refused() {
    if (this.wanted) return;
    this.wanted = true;
    this.dispatchEvent(new Event("change"));
  }
}

export const session = new Session();

export class CallError extends Error {
  /**
   * @param {string} code As in Connect, or `unreachable` if no node answered.
   * @param {string} message The node's own words, if any.
   * @param {string} reason That of the Refusal, without its prefix.
   */
  constructor(code, message, reason = "") {
    super(message);
    this.code = code;
    this.reason = reason;
  }
}

/** @param {unknown} error @param {string[]} kinds Codes and reasons. */
export const isError = (error, ...kinds) =>
  error instanceof CallError && (kinds.includes(error.code) || kinds.includes(error.reason));

/**
 * Makes a handler for `catch` that turns some errors into undefined.
 * @param {string[]} kinds Codes and reasons.
 */
export const ignoring =
  (...kinds) =>
  (/** @type {unknown} */ error) => {
    if (isError(error, ...kinds)) return undefined;
    throw error;
  };

let skew = 0;

/** The time by the node's clock, so that a wrong clock here hides nothing that is late. */
export const now = () => Date.now() + skew;

/** @param {string} path @param {object | undefined} request None makes a GET. @returns {Promise<unknown>} */
async function send(path, request, patience = 30_000) {
  const { token } = session;
  const sent = Date.now();
  const response = await fetch(path, {
    ...(request && { method: "POST", body: JSON.stringify(request) }),
    headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
    signal: AbortSignal.timeout(patience),
  }).catch(() => {
    throw new CallError("unreachable", "");
  });
  // The header has whole seconds, and a slow answer may have had it for long.
  const offset = Date.parse(response.headers.get("date") ?? "") - Date.now();
  if (Date.now() - sent < 3000) skew = Math.abs(offset) > 5000 ? offset : 0;

  /** @type {unknown} */
  const body = await response.json().catch(() => {
    throw new CallError("unreachable", `The answer, with status ${response.status}, was cut short or is not a node's.`);
  });
  if (response.ok) return body;
  const { code = "unreachable", message = "", details } = /** @type {Morrow.Failure} */ (body);
  if (code === "unauthenticated" && token === session.token) session.refused();
  throw new CallError(code, message, details?.[0]?.debug?.reason?.replace("REASON_", ""));
}

/**
 * @template {keyof Morrow.Calls} Name
 * @param {Name} name
 * @param {Morrow.Calls[Name][0]} request
 */
export const call = (name, request) => /** @type {Promise<Morrow.Calls[Name][1]>} */ (send(`morrow.v1.${name}`, request));

/** What the node knows by itself, leader or none. */
export const nodeStatus = () => /** @type {Promise<Morrow.Status>} */ (send("status", undefined, 5000));

/** @typedef {(name: keyof Morrow.Calls) => boolean} Rights Whether the token may make a call. */

/** @param {string} topic Empty for the calls that are about none. @returns {Promise<Rights>} */
export async function rightsOn(topic) {
  const { calls } = /** @type {Morrow.Rights} */ (await send(`rights?topic=${encodeURIComponent(topic)}`, undefined));
  return (name) => calls.includes(`/morrow.v1.${name}`);
}

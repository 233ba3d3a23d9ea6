// Calls the node that served the page.

const patience = 30_000;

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
  /** @param {string} code As in Connect. @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

let skew = 0;

/** The time by the node's clock, so that a wrong clock here hides nothing that is late. */
export const now = () => Date.now() + skew;

/**
 * @template {keyof Morrow.Calls} Name
 * @param {Name} name
 * @param {Morrow.Calls[Name][0]} request
 * @returns {Promise<Morrow.Calls[Name][1]>}
 */
export async function call(name, request) {
  const { token } = session;
  const response = await fetch(`morrow.v1.${name}`, {
    method: "POST",
    headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(patience),
  }).catch(() => {
    throw new CallError("unreachable", "It may be down, or the network may be. Every node serves this console.");
  });
  // The header has whole seconds, and took time to arrive.
  const offset = Date.parse(response.headers.get("date") ?? "") - Date.now();
  skew = Math.abs(offset) > 5000 ? offset : 0;

  /** @type {unknown} */
  const body = await response.json().catch(() => {
    throw new CallError("unreachable", `The answer, with status ${response.status}, was cut short or is not a node's.`);
  });
  if (response.ok) return /** @type {Morrow.Calls[Name][1]} */ (body);
  const { code, message } = /** @type {{code: string, message: string}} */ (body);
  if (code === "unauthenticated" && token === session.token) session.refused();
  throw new CallError(code, message);
}

/**
 * Makes a handler for `catch` that turns errors with these codes into undefined.
 * @param {string[]} codes
 */
export const ignoring =
  (...codes) =>
  (/** @type {unknown} */ error) => {
    if (error instanceof CallError && codes.includes(error.code)) return undefined;
    throw error;
  };

/** Every topic that the token has a right on, by name. */
export async function allTopics() {
  /** @type {Morrow.TopicSummary[][]} */
  const pages = [];
  let pageToken = "";
  do {
    const page = await call("AdminService/ListTopics", { pageSize: 10_000, pageToken });
    pages.push(page.topics);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return pages.flat();
}

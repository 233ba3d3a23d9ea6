// Looks for a key or an id: among held messages, dead letters and history.
import { call, ignoring } from "./api.js";
import { deadLetters } from "./letters.js";
import { pageSize, peek } from "./queries.js";

/** @typedef {{key?: string, id?: string}} Name With both, the key only makes the search for the id cheap. */

/** With more dead-letter topics than this, only those in which letters wait are searched. */
const fewTopics = 10;

/** What a pasted text may mean. A key can look like an id, and can end in a space. @param {string} text @returns {Name[]} */
export function namesIn(text) {
  const trimmed = text.trim();
  const keys = [...new Set([text, trimmed])].filter((key) => key !== "");
  return [...keys.map((key) => ({ key })), ...(/^\d+:\d+(:-?\d+)?$/.test(trimmed) ? [{ id: trimmed }] : [])];
}

/** @param {Morrow.Message[]} messages */
const distinct = (messages) => [...new Map(messages.map((message) => [message.id, message])).values()];

/** @param {Morrow.Calls["QueueService/Get"][0]} request */
export const get = (request) => call("QueueService/Get", request).catch(ignoring("MESSAGE_NOT_FOUND", "INVALID_ID"));

/** @param {Morrow.GetTopicResponse} described @param {Name[]} names */
export async function findHeld({ topic, isDeadLetterTopic }, names) {
  const messages = [];
  /** The key that has more than a page, if one does. @type {string | undefined} */
  let crowded;
  for (const { key, id } of names) {
    // A leader of the first release lists nothing by key.
    const page = key === undefined ? undefined : await peek({ topic, key, distinct: true }).catch(ignoring("UNKNOWN_FIELD"));
    const one = page ? undefined : await get({ topic, key, id });
    messages.push(...(page?.messages ?? []), ...(one ? [one.message] : []));
    if (page?.nextPageToken) crowded = key;
  }
  // In SQS, a dead letter goes by its first id.
  const id = isDeadLetterTopic ? names.find((name) => name.id)?.id : undefined;
  const letters = id === undefined ? undefined : await peek({ topic, origin: { id } }).catch(ignoring("invalid_argument"));
  return {
    messages: distinct([...messages, ...(letters?.messages ?? [])]),
    crowded,
    unsearched: letters?.nextPageToken ? [topic] : [],
  };
}

/** Only those that died in this topic, whoever shares their topics. @param {Morrow.GetTopicResponse} described @param {Name[]} names */
export async function findLetters({ topic, subscriptions }, names) {
  const searched = subscriptions.filter((s) => subscriptions.length <= fewTopics || deadLetters(s) > 0);
  /** @type {{topic: string, message: Morrow.Message}[]} */
  const letters = [];
  /** The dead-letter topics that may have more. @type {Set<string>} */
  const unsearched = new Set();
  for (const letterTopic of new Set(searched.map((s) => s.config.deadLetterTopic))) {
    const inUse = searched.some((s) => s.config.deadLetterTopic === letterTopic && deadLetters(s) > 0);
    const found = [];
    for (const { key, id } of names) {
      const page = await peek({ topic: letterTopic, key, origin: { topic, id } }).catch(
        ignoring("not_found", "permission_denied", "invalid_argument"),
      );
      found.push(...(page?.messages ?? []));
      if (page ? page.nextPageToken : inUse) unsearched.add(letterTopic);
    }
    letters.push(...distinct(found).map((message) => ({ topic: letterTopic, message })));
  }
  return { letters, unsearched: [...unsearched] };
}

/** @param {Morrow.GetTopicResponse} described @param {Name[]} names */
export async function findHistory({ topic, config }, names) {
  const entries = [];
  /** @type {string | undefined} */
  let crowded;
  for (const { key, id } of config.retention ? names : []) {
    const page = await call("QueueService/History", { topic, pageSize, ...(id ? { id } : { key }) }).catch(
      ignoring("INVALID_ID"),
    );
    entries.push(...(page?.entries ?? []));
    if (page?.nextPageToken) crowded = key;
  }
  return { entries, crowded };
}

/** @param {string} topic @param {string} tag */
export async function isTag(topic, tag) {
  if (tag === "") return false;
  const page = await call("QueueService/Peek", { topic, tag, pageSize: 1 }).catch(ignoring("invalid_argument", "NEEDS_UPGRADE"));
  return Boolean(page?.messages.length);
}

// Questions that take more than one call.
import { call, CallError } from "./api.js";
/** @import { Span } from "./calendar.js" */

export const pageSize = 50;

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

/** A topic's row of the list. @param {string} topic The full name. */
export async function summaryOf(topic) {
  const [first] = (await call("AdminService/ListTopics", { prefix: topic, pageSize: 1 })).topics;
  if (first?.topic !== topic) throw new CallError("not_found", "", "TOPIC_NOT_FOUND");
  return first;
}

/**
 * A page of Peek. A filter that has to search gives short pages, and a few of those are joined.
 * @param {Omit<Morrow.PeekRequest, "pageSize">} request
 */
export async function peek(request) {
  const page = await call("QueueService/Peek", { ...request, pageSize });
  for (let calls = 1; calls < 4 && page.nextPageToken && page.messages.length < pageSize; calls++) {
    const more = await call("QueueService/Peek", {
      ...request,
      pageSize: pageSize - page.messages.length,
      pageToken: page.nextPageToken,
    });
    page.messages.push(...more.messages);
    page.nextPageToken = more.nextPageToken;
  }
  return page;
}

/**
 * Counts the held messages in spans that follow each other. A call takes steps of one length, so each run of those is one.
 * @param {string} topic @param {Span[]} spans
 */
export async function countDue(topic, spans) {
  /** @type {{from: number, length: number, steps: number}[]} */
  const runs = [];
  for (const { from, to } of spans) {
    const last = runs.at(-1);
    if (last?.length === to - from) last.steps++;
    else runs.push({ from, length: to - from, steps: 1 });
  }
  const forecasts = [];
  for (const { from, length, steps } of runs) {
    forecasts.push(
      await call("AdminService/GetForecast", { topic, from: new Date(from).toISOString(), step: `${length / 1000}s`, steps }),
    );
  }
  const counts = forecasts.flatMap((forecast) => forecast.messages);
  return {
    counted: spans.map((span, i) => ({ ...span, messages: Number(counts[i]) })),
    earlier: Number(forecasts[0]?.earlier),
    later: Number(forecasts.at(-1)?.later),
  };
}

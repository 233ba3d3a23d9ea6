// Schedules an order's timeout and waits until it is due, on Morrow's JSON API.
//
//   node examples/node/orders.mjs [HOST:PORT...]

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const addresses = process.argv.length > 2 ? process.argv.slice(2) : ["127.0.0.1:7420"];
const headers = { "Content-Type": "application/json" };
if (process.env.MORROW_TOKEN) headers.Authorization = `Bearer ${process.env.MORROW_TOKEN}`;

// Tries the nodes in turn, since any of them takes any call.
async function call(method, request) {
  const body = JSON.stringify(request);
  let failure;
  for (let attempt = 0; attempt < 20; attempt++) {
    const url = `http://${addresses[attempt % addresses.length]}/morrow.v1.QueueService/${method}`;
    try {
      const response = await fetch(url, { method: "POST", headers, body, signal: AbortSignal.timeout(15_000) });
      if (response.ok) return await response.json();
      failure = await response.text();
      if (![429, 503].includes(response.status)) break;
    } catch (error) {
      failure = error.cause ?? error;
    }
    await sleep(250);
  }
  throw new Error(`${method} failed: ${failure}`);
}

const topic = "example-orders";
const payload = Buffer.from('{"order":17}').toString("base64");
// With a requestId, a repeat of the call cannot schedule a second message.
await call("Schedule", { topic, requestId: randomUUID(), messages: [{ key: "order-17", payload, delay: "1s" }] });
console.log("scheduled order-17");

let messages = [];
while (messages.length === 0) ({ messages } = await call("Poll", { topic, wait: "10s" }));
for (const message of messages) console.log("due:", Buffer.from(message.payload, "base64").toString());
await call("Ack", { topic, receipts: messages.map((message) => message.receipt) });

// What is particular to Node. The scenarios that all clients share run from integration/sdk.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test, type TestContext } from "node:test";
import { Client, type NewMessage, type When } from "morrow-client";

/** A client of a server that answers probes, and never a call. */
async function silent(t: TestContext) {
  const server = createServer((request, response) => (request.method === "GET" ? response.end() : server.emit("call")));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const client = new Client({ addresses: [`127.0.0.1:${(server.address() as AddressInfo).port}`] });
  t.after(() => {
    client.close();
    server.close().closeAllConnections();
  });
  return { client, called: once(server, "call") };
}

await test("what would be taken for now is refused", async (t) => {
  const { client } = await silent(t);
  for (const message of [{ delay: 5 }, { delayMs: NaN }, { delayMs: "5" }, { deliverAt: new Date("never") }, { deliverAt: 5 }]) {
    await assert.rejects(client.schedule("t", message as NewMessage), TypeError);
  }
  for (const when of [undefined, {}, 5, new Date(NaN)]) {
    await assert.rejects(client.reschedule("t", { key: "k" }, when as When), TypeError);
  }
});

await test("a bad address or token is refused", () => {
  for (const addresses of [[], ["http://n1:7420"], ["n1"], ["n1:99999"], ["user@n1:7420"]]) {
    assert.throws(() => new Client({ addresses }), /address/);
  }
  assert.throws(() => new Client({ addresses: ["n1:7420"], token: "token\n" }), /line break/);
});

await test("a signal leaves the outcome unknown only once the change is sent", async (t) => {
  const [{ client, called }, stop, cause] = [await silent(t), new AbortController(), new Error("enough")];
  const sent = client.schedule("t", {}, { signal: stop.signal });
  await called;
  stop.abort(cause);
  await assert.rejects(sent, { name: "OutcomeUnknownError", code: "canceled", cause });
  await assert.rejects(client.schedule("t", {}, { signal: stop.signal }), { name: "RefusedError", code: "canceled" });
  await assert.rejects(client.get("t", { key: "k" }, { signal: AbortSignal.timeout(1) }), {
    name: "RefusedError",
    code: "deadline_exceeded",
  });
});

await test("closing the client ends its open calls", async (t) => {
  const { client, called } = await silent(t);
  const sent = client.schedule("t", {});
  await called;
  client.close();
  await assert.rejects(sent, { name: "OutcomeUnknownError", message: /closed/ });
});

await test("a producer that is cut short tells what was sent from what was not", async (t) => {
  const { client, called } = await silent(t);
  const producer = client.producer("t", { bufferBytes: 1000 });
  const first = await producer.send({});
  await called;
  const second = await producer.send({});
  await assert.rejects(producer.send({ payload: "x".repeat(1000) }, { signal: AbortSignal.timeout(1) }), {
    name: "RefusedError",
  });
  await assert.rejects(producer.close({ signal: AbortSignal.abort() }), { name: "OutcomeUnknownError", message: /^2 of/ });
  await assert.rejects(first.result, { name: "OutcomeUnknownError" });
  await assert.rejects(second.result, { name: "RefusedError" });
});

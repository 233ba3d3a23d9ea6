import assert from "node:assert/strict";
import { test } from "node:test";

import { QueueDoesNotExist, SQS } from "@aws-sdk/client-sqs";

const patience = 90_000;

/**
 * Asks clients_test.go, which runs the cluster.
 * @param {"follower" | "kill-leader"} path
 */
async function control(path) {
  const response = await fetch(new URL(path, process.env.CONTROL_URL), { method: "POST" });
  const answer = await response.text();
  assert.ok(response.ok, answer);
  return answer;
}

async function connect() {
  const { AWS_ACCESS_KEY_ID: accessKeyId = "", AWS_SECRET_ACCESS_KEY: secretAccessKey = "" } = process.env;
  const endpoint = await control("follower");
  return new SQS({ endpoint, region: "eu-west-1", credentials: { accessKeyId, secretAccessKey }, maxAttempts: 8 });
}

await test("a missing queue raises the typed error", async () => {
  const sqs = await connect();
  await assert.rejects(sqs.getQueueUrl({ QueueName: "missing" }), QueueDoesNotExist);
});

// The SDK checks the checksum of each body itself.
await test("a batch arrives whole but for its bad entry", async () => {
  const sqs = await connect();
  const { QueueUrl } = await sqs.createQueue({ QueueName: "node-batch" });
  assert.equal((await sqs.receiveMessage({ QueueUrl })).Messages, undefined);
  const MessageBody = "Grüße 😀";
  const MessageAttributes = { b: { DataType: "Binary", BinaryValue: new Uint8Array([0, 255]) } };
  const Entries = [
    { Id: "good", MessageBody, MessageAttributes },
    { Id: "bad", MessageBody: "\0" },
    { Id: "late", MessageBody, DelaySeconds: 30 * 86400 },
  ];
  const { Failed = [] } = await sqs.sendMessageBatch({ QueueUrl, Entries });
  assert.deepEqual(
    Failed.map((entry) => [entry.Id, entry.Code]),
    [["bad", "InvalidMessageContents"]],
  );
  const { Messages = [] } = await sqs.receiveMessage({ QueueUrl, MaxNumberOfMessages: 10, MessageAttributeNames: ["All"] });
  assert.deepEqual(
    Messages.map((message) => [message.Body, message.MessageAttributes]),
    [[MessageBody, MessageAttributes]],
  );
});

await test("nothing is lost as the leader dies", async () => {
  const sqs = await connect();
  const { QueueUrl } = await sqs.createQueue({ QueueName: "node-failover", Attributes: { VisibilityTimeout: "2" } });
  const owed = new Set("0123456789");
  for (const MessageBody of owed) {
    if (MessageBody === "5") await control("kill-leader");
    await sqs.sendMessage({ QueueUrl, MessageBody });
  }
  for (const deadline = Date.now() + patience; owed.size > 0 && Date.now() < deadline; ) {
    const { Messages = [] } = await sqs.receiveMessage({ QueueUrl, WaitTimeSeconds: 1 });
    for (const { Body = "", ReceiptHandle } of Messages) {
      await sqs.deleteMessage({ QueueUrl, ReceiptHandle });
      owed.delete(Body);
    }
  }
  assert.deepEqual([...owed], []);
});

// One try of a call on one node: the Connect protocol over HTTP/1.1.
import http from "node:http";
import https from "node:https";
import { TLSSocket } from "node:tls";
import { fromBinary } from "@bufbuild/protobuf";
import { closed, type Failure, MorrowError, textOf } from "./errors.js";
import { RefusalSchema } from "./gen/morrow/v1/refusal_pb.js";
import type { ClientOptions } from "./options.js";
import { partitionsHeader } from "./partitions.js";
import { after, now, onAbort } from "./time.js";

const contentType = "application/proto";
const connectTimeoutMs = 3000;
// A frozen node still accepts connections, and a long poll is silent too. A probe tells them apart.
const probeAfterMs = 1500;
const probeTimeoutMs = 3000;
// Less than a node's, so that it never closes a connection under a call.
const idleTimeoutMs = 60_000;
const maxConnections = 256;
const codes: Record<number, string> = { 400: "internal", 401: "unauthenticated", 403: "permission_denied", 404: "unimplemented" };

export interface Attempt {
  readonly address: string;
  /** If not, the node cannot have seen the call. */
  connected?: boolean;
  answered?: boolean;
  /** The node's certificate does not verify. */
  untrusted?: boolean;
  leader?: string;
  /** Has the node say where the topic's partitions are, which is then in `layout`. */
  readonly asksLayout: boolean;
  layout?: string;
}

/** The calls that one node has yet to answer: what ends each, and when it began. */
type OpenCalls = Map<(why: string) => void, number>;

export class Transport {
  closed = false;
  readonly #request: typeof http.request;
  readonly #scheme: string;
  readonly #calls: http.Agent;
  /** Apart, so that probes never queue behind calls. */
  readonly #probes: http.Agent;
  readonly #headers: http.OutgoingHttpHeaders = { "content-type": contentType, "connect-protocol-version": "1" };
  readonly #open = new Map<string, OpenCalls>();

  constructor({ tls, token }: ClientOptions) {
    if (token && /\p{Cc}|[^\0-\xff]/u.test(token))
      throw new TypeError("the token has a line break or another character that no header may");
    if (token) this.#headers.authorization = `Bearer ${token}`;
    const pool = { keepAlive: true, timeout: idleTimeoutMs, maxSockets: maxConnections };
    const agent = () => (tls ? new https.Agent({ ...(tls === true ? {} : tls), ...pool }) : new http.Agent(pool));
    [this.#request, this.#scheme] = tls ? [https.request, "https"] : [http.request, "http"];
    [this.#calls, this.#probes] = [agent(), agent()];
  }

  /** Throws a plain MorrowError, which says nothing yet of the outcome. */
  async post(attempt: Attempt, path: string, body: Uint8Array, limitMs: number, signal?: AbortSignal): Promise<Buffer> {
    if (this.closed) throw new MorrowError(closed);
    const { address } = attempt;
    const headers = { ...this.#headers, "content-length": body.length };
    const request = this.#request(`${this.#scheme}://${address}${path}`, { method: "POST", agent: this.#calls, headers });
    if (attempt.asksLayout) request.setHeader(partitionsHeader, "?");
    if (Number.isFinite(limitMs)) request.setHeader("connect-timeout-ms", Math.max(1, Math.floor(limitMs)));
    const cleanUps: (() => unknown)[] = [];
    attempt.answered = false;
    try {
      return await new Promise<Buffer>((resolve, reject) => {
        const fail = (cause: unknown) => {
          reject(
            new MorrowError({
              code: "unavailable",
              message: `${address}: ${textOf(cause)}`,
              cause: cause instanceof Error ? cause : undefined,
            }),
          );
          request.destroy();
        };
        request.on("error", (error) => {
          attempt.untrusted =
            !attempt.connected && request.socket instanceof TLSSocket && Boolean(request.socket.authorizationError);
          fail(error);
        });
        request.on("socket", (socket) => {
          if (!socket.connecting) return void (attempt.connected = true);
          const connected = after(connectTimeoutMs, () => fail("no connection in time"));
          cleanUps.push(connected);
          socket.once(socket instanceof TLSSocket ? "secureConnect" : "connect", () => {
            attempt.connected = true;
            connected();
          });
        });
        request.on("response", (response) => {
          [attempt.answered, attempt.leader] = [true, String(response.headers["morrow-leader"] ?? "")];
          attempt.layout = String(response.headers[partitionsHeader] ?? "");
          const chunks: Buffer[] = [];
          response.on("data", (chunk: Buffer) => chunks.push(chunk)).on("error", fail);
          response.on("end", () => {
            const [status = 0, content] = [response.statusCode, Buffer.concat(chunks)];
            if (status === 200 && response.headers["content-type"] === contentType) resolve(content);
            else reject(new MorrowError(failureIn(status, content)));
          });
        });
        request.end(body);
        cleanUps.push(
          after(limitMs, () => fail("no answer in time")),
          onAbort(signal, () => fail("aborted")),
          this.#watch(address, fail),
        );
      });
    } finally {
      for (const cleanUp of cleanUps) cleanUp();
    }
  }

  close(): void {
    this.closed = true;
    for (const calls of this.#open.values()) for (const fail of calls.keys()) fail(closed.message);
    this.#calls.destroy();
    this.#probes.destroy();
  }

  /** Fails the call if its node freezes. Returns what ends the watch. */
  #watch(address: string, fail: (why: string) => void): () => unknown {
    const calls = (this.#open.get(address) ?? (new Map() as OpenCalls)).set(fail, now());
    if (!this.#open.has(address)) {
      this.#open.set(address, calls);
      void this.#probeWhileOpen(address, calls);
    }
    return () => calls.delete(fail);
  }

  async #probeWhileOpen(address: string, calls: OpenCalls): Promise<void> {
    for (let probed = -Infinity; calls.size > 0;) {
      const [oldest = 0] = calls.values();
      if (now() - Math.max(probed, oldest) >= probeAfterMs) {
        if (await this.#isFrozen(address)) for (const fail of calls.keys()) fail("the node does not answer");
        probed = now();
      }
      await new Promise((resolve) => setTimeout(resolve, probeAfterMs / 4).unref());
    }
    this.#open.delete(address);
  }

  /** A node that is stopping refuses connections, and still answers its calls. So only silence counts. */
  #isFrozen(address: string): Promise<boolean> {
    return new Promise((resolve) => {
      const signal = AbortSignal.timeout(probeTimeoutMs);
      const request = this.#request(`${this.#scheme}://${address}/healthz`, { agent: this.#probes, signal }, (response) => {
        response.on("error", () => undefined).resume();
        resolve(false);
      });
      request.on("error", () => resolve(signal.aborted)).end();
    });
  }
}

function failureIn(status: number, content: Buffer): Failure {
  try {
    const body = JSON.parse(content.toString()) as {
      code?: unknown;
      message?: unknown;
      details?: { type: string; value: string }[];
    };
    const detail = body.details?.find(({ type }) => type === RefusalSchema.typeName);
    const { reason, field } = fromBinary(RefusalSchema, Buffer.from(detail?.value ?? "", "base64"));
    if (status !== 200 && typeof body.code === "string")
      return { code: body.code, message: textOf(body.message ?? body.code), reason, field };
  } catch {
    // A proxy's own page.
  }
  const code = [429, 502, 503, 504].includes(status) ? "unavailable" : (codes[status] ?? "unknown");
  return { code, message: `HTTP status ${status}, and no answer of a node's` };
}

// A JSON-RPC 2.0 peer: one JSON text a line, requests in both directions at once, and cancellation.

import type { Readable, Writable } from "node:stream";

type Methods = Record<string, (params: any, signal: AbortSignal) => unknown>;

const CANCEL = "$/cancel";
export const PING = "$/ping";
const PING_MS = 500;
const MOST_MISSED_PINGS = 10; // counted, not timed, so that a machine that slept is no silence

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export class Peer {
  methods: Methods = {};
  /** Called when the other side has not answered for a while after a cancellation. */
  onSilence = () => {};
  closed?: Error;
  private sent = 0;
  private received = 0;
  private awaited = new Map<number, PromiseWithResolvers<any>>();
  private serving = new Map<number, AbortController>();

  constructor(
    input: Readable,
    private output: Writable,
  ) {
    let unfinished = "";
    // Not readline, which also breaks lines at U+2028.
    input.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = chunk.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop()!;
      for (const line of lines) void this.receive(line);
    });
    output.on("error", () => {}); // the process's exit says why
  }

  /** A cancelled request is still answered, so the caller knows when the work has really stopped. */
  async request(method: string, params?: unknown, signal?: AbortSignal): Promise<any> {
    if (this.closed) throw this.closed;
    signal?.throwIfAborted();
    const id = ++this.sent;
    const reply = Promise.withResolvers();
    let watchdog: NodeJS.Timeout | undefined;
    const cancel = () => {
      this.notify(CANCEL, { id });
      watchdog = this.watchForSilence();
    };
    this.awaited.set(id, reply);
    signal?.addEventListener("abort", cancel);
    try {
      this.send({ id, method, params });
      return await reply.promise;
    } finally {
      clearInterval(watchdog);
      this.awaited.delete(id);
      signal?.removeEventListener("abort", cancel);
    }
  }

  notify(method: string, params?: unknown) {
    this.send({ method, params });
  }

  close(reason: Error) {
    this.closed ??= reason;
    for (const reply of this.awaited.values()) reply.reject(reason);
    for (const work of this.serving.values()) work.abort();
  }

  private watchForSilence() {
    let [heard, missed] = [this.received, 0];
    const ping = () => {
      missed = this.received === heard ? missed + 1 : 0;
      heard = this.received;
      if (missed >= MOST_MISSED_PINGS) this.onSilence();
      else this.request(PING).catch(() => {});
    };
    return setInterval(ping, PING_MS).unref();
  }

  private send(message: object) {
    if (this.closed) return;
    this.output.cork(); // messages that follow each other go in one write, and wake Python once
    process.nextTick(() => this.output.uncork());
    this.output.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  private async receive(line: string) {
    if (!line.startsWith('{"jsonrpc"')) return; // something that Python's own start-up printed
    const { id, method, params, result, error } = JSON.parse(line);
    this.received++;
    if (method === CANCEL) return this.serving.get(params.id)?.abort();
    if (!method)
      return error ? this.awaited.get(id)?.reject(new Error(error.message)) : this.awaited.get(id)?.resolve(result);
    const work = new AbortController();
    if (id !== undefined) this.serving.set(id, work);
    try {
      const result = (await this.methods[method](params, work.signal)) ?? null;
      if (id !== undefined) this.send({ id, result });
    } catch (error) {
      if (id !== undefined) this.send({ id, error: { code: -32000, message: messageOf(error) } });
    } finally {
      this.serving.delete(id);
    }
  }
}

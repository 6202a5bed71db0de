// The bridge for one Pi session. It keeps Python running, and runs the commands that Python registers.

import type { AgentSession, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { Gate } from "./agent/gate.ts";
import { holdCommands, type Rewrite } from "./agent/internals.ts";
import { OwnConversation } from "./agent/own.ts";
import { watchInterruptions } from "./interruptions.ts";
import { readRecord, recordPath } from "./last-start.ts";
import { methodsOf } from "./methods.ts";
import { args, packagesOf, trustOf } from "./project.ts";
import { type Parameters, PROTOCOL } from "./protocol.ts";
import { Python } from "./python.ts";
import { messageOf, type Peer, PING } from "./rpc.ts";

const LEAST_LIFE_MS = 10_000; // a Python that was started again and dies sooner is left dead

export class Bridge {
  readonly user: OwnConversation;
  /** What is registered with Pi outlives a Python that dies. These undo the rest, when it does. */
  readonly leftovers = new Set<() => unknown>();
  readonly commands = new Map<string, unknown>();
  readonly listeners = new Map<string, () => void>();
  rules: Parameters["request.rules"] = [];
  /** Whether Python has work that no command waits for, such as a loop. It is then started again at once. */
  hasBackgroundWork = false;
  private python?: Python;
  private ready?: Promise<Peer>;
  /** Python's start, if Pi has gone ahead of it. */
  private held?: Promise<unknown>;
  private record?: string;
  private running = new Set<AbortController>();
  private undo: (() => void)[];
  private end = new AbortController();
  /** Aborted when the session ends, after which no model is asked anything. */
  readonly ending = this.end.signal;

  constructor(
    readonly pi: ExtensionAPI,
    readonly context: ExtensionContext,
    readonly host: AgentSession,
  ) {
    this.user = new OwnConversation(host, new Gate(pi, host, this.request.bind(this)), this.rewrite);
    this.undo = [...watchInterruptions(this), ...this.user.undo];
  }

  /** Starts the session in Python, for the first time or because Python has died. */
  start(reason: string, python = new Python()) {
    const { context, host } = this;
    this.python = python;
    python.peer.methods = methodsOf(this, python);
    python.adopt((line) => this.tell(line, "info"));
    const staysDeadUntil = reason === "restart" ? Date.now() + LEAST_LIFE_MS : 0;
    void python.ended.then(() => {
      for (const undo of this.leftovers) if (this.leftovers.delete(undo) && !this.ending.aborted) undo();
      const isWanted = this.hasBackgroundWork && Date.now() > staysDeadUntil;
      if (isWanted) this.request(PING, null).catch(() => {}); // the next command says what is wrong
    });
    const session = {
      protocol: PROTOCOL,
      reason,
      cwd: context.cwd,
      agentDir: getAgentDir(),
      mode: context.mode,
      trust: trustOf(host),
      packages: packagesOf(host),
      removedTools: (args.tools ?? []).filter((entry) => entry.startsWith("-")).map((entry) => entry.slice(1)),
      findsExtensions: !args.noExtensions,
      flags: Object.fromEntries(host.extensionRunner.getFlagValues()),
      settings: this.pi.getSettings(),
      commands: this.otherCommands(),
      tools: this.pi.getAllTools().map(({ name }) => name),
    };
    const isPlain = !context.hasUI && !host.messages.length && !args.messages.some((text) => text.startsWith("/"));
    this.record = isPlain ? recordPath([session, python.identity]) : undefined;
    const own = { id: host.sessionId, argv: process.argv, record: this.record };
    return (this.ready = python.peer.request("session.start", { ...session, ...own }).then(() => python.peer));
  }

  /** With a record of the last start, only commands and tool calls wait for Python. Without, all of Pi does. */
  waitOrHold(started: Promise<unknown>) {
    const record = this.record && readRecord(this.record);
    if (!record) return started;
    this.held = started;
    this.rules = record.rules;
    for (const tool of record.tools) this.python!.peer.methods["tool.add"](tool, this.ending);
    this.undo.unshift(holdCommands(this.host, started));
    this.pi.on("tool_execution_start", async () => void (await started));
  }

  async stop() {
    this.end.abort();
    await this.held;
    await this.python?.stop();
    for (const undo of this.undo.splice(0)) undo();
    for (const undo of this.leftovers) undo();
  }

  /** Starts Python again if it has died. */
  async request(method: string, params: unknown, signal?: AbortSignal) {
    const { exitCode, signalCode } = this.python?.child ?? {};
    if (signalCode || typeof exitCode === "number") await this.python!.ended; // its pipes close a moment later
    if (this.ending.aborted) throw new Error("The session has ended");
    const peer = await (this.python?.peer.closed ? this.start("restart") : this.ready!);
    return peer.request(method, params, signal);
  }

  /** Passes a request's messages through Python's rules. If Python fails, they go as they are. */
  private rewrite: Rewrite = async ({ api, provider, id, name, baseUrl }, messages, signal) => {
    for (const { models, role, run } of this.rules) {
      if (!new RegExp(models, "i").test([api, provider, id, name, baseUrl].join(" "))) continue;
      const wanted = messages.map((message) => (!role || message.role === role ? message : null));
      const given: typeof wanted = await this.request(run, wanted, signal).catch(() => wanted);
      messages = given.map((message, index) => message ?? messages[index]);
    }
    return messages;
  };

  /** Runs a command until it ends, or until Esc, `abort` or Ctrl+C cancels it. */
  async runCommand(method: string, text: string, signal?: AbortSignal) {
    const run = new AbortController();
    const interrupted = () => {
      this.cancelCommands();
      void reply.then(() => this.stop()).finally(() => process.exit(130));
    };
    const reply = this.request(method, { text }, signal ? AbortSignal.any([signal, run.signal]) : run.signal).catch(
      (error) => {
        if (this.ending.aborted || (run.signal.aborted && !this.python?.peer.closed)) return;
        this.tell(messageOf(error), "error");
        if (!this.context.hasUI) process.exitCode = 1;
      },
    );
    this.running.add(run);
    if (!this.context.hasUI) process.on("SIGINT", interrupted);
    await reply;
    process.off("SIGINT", interrupted);
    this.running.delete(run);
  }

  otherCommands() {
    return this.pi.getCommands().filter(({ name, source }) => source !== "extension" || !this.commands.has(name));
  }

  tell(text: string, level: "info" | "error") {
    if (!this.ending.aborted && this.context.hasUI) this.context.ui.notify(text, level);
    else console.error(text);
  }

  /** Tells whether any command was running. */
  cancelCommands() {
    // A command that has been cancelled already is cleaning up, which a second Esc ends.
    if ([...this.running].some((run) => run.signal.aborted)) this.python?.peer.notify("session.insist");
    for (const run of this.running) run.abort();
    return this.running.size > 0;
  }
}

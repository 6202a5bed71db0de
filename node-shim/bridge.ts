// The bridge for one Pi session. It keeps Python running, and runs the commands that Python registers.

import {
  type AgentSession,
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  parseArgs,
} from "@earendil-works/pi-coding-agent";
import { OwnConversation } from "./borrow.ts";
import { Gate } from "./gate.ts";
import { watchInterruptions } from "./interruptions.ts";
import type { Link } from "./link.ts";
import { methodsOf } from "./methods.ts";
import { packagesOf, trustOf } from "./project.ts";
import { PROTOCOL } from "./protocol.ts";
import { Python } from "./python.ts";
import { messageOf, type Peer } from "./rpc.ts";

export class Bridge implements Link {
  readonly user: OwnConversation;
  readonly leftovers = new Set<() => unknown>();
  readonly commands = new Map<string, unknown>();
  readonly listeners = new Map<string, () => void>();
  private python?: Python;
  private ready?: Promise<Peer>;
  private running = new Set<AbortController>();
  private undo: (() => void)[];
  private end = new AbortController();
  readonly ending = this.end.signal;

  constructor(
    readonly pi: ExtensionAPI,
    readonly context: ExtensionContext,
    readonly host: AgentSession,
  ) {
    this.user = new OwnConversation(host, new Gate(pi, host));
    this.undo = [...watchInterruptions(this), () => this.user.release()];
  }

  /** Starts the session in Python, for the first time or because Python has died. */
  start(reason: string, python = new Python()) {
    const { context, host } = this;
    this.python = python;
    python.peer.methods = methodsOf(this, python);
    python.adopt((line) => this.tell(line, "info"));
    void python.ended.then(() => {
      for (const undo of this.leftovers) if (this.leftovers.delete(undo) && !this.hasStopped) undo();
    });
    const session = {
      protocol: PROTOCOL,
      reason,
      id: host.sessionId,
      cwd: context.cwd,
      agentDir: getAgentDir(),
      mode: context.mode,
      trust: trustOf(host),
      packages: packagesOf(host),
      removedTools: this.user.gate.removed,
      findsExtensions: !parseArgs(process.argv.slice(2)).noExtensions,
      flags: Object.fromEntries(host.extensionRunner.getFlagValues()),
      settings: this.pi.getSettings(),
      commands: this.otherCommands(),
      tools: this.pi.getAllTools().map(({ name }) => name),
    };
    return (this.ready = python.peer.request("session.start", session).then(() => python.peer));
  }

  async stop() {
    this.end.abort();
    await this.python?.stop();
    for (const undo of this.undo.splice(0)) undo();
    for (const undo of this.leftovers) undo();
  }

  async request(method: string, params: unknown, signal?: AbortSignal) {
    if (this.hasStopped) throw new Error("The session has ended");
    const peer = await (this.python?.peer.closed ? this.start("restart") : this.ready!);
    return peer.request(method, params, signal);
  }

  async runCommand(method: string, text: string, signal?: AbortSignal) {
    const run = new AbortController();
    const interrupted = () => {
      this.cancelCommands();
      void reply.then(() => this.stop()).finally(() => process.exit(130));
    };
    const reply = this.request(method, { text }, signal ? AbortSignal.any([signal, run.signal]) : run.signal).catch(
      (error) => {
        if (this.hasStopped || (run.signal.aborted && !this.python?.peer.closed)) return;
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

  private get hasStopped() {
    return this.ending.aborted;
  }

  otherCommands() {
    return this.pi.getCommands().filter(({ name, source }) => source !== "extension" || !this.commands.has(name));
  }

  tell(text: string, level: "info" | "error") {
    if (!this.hasStopped && this.context.hasUI) this.context.ui.notify(text, level);
    else console.error(text);
  }

  cancelCommands() {
    // A command that has been cancelled already is cleaning up, which a second Esc ends.
    if ([...this.running].some((run) => run.signal.aborted)) this.python?.peer.notify("session.insist");
    for (const run of this.running) run.abort();
    return this.running.size > 0;
  }
}

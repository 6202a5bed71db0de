// The bridge for one Pi session. It keeps Python running, and runs the commands that Python registers.

import {
  type AgentSession,
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  getShellConfig,
  parseArgs,
} from "@earendil-works/pi-coding-agent";
import { Conversation } from "./conversation.ts";
import { watchInterruptions } from "./interruptions.ts";
import { methodsOf } from "./methods.ts";
import { Python } from "./python.ts";
import { messageOf, type Peer } from "./rpc.ts";

export const PROTOCOL = 1;

export class Bridge {
  readonly user: Conversation;
  /** What is registered with Pi outlives a Python that dies. These undo the rest, when it does. */
  readonly leftovers = new Set<() => unknown>();
  readonly commands = new Map<string, unknown>();
  readonly listeners = new Map<string, () => void>();
  private python?: Python;
  private ready?: Promise<Peer>;
  private running = new Set<AbortController>();
  private undo: (() => void)[];
  private hasStopped = false;

  constructor(
    readonly pi: ExtensionAPI,
    readonly context: ExtensionContext,
    readonly host: AgentSession,
  ) {
    this.user = new Conversation(host);
    this.undo = [this.user.release, ...watchInterruptions(this)];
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
      isTrusted: context.isProjectTrusted(),
      findsExtensions: !parseArgs(process.argv.slice(2)).noExtensions,
      flags: Object.fromEntries(host.extensionRunner.getFlagValues()),
      settings: this.pi.getSettings(),
      commands: this.otherCommands(),
      tools: this.pi.getAllTools().map(({ name }) => name),
    };
    return (this.ready = python.peer.request("session.start", session).then(() => python.peer));
  }

  async stop() {
    this.hasStopped = true;
    for (const undo of this.undo) undo();
    await this.python?.stop();
    for (const undo of this.leftovers) undo();
  }

  async request(method: string, params: unknown, signal?: AbortSignal) {
    if (this.hasStopped) throw new Error("The session has ended");
    const peer = await (this.python?.peer.closed ? this.start("restart") : this.ready!);
    return peer.request(method, params, signal);
  }

  /** Runs a command until it ends, or until Esc, `abort` or Ctrl+C cancels it. */
  async runCommand(method: string, text: string, signal?: AbortSignal) {
    const run = new AbortController();
    const interrupted = () =>
      void (this.cancelCommands(), reply.then(() => this.stop()).finally(() => process.exit(130)));
    const reply = this.request(method, { text }, signal ? AbortSignal.any([signal, run.signal]) : run.signal).catch(
      (error) => {
        if (this.hasStopped || (run.signal.aborted && !this.python?.peer.closed)) return;
        this.tell(messageOf(error), "error");
        if (!this.context.hasUI) process.exitCode = 1;
      },
    );
    this.running.add(run);
    if (!this.context.hasUI) process.once("SIGINT", interrupted);
    await reply;
    process.off("SIGINT", interrupted);
    this.running.delete(run);
  }

  otherCommands() {
    return this.pi.getCommands().filter(({ name, source }) => source !== "extension" || !this.commands.has(name));
  }

  shell() {
    const settings = this.host.settingsManager;
    return { ...getShellConfig(settings.getShellPath()), prefix: settings.getShellCommandPrefix() ?? "" };
  }

  tell(text: string, level: "info" | "error") {
    if (!this.hasStopped && this.context.hasUI) this.context.ui.notify(text, level);
    else console.error(text);
  }

  /** Tells whether there were any. */
  cancelCommands() {
    for (const run of this.running) run.abort();
    return this.running.size > 0;
  }
}

// A conversation with a model. Its hooks are installed once, and pass on to those of the active run.

import type { AgentMessage, AgentTool, ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { Usage } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { CompactionMessage } from "../protocol.ts";
import { type Gate, NO_MESSAGE, type Scope } from "./gate.ts";
import { addTemporaryTools, installHooks, isSettling, lineUp } from "./internals.ts";
import type { Hooks, Rewrite, Undo } from "./internals.ts";

/** A turn, or a run with fewer tools. */
export type ActiveRun = Partial<Hooks> & Scope & { offered?: string[] };

export class Conversation {
  active?: ActiveRun;
  /** Settles when the turns asked for so far are over. */
  queue: Promise<unknown> = Promise.resolve();
  /** How many of them are not over. */
  turns = 0;
  /** What a person has said to the model, and it has yet to hear. */
  readonly steering: string[] = [];
  /** The latest that the person asked for. It settles when that is over. */
  compaction?: Promise<unknown>;
  /** Shared by conversations that start alike, in the place of their own ids. */
  cacheKey?: string;
  /** For each call that the gate is making here. */
  readonly scopes = new Map<string, Scope>();
  /** For a call that outlasts its turn. */
  idleScope?: Scope;
  readonly toolHooks;
  /** The steps that give the session back as it was. */
  readonly undo: Undo[];

  constructor(
    readonly session: AgentSession,
    readonly gate: Gate,
    readonly rewrite: Rewrite,
  ) {
    const { beforeToolCall, afterToolCall } = session.agent;
    this.toolHooks = { beforeToolCall, afterToolCall };
    this.undo = [installHooks(session, () => this.active, rewrite, NO_MESSAGE), gate.bind(this)];
  }

  /** A call that a tool such as `codemode` makes has that tool's scope, and is not made by code. */
  scopeOf(id: string): Scope | undefined {
    const parent = this.scopes.get(id.split("/")[0]);
    return this.scopes.get(id) ?? (parent ? { ...parent, isByCode: false } : (this.active ?? this.idleScope));
  }

  abort() {
    void this.session.abort();
  }

  /** Takes what each request and tool has used. */
  spent(provider: string, model: string, usage: Usage) {}

  async untilIdle(signal: AbortSignal) {
    const { session } = this;
    const aborted = new Promise((resolve) => signal.addEventListener("abort", resolve));
    const settled = () => new Promise((resolve) => lineUp(session, async () => void setImmediate(resolve)));
    while (!signal.aborted && (!session.isIdle || isSettling(session))) {
      await Promise.race([session.isIdle ? settled() : session.waitForIdle(), aborted]);
    }
  }

  /** Until the result is called, the model has just these tools. */
  offerTools(offered: string[], temporary: AgentTool[]): Undo {
    const remove = addTemporaryTools(this.session, temporary);
    this.session.setActiveToolsByName(offered);
    return remove;
  }

  /** Gives the function that switches back. A model or a level that the person picks meanwhile stays. */
  async switchModel(name: string | null, thinking: ThinkingLevel | null): Promise<(() => Promise<void>) | undefined> {
    const { session } = this;
    const { model, thinkingLevel } = session;
    const [, provider, id] = name?.match(/^([^/]*)\/(.*)$/) ?? [];
    const wanted = name ? session.modelRuntime.getModel(provider, id) : model;
    if (!wanted) throw new Error(name ? `Pi has no model ${name}` : "No model is selected");
    const isWanted = () => wanted.provider === session.model?.provider && wanted.id === session.model.id;
    const differs = !isWanted();
    if (!differs && !thinking) return;
    if (differs) await session.setModel(wanted);
    session.setThinkingLevel(thinking ?? thinkingLevel);
    const pinned = session.thinkingLevel;
    return async () => {
      const level = session.thinkingLevel === pinned ? thinkingLevel : session.thinkingLevel;
      if (differs && model && isWanted()) await session.setModel(model);
      session.setThinkingLevel(level);
    };
  }

  /** Adds history, and starts no turn. */
  append(messages: (AgentMessage | CompactionMessage)[]) {
    const manager = this.session.sessionManager;
    for (const message of messages) {
      if (message.role === "custom") {
        manager.appendCustomMessageEntry(message.customType, message.content, message.display, message.details);
      } else if (message.role !== "compactionSummary") {
        manager.appendMessage(message as any);
      } else {
        const said = manager.getBranch().filter((entry) => entry.type === "message" && isSaid(entry.message));
        const { summary, tokensBefore, kept } = message as CompactionMessage;
        manager.appendCompaction(summary, kept ? (said.slice(-kept)[0]?.id ?? null) : null, tokensBefore);
      }
    }
    this.session.refreshContext();
  }

  /** What `append` takes for the compaction that has just been made. */
  describeCompaction({ summary, tokensBefore }: { summary: string; tokensBefore: number }): CompactionMessage {
    return { role: "compactionSummary", summary, tokensBefore, kept: this.session.messages.filter(isSaid).length };
  }
}

/** Whether a message is a part of what a model is shown as the conversation. */
export function isSaid(message: AgentMessage) {
  if (message.role === "assistant") return !["error", "aborted"].includes(message.stopReason);
  return message.role === "user" || message.role === "toolResult";
}

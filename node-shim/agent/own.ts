// The person's own conversation. Their tools and model come back after a turn, and after a crash in one.

import { EventEmitter } from "node:events";
import type { AgentTool, ThinkingLevel } from "@earendil-works/pi-agent-core";
import { getCurrentTools } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { Conversation } from "./conversation.ts";
import type { Gate } from "./gate.ts";
import { hasLinedUp, isSettling, lineUp, maskTools, resetActiveTools } from "./internals.ts";
import type { Hooks, Rewrite, Undo } from "./internals.ts";

const LOADOUT_ENTRY = "python-tool-loadout";
const MODEL_ENTRY = "python-model-pin";

export class OwnConversation extends Conversation {
  /** Set while we are the ones who abort, so that it is not taken for the person's doing. */
  isAborting = false;
  /** The session's own model and level, while a turn has others. */
  usual?: Pick<AgentSession, "model" | "thinkingLevel">;
  /** Emits `tools` when an extension has changed them. */
  readonly changes = new EventEmitter().setMaxListeners(0);
  private offer?: { usual: string[]; offered: string[]; temporary: AgentTool[]; remove: Undo };
  private lastLoadout = "";

  constructor(session: AgentSession, gate: Gate, rewrite: Rewrite) {
    super(session, gate, rewrite);
    // While the model is offered other tools, extensions still see and change the usual ones.
    const aside = (change: () => void) => {
      const offer = this.endOffer();
      change();
      if (offer) this.offerTools(offer.offered, offer.temporary);
      this.changes.emit("tools");
    };
    this.undo.push(maskTools(session, () => this.offer?.usual, aside));
  }

  /** Does something that makes Pi abort the run that is under way. */
  interrupt<T>(action: () => T): T {
    this.isAborting = true;
    try {
      return action();
    } finally {
      this.isAborting = false;
    }
  }

  override abort() {
    this.interrupt(() => super.abort());
  }

  override offerTools(offered: string[], temporary: AgentTool[]): Undo {
    const usual = this.session.getActiveToolNames();
    const loadout = { version: 1, usual, offered };
    if (this.lastLoadout !== JSON.stringify(loadout))
      this.session.sessionManager.appendCustomEntry(LOADOUT_ENTRY, loadout);
    this.lastLoadout = JSON.stringify(loadout);
    this.offer = { usual, offered, temporary, remove: super.offerTools(offered, temporary) };
    return () => void this.endOffer();
  }

  override async switchModel(name: string | null, thinking: ThinkingLevel | null) {
    const { model, thinkingLevel, sessionManager } = this.session;
    const usual = model && `${model.provider}/${model.id}`;
    if ((!name || name === usual) && !thinking) return super.switchModel(name, thinking);
    sessionManager.appendCustomEntry(MODEL_ENTRY, { version: 1, usual, thinkingLevel, pinned: name ?? usual });
    const switchBack = await super.switchModel(name, thinking);
    this.usual = { model, thinkingLevel };
    return async () => {
      this.usual = undefined;
      await switchBack?.();
      sessionManager.appendCustomEntry(MODEL_ENTRY, { version: 1 });
    };
  }

  /** Pi takes a reopened session's tools and model from its transcript, where a turn's may be the last word. */
  async recover() {
    const { session } = this;
    this.lastLoadout = "";
    const loadout = this.lastEntry(LOADOUT_ENTRY);
    const current = getCurrentTools(session.messages as any).map(({ name }) => name);
    if (loadout && current.sort().join() === loadout.offered.toSorted().join()) {
      session.setActiveToolsByName(loadout.usual);
    }
    const pin = this.lastEntry(MODEL_ENTRY);
    if (!pin?.pinned || this.usual) return;
    if (pin.pinned === `${session.model?.provider}/${session.model?.id}`) {
      await super.switchModel(pin.usual, pin.thinkingLevel).catch(() => {}); // that model may have gone
    }
    session.sessionManager.appendCustomEntry(MODEL_ENTRY, { version: 1 });
  }

  /**
   * Starts a run that nobody typed, with a custom message, but only if the conversation has nothing else to do.
   * Tells whether it starts. With `tools`, it may call those and no others.
   */
  startRun(message: any, tools: string[] | null, offered: string[]) {
    const { session } = this;
    const hasQueue = isSettling(session) ? hasLinedUp(session) : session.pendingMessageCount > 0;
    if (this.turns || !session.isIdle || hasQueue) return false;
    const run = async () => {
      const lift = tools ? this.limitTools(tools, offered) : () => {};
      const finish = () => {
        lift();
        queueMicrotask(stop); // Pi is going through its list of listeners
      };
      const stop = session.subscribe(({ type }) => type === "agent_settled" && finish());
      await session.sendCustomMessage(message, { deliverAs: "steer", triggerTurn: true }).catch(finish);
    };
    if (isSettling(session)) lineUp(session, run);
    else void run();
    return true;
  }

  private limitTools(tools: string[], offered: string[]): Undo {
    const lift = this.offerTools(offered, []);
    // Another extension may make more tools active in the meantime.
    const refusal = (name: string) => ({ block: true, reason: `Tool ${name} is not available in this run` });
    const beforeToolCall: Hooks["beforeToolCall"] = async (next, call, signal) =>
      tools.includes(call.toolCall.name) ? next(call, signal) : refusal(call.toolCall.name);
    this.active = { reach: tools, beforeToolCall };
    return () => {
      this.active = undefined;
      lift();
    };
  }

  private endOffer() {
    const { offer, session } = this;
    this.offer = undefined;
    if (!offer) return;
    offer.remove();
    resetActiveTools(session, offer.usual);
    return offer;
  }

  private lastEntry(type: string): any {
    const entry = this.session.sessionManager.getBranch().findLast((e) => e.type === "custom" && e.customType === type);
    return entry?.type === "custom" ? entry.data : undefined;
  }
}

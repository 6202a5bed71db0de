// The tools and the model that one turn runs with. The person's own come back afterwards.

import type { AgentTool, ThinkingLevel } from "@earendil-works/pi-agent-core";
import { getCurrentTools } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Conversation } from "./conversation.ts";
import { lendTools, patch } from "./internals.ts";

const LOADOUT_ENTRY = "python-tool-loadout";
const lastLoadouts = new WeakMap<AgentSession, string>();

/** Pi takes a reopened session's tools from its transcript, where a turn's narrow set may be the last word. */
export function restoreUsualTools(session: AgentSession) {
  lastLoadouts.delete(session);
  const entry = session.sessionManager
    .getBranch()
    .findLast((e) => e.type === "custom" && e.customType === LOADOUT_ENTRY);
  if (entry?.type !== "custom") return;
  const { usual, offered } = entry.data as Record<string, string[]>;
  const current = getCurrentTools(session.messages as any).map(({ name }) => name);
  if (current.sort().join() === offered.toSorted().join()) session.setActiveToolsByName(usual);
}

/** Until the result is called, extensions see and change the usual tools, and the model has those on offer. */
export function offerTools(session: AgentSession, offered: string[], lent: AgentTool[]) {
  let usual: string[], takeBack: () => void;
  const impose = () => {
    usual = session.getActiveToolNames();
    const loadout = { version: 1, usual, offered };
    if (lastLoadouts.get(session) !== JSON.stringify(loadout))
      session.sessionManager.appendCustomEntry(LOADOUT_ENTRY, loadout);
    lastLoadouts.set(session, JSON.stringify(loadout));
    takeBack = lendTools(session, lent);
    session.setActiveToolsByName(offered);
  };
  const lift = () => {
    takeBack();
    session.agent.state.tools = []; // so that the order is restored too
    session.setActiveToolsByName(usual);
  };
  const aside =
    <Args extends unknown[]>(change: (...args: Args) => void) =>
    (...args: Args) => (lift(), change(...args), impose());
  const { runtime } = session.resourceLoader.getExtensions();
  impose();
  const undo = [
    patch(runtime, "getActiveTools", () => () => [...usual]),
    patch(runtime, "setActiveTools", aside),
    patch(runtime, "refreshTools", aside),
    lift,
  ];
  return () => undo.forEach((step) => step());
}

/** A model or a level that the person picks before the result is called stays. */
export async function switchModel(conversation: Conversation, name: string | null, thinking: ThinkingLevel | null) {
  const { session } = conversation;
  const { model, thinkingLevel } = session;
  const [, provider, id] = name?.match(/^([^/]*)\/(.*)$/) ?? [];
  const wanted = name ? session.modelRuntime.getModel(provider, id) : model;
  if (!wanted) throw new Error(name ? `Pi has no model ${name}` : "No model is selected");
  const isWanted = () => wanted.provider === session.model?.provider && wanted.id === session.model.id;
  const differs = !isWanted();
  if (!differs && !thinking) return () => {};
  if (differs) await session.setModel(wanted);
  session.setThinkingLevel(thinking ?? thinkingLevel);
  conversation.usual = { model, thinkingLevel };
  const pinned = session.thinkingLevel;
  return async () => {
    const level = session.thinkingLevel === pinned ? thinkingLevel : session.thinkingLevel;
    conversation.usual = undefined;
    if (differs && model && isWanted()) await session.setModel(model);
    session.setThinkingLevel(level);
  };
}

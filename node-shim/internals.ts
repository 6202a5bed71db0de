// All that leans on parts of Pi that its extension API does not promise. `hostSession` probes them at start.

import type { AgentTool } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import {
  AgentSession,
  type Extension,
  type ExtensionAPI,
  type ToolDefinition,
  VERSION,
} from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";

const TESTED_VERSION = "1.10.0";

interface Hidden {
  _toolRegistry: Map<string, AgentTool>;
  _baseToolDefinitions: Map<string, ToolDefinition>;
  _isEmittingAgentSettled: boolean;
  _deferredSettledActions: (() => Promise<void>)[];
  _extensionRunner: { extensions: Extension[] };
  _findLastAssistantMessage(): AssistantMessage | undefined;
  agent: { steeringQueue: { drain(): unknown[] } };
}
const hidden = (session: AgentSession) => session as unknown as Hidden;

/** Replaces a method, and gives the function that puts it back. */
export function patch<T, K extends keyof T>(owner: T, key: K, replace: (original: T[K]) => T[K]) {
  const original = owner[key];
  owner[key] = replace(original);
  return () => void (owner[key] = original);
}

/** The session that `pi` belongs to. */
export function hostSession(pi: ExtensionAPI): AgentSession {
  let found: AgentSession | undefined;
  const undo = patch(
    AgentSession.prototype,
    "getAllTools",
    () =>
      function (this: AgentSession) {
        found = this;
        return [];
      },
  );
  try {
    pi.getAllTools();
  } finally {
    undo();
  }
  const parts = found && hidden(found);
  const fits = parts?._toolRegistry instanceof Map && parts._baseToolDefinitions instanceof Map;
  const settles = fits && "_isEmittingAgentSettled" in parts && Array.isArray(parts._deferredSettledActions);
  if (found?.agent.finishTurn && settles && parts._extensionRunner.extensions && steeringOf(found)) return found;
  throw new Error(`This package is made for Pi ${TESTED_VERSION} and cannot run in Pi ${VERSION}. Update both.`);
}

export const extensionsOf = (session: AgentSession) => hidden(session)._extensionRunner.extensions;

/** Pi's own tool of that name, even when an extension has replaced it. */
export const builtinTool = (session: AgentSession, name: string) => hidden(session)._baseToolDefinitions.get(name);

/** While handlers of `agent_settled` run, Pi looks idle but puts a prompt off. */
export const isSettling = (session: AgentSession) => hidden(session)._isEmittingAgentSettled;

/** What Pi does next, in order, when those handlers have run. Print mode waits for it. */
export const linedUp = (session: AgentSession) => hidden(session)._deferredSettledActions;

export const steeringOf = (session: AgentSession) => hidden(session).agent.steeringQueue;

/** Pi lets a tool call other tools only if a reply asked for it. Gives the function that takes the stand-in away. */
export const standInReply = (session: AgentSession, reply: AssistantMessage) =>
  patch(hidden(session), "_findLastAssistantMessage", (original) => () => original.call(session) ?? reply);

/** Makes tools known to a session for a while, which the API cannot, and gives the function that takes them back. */
export function lendTools(session: AgentSession, tools: AgentTool[]) {
  const registry = hidden(session)._toolRegistry;
  const hiddenByThem = tools.flatMap(({ name }) => registry.get(name) ?? []);
  for (const tool of tools) registry.set(tool.name, tool);
  return () => {
    for (const { name } of tools) registry.delete(name);
    for (const tool of hiddenByThem) registry.set(tool.name, tool);
  };
}

export function removeCommand(session: AgentSession, name: string, handler: unknown) {
  for (const { commands } of extensionsOf(session)) if (commands.get(name)?.handler === handler) commands.delete(name);
}

/** The prompt's editor, unless a dialog or a menu has the keyboard. */
export function focusedPrompt(tui: TUI): { onEscape: () => void; getText?(): string } | undefined {
  const focused = (tui as any).getFocusedComponent?.();
  return focused?.onEscape && focused;
}

/** Print mode sends `process.stdout.write` to stderr. This writes to the real one. */
export const writeStdout = (text: string) =>
  new Promise((done) => Object.getPrototypeOf(process.stdout).write.call(process.stdout, text, done));

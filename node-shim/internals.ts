// Every patch, and all else that leans on parts of Pi that its API does not promise. `hostSession` probes them.

import type { Agent, AgentMessage, AgentTool } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { AgentSession, type ExtensionAPI, type ToolDefinition, VERSION } from "@earendil-works/pi-coding-agent";

interface Hidden {
  _toolRegistry: Map<string, AgentTool>;
  _baseToolDefinitions: Map<string, ToolDefinition>;
  _isEmittingAgentSettled: boolean;
  _deferredSettledActions: (() => Promise<void>)[];
  _findLastAssistantMessage(): AssistantMessage | undefined;
  _beforeToolCall(call: { toolCall: { name: string } }, parentId?: string): Promise<unknown>;
  agent: { steeringQueue: { drain(): unknown[] }; prompt(messages: AgentMessage[]): Promise<void> };
}
const hidden = (session: AgentSession) => session as unknown as Hidden;

export type Undo = () => void;
export const undoing =
  (steps: Undo[]): Undo =>
  () =>
    steps.splice(0).forEach((step) => step());

/** Replaces a method, and gives the function that puts it back. */
function patch<T, K extends keyof T>(owner: T, key: K, replace: (original: T[K]) => T[K]): Undo {
  const original = owner[key];
  owner[key] = replace(original);
  return () => void (owner[key] = original);
}

/** The session that `pi` belongs to. */
export function hostSession(pi: ExtensionAPI): AgentSession {
  let found: AgentSession | undefined;
  function note(this: AgentSession) {
    found = this;
    return [];
  }
  const undo = patch(AgentSession.prototype, "getAllTools", () => note);
  try {
    pi.getAllTools();
  } finally {
    undo();
  }
  if (found && hasAllParts(found)) return found;
  throw new Error(`Pi ${VERSION} lacks parts that this version of Theta leans on. Update both.`);
}

function hasAllParts(session: AgentSession) {
  const parts = hidden(session);
  const maps = [parts._toolRegistry, parts._baseToolDefinitions];
  const methods = [parts._beforeToolCall, parts._findLastAssistantMessage, parts.agent.steeringQueue?.drain];
  return (
    maps.every((map) => map instanceof Map) &&
    [...methods, session.agent.finishTurn].every((method) => typeof method === "function") &&
    "_isEmittingAgentSettled" in parts &&
    Array.isArray(parts._deferredSettledActions)
  );
}

type Hooked = Required<Pick<Agent, "beforeToolCall" | "afterToolCall" | "streamFunction" | "finishTurn">>;
type Around<F extends (...args: any[]) => any> = (next: F, ...args: Parameters<F>) => ReturnType<F>;

/** Each stands around a step of the agent's loop, and gets Pi's own as `next`. */
export type Hooks = { [Name in keyof Hooked]: Around<Hooked[Name]> } & {
  takeSteering: Around<() => unknown[]>;
  /** Gives the messages with which a run really starts. */
  start(messages: AgentMessage[]): AgentMessage[];
};

/** For as long as the session lasts. `refuseNested` judges the calls that tools such as `codemode` make. */
export function installHooks(
  session: AgentSession,
  current: () => Partial<Hooks> | undefined,
  refuseNested: (name: string, parentId: string) => string | undefined,
  standInReply: AssistantMessage,
): Undo {
  const parts = hidden(session);
  const { steeringQueue } = parts.agent;
  const around =
    (name: keyof Hooked | "takeSteering", owner: object) =>
    (original: any) =>
    (...args: unknown[]) => {
      const next = (...given: unknown[]) => original?.apply(owner, given);
      const hooks: any = current();
      return hooks?.[name] ? hooks[name](next, ...args) : next(...args);
    };
  const names = ["beforeToolCall", "afterToolCall", "streamFunction", "finishTurn"] as const;
  return undoing([
    ...names.map((name) => patch(session.agent, name, around(name, session.agent))),
    patch(steeringQueue, "drain", around("takeSteering", steeringQueue)),
    patch(parts.agent, "prompt", (original) => (messages, ...rest) => {
      return original.call(parts.agent, current()?.start?.(messages) ?? messages, ...rest);
    }),
    patch(parts, "_beforeToolCall", (original) => async (call, parentId) => {
      const reason = parentId && refuseNested(call.toolCall.name, parentId);
      return reason ? { block: true, reason } : original.call(session, call, parentId);
    }),
    // Pi lets a tool call other tools only if a reply asked for it.
    patch(parts, "_findLastAssistantMessage", (original) => () => original.call(session) ?? standInReply),
  ]);
}

export function adaptRequests(session: AgentSession, adapt: (model: any, context: any) => any): Undo {
  return patch(session.agent, "streamFunction", (original) => (model, context, options) => {
    return original(model, adapt(model, context), options);
  });
}

/** Stands between extensions and the session's active tools. `usual` gives what they see in their place, if anything. */
export function maskTools(session: AgentSession, usual: () => string[] | undefined, around: (change: Undo) => void) {
  const { runtime } = session.resourceLoader.getExtensions();
  return undoing([
    patch(runtime, "getActiveTools", (original) => () => usual()?.slice() ?? original()),
    patch(runtime, "setActiveTools", (original) => (names) => around(() => original(names))),
    patch(runtime, "refreshTools", (original) => () => around(original)),
  ]);
}

export function watchAborts(session: AgentSession, aborting: () => void, compacting: Around<AgentSession["compact"]>) {
  return undoing([
    patch(session, "abort", (original) => () => {
      aborting();
      return original.call(session);
    }),
    patch(session, "compact", (original) => (instructions) => compacting(original.bind(session), instructions)),
  ]);
}

export interface Prompt {
  onEscape: () => void;
  getText?(): string;
}

/** Takes over what Esc does in the prompt's editor, unless someone else has taken it over meanwhile. */
export function takeEscape(prompt: Prompt, handle: (original: () => void) => void): Undo {
  const restore = patch(prompt, "onEscape", (original) => () => handle(original));
  const ours = prompt.onEscape;
  return () => void (prompt.onEscape === ours && restore());
}

/** The prompt's editor, unless a dialog or a menu has the keyboard. */
export function focusedPrompt(tui: object): Prompt | undefined {
  const focused = (tui as any).getFocusedComponent?.();
  return focused?.onEscape && focused;
}

/** Pi's own tool of that name, with the session's options, even when an extension has replaced it. */
export const builtinTool = (session: AgentSession, name: string) => hidden(session)._baseToolDefinitions.get(name);

/** While handlers of `agent_settled` run, Pi looks idle but puts a prompt off. */
export const isSettling = (session: AgentSession) => hidden(session)._isEmittingAgentSettled;

/** What Pi does next, in order, when those handlers have run. Print mode waits for it. */
export const linedUp = (session: AgentSession) => hidden(session)._deferredSettledActions;

/** Makes tools known to a session for a while. The API cannot take one back, nor put one in another's place. */
export function lendTools(session: AgentSession, tools: AgentTool[]): Undo {
  const registry = hidden(session)._toolRegistry;
  const hiddenByThem = tools.flatMap(({ name }) => registry.get(name) ?? []);
  for (const tool of tools) registry.set(tool.name, tool);
  return () => {
    for (const { name } of tools) registry.delete(name);
    for (const tool of hiddenByThem) registry.set(tool.name, tool);
  };
}

export function removeCommand(session: AgentSession, name: string, handler: unknown) {
  for (const { commands } of session.resourceLoader.getExtensions().extensions) {
    if (commands.get(name)?.handler === handler) commands.delete(name);
  }
}

/** Of two tools with one name, Pi takes the earlier extension's. This makes the one that has this tool the last. */
export function yieldToOthers(session: AgentSession, name: string, execute: unknown) {
  const { extensions } = session.resourceLoader.getExtensions();
  const position = extensions.findIndex(({ tools }) => tools.get(name)?.definition.execute === execute);
  // Not at once, since Pi may be going through the list.
  if (position >= 0)
    setImmediate((ours) => extensions.push(...extensions.splice(extensions.indexOf(ours), 1)), extensions[position]);
}

/** Print mode sends `process.stdout.write` to stderr. This writes to the real one. */
export const writeStdout = (text: string) =>
  new Promise((done) => Object.getPrototypeOf(process.stdout).write.call(process.stdout, text, done));

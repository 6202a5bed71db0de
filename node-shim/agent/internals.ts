// Every change to an object of Pi's, and every use of a part that its API does not promise. `hostSession` probes them.

import type { Agent, AgentMessage, AgentTool } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, Message, Model, ToolCall } from "@earendil-works/pi-ai";
import { AgentSession, type ExtensionAPI, type ToolDefinition, VERSION } from "@earendil-works/pi-coding-agent";

interface Hidden {
  _toolRegistry: Map<string, AgentTool>;
  _baseToolDefinitions: Map<string, ToolDefinition>;
  _isEmittingAgentSettled: boolean;
  _deferredSettledActions: (() => Promise<void>)[];
  _isRetryableError(reply: AssistantMessage): boolean;
  _findLastAssistantMessage(): AssistantMessage | undefined;
  _getCallableTools(active?: Set<string>): AgentTool[];
  _beforeToolCall(call: { toolCall: ToolCall; args: unknown }, parentId?: string): Promise<unknown>;
  agent: { steeringQueue: { drain(): unknown[] }; prompt(messages: AgentMessage[]): Promise<void> };
}
const FIELDS = ["_toolRegistry", "_baseToolDefinitions", "_isEmittingAgentSettled", "_deferredSettledActions"];
const HIDDEN = [...FIELDS, "_isRetryableError", "_findLastAssistantMessage", "_getCallableTools", "_beforeToolCall"];
const hidden = (session: AgentSession) => session as unknown as Hidden;

export type Undo = () => void;
const undoing = (steps: Undo[]) => () => {
  while (steps.length) steps.pop()!();
};

/** Replaces a method, and gives the function that puts it back. */
function patch<T, K extends keyof T>(owner: T, key: K, replace: (original: T[K]) => T[K]): Undo {
  const original = owner[key];
  owner[key] = replace(original);
  return () => void (owner[key] = original);
}

/** The session that `pi` belongs to. */
export function hostSession(pi: ExtensionAPI): AgentSession {
  function itself(this: AgentSession) {
    return this as any;
  }
  const undo = patch(AgentSession.prototype, "getAllTools", () => itself);
  try {
    const found: any = pi.getAllTools();
    if (HIDDEN.every((key) => key in found) && found.agent.steeringQueue?.drain && found.agent.finishTurn) return found;
  } finally {
    undo();
  }
  throw new Error(`Pi ${VERSION} lacks parts that this version of the package leans on. Update both.`);
}

type Hooked = Required<Pick<Agent, "beforeToolCall" | "afterToolCall" | "streamFunction" | "finishTurn">>;
type Around<F extends (...args: any[]) => any> = (next: F, ...args: Parameters<F>) => ReturnType<F>;

/** Each stands around a step of the agent's loop, and gets Pi's own as `next`. */
export type Hooks = { [Name in keyof Hooked]: Around<Hooked[Name]> } & {
  takeSteering: Around<() => unknown[]>;
  isRetryable: Around<Hidden["_isRetryableError"]>;
  prepareContext: Around<(messages: AgentMessage[]) => Promise<AgentMessage[]>>;
  /** Gives the messages with which a run really starts. */
  start(messages: AgentMessage[]): AgentMessage[];
};

/** Gives the messages that a request really carries. */
export type Rewrite = (model: Model<any>, messages: Message[], signal?: AbortSignal) => Promise<Message[]>;
type Current = () => Partial<Hooks> | undefined;

/** For as long as the session lasts. */
export function installHooks(
  session: AgentSession,
  current: Current,
  rewrite: Rewrite,
  standInReply: AssistantMessage,
) {
  const parts = hidden(session);
  const { steeringQueue } = parts.agent;
  const around = (name: keyof Hooks, owner: object) => (original: any) => {
    const next = (...args: unknown[]) => original?.apply(owner, args);
    return (...args: unknown[]) => {
      const hooks: any = current();
      return hooks?.[name] ? hooks[name](next, ...args) : next(...args);
    };
  };
  const names = ["beforeToolCall", "afterToolCall", "streamFunction", "finishTurn"] as const;
  return undoing([
    patch(session.agent, "streamFunction", (original) => async (model, context, options) => {
      const messages = await rewrite(model, context.messages, options?.signal);
      return original(model, { ...context, messages }, options);
    }),
    ...names.map((name) => patch(session.agent, name, around(name, session.agent))),
    patch(session.extensionRunner, "emitContext", around("prepareContext", session.extensionRunner)),
    patch(steeringQueue, "drain", around("takeSteering", steeringQueue)),
    patch(parts, "_isRetryableError", around("isRetryable", parts)),
    patch(parts.agent, "prompt", (original) => (messages, ...rest) => {
      return original.call(parts.agent, current()?.start?.(messages) ?? messages, ...rest);
    }),
    // Pi lets a tool call other tools only if a reply asked for it.
    patch(parts, "_findLastAssistantMessage", (original) => () => original.call(session) ?? standInReply),
  ]);
}

/** `callable` adds to the tools that others may call. `execute` wraps each of Pi's own. */
export function interceptTools(
  session: AgentSession,
  callable: () => string[],
  refuse: (call: ToolCall, args: unknown, parentId?: string) => Promise<string | undefined>,
  execute: (name: string, original: ToolDefinition["execute"]) => ToolDefinition["execute"],
): Undo {
  const parts = hidden(session);
  return undoing([
    ...[...parts._baseToolDefinitions].map(([name, tool]) => patch(tool, "execute", (own) => execute(name, own))),
    patch(parts, "_getCallableTools", (original) => (active) => {
      return original.call(session, active ?? new Set([...session.getActiveToolNames(), ...callable()]));
    }),
    patch(parts, "_beforeToolCall", (original) => async (call, parentId) => {
      const reason = await refuse(call.toolCall, call.args, parentId);
      return reason ? { block: true, reason } : original.call(session, call, parentId);
    }),
  ]);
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

/** Has each prompt that may be a command wait, since Pi looks a command up before any handler sees it. */
export function holdCommands(session: AgentSession, until: Promise<unknown>): Undo {
  return patch(session, "prompt", (original) => (text, options) => {
    const prompt = () => original.call(session, text, options);
    return text.startsWith("/") ? until.then(prompt) : prompt();
  });
}

type Prompt = { onEscape: () => void; getText?(): string };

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

/** Adds to what Pi does next, in order, when those handlers have run. Print mode waits for it. */
export const lineUp = (session: AgentSession, action: () => Promise<void>) =>
  void hidden(session)._deferredSettledActions.push(action);

export const hasLinedUp = (session: AgentSession) => hidden(session)._deferredSettledActions.length > 0;

/** Makes tools known to a session for a while. The API cannot take one back, nor put one in another's place. */
export function addTemporaryTools(session: AgentSession, tools: AgentTool[]): Undo {
  const registry = hidden(session)._toolRegistry;
  const hiddenByThem = tools.flatMap(({ name }) => registry.get(name) ?? []);
  for (const tool of tools) registry.set(tool.name, tool);
  return () => {
    for (const { name } of tools) registry.delete(name);
    for (const tool of hiddenByThem) registry.set(tool.name, tool);
  };
}

/** Sets the active tools in this order. Pi's own method leaves those that stay where they were. */
export function resetActiveTools(session: AgentSession, names: string[]) {
  session.agent.state.tools = [];
  session.setActiveToolsByName(names);
}

/** Print mode ends by printing the last reply, or by failing if that was an error. After this it finds none. */
export function hideLastReply({ state }: AgentSession) {
  state.messages = [...state.messages, { role: "custom", customType: "", content: "", display: false, timestamp: 0 }];
}

/** Gives a new context of Pi's other values, such as another `cwd`. */
export function overridden<Context extends object>(context: Context, values: Partial<Context>) {
  for (const [key, value] of Object.entries(values)) Object.defineProperty(context, key, { value });
  return context;
}

/** A handler of `tool_call` changes the call by changing its input in place. */
export function replaceInput(event: { input: Record<string, unknown> }, input: object) {
  for (const key of Object.keys(event.input)) delete event.input[key];
  Object.assign(event.input, input);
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

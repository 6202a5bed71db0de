// A conversation: the user's own, or a private one that shares its providers, tools and guards.

import { join, parse } from "node:path";
import { runToolCall } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import {
  type AgentSession,
  createAgentSession,
  createExtensionRuntime,
  type Extension,
  type ResourceLoader,
  SessionManager,
  type ToolDefinition,
  wrapRegisteredTool,
} from "@earendil-works/pi-coding-agent";
import { extensionsOf, standInReply } from "./internals.ts";

/** The events whose handlers bind a private conversation as they bind the user's. */
const SHARED_EVENTS = [
  "tool_call",
  "tool_result",
  "before_provider_request",
  "before_provider_headers",
  "after_provider_response",
];
const NO_MESSAGE = {
  role: "assistant",
  content: [],
  stopReason: "aborted",
  timestamp: 0,
} as unknown as AssistantMessage;
let calls = 0;

export class Conversation {
  /** Settles when the turns asked for so far are over. */
  queue: Promise<unknown> = Promise.resolve();
  /** How many of them are not over. */
  turns = 0;
  /** Set while we are the ones who abort, so that it is not taken for the user's doing. */
  isAborting = false;
  /** Set from the start of a turn's prompt to its reply. */
  isAsking = false;
  /** The latest that was asked for. It settles when that is over. */
  compaction?: Promise<unknown>;
  /** The session's own model and level, while a turn has others. */
  usual?: Pick<AgentSession, "model" | "thinkingLevel">;
  /** Gives the session back as it was. */
  readonly release;
  private hooks;

  constructor(readonly session: AgentSession) {
    const { beforeToolCall, afterToolCall } = session.agent;
    this.hooks = { beforeToolCall, afterToolCall };
    this.release = standInReply(session, NO_MESSAGE);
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

  /** Runs a tool with every extension's hooks, and with no trace in the conversation. */
  async callTool(definition: ToolDefinition, args: any, signal?: AbortSignal) {
    let isValid = false;
    const { result, isError } = await runToolCall(this.toolCall(definition.name, args), {
      ...this.hooks,
      beforeToolCall: async (call) => ((isValid = true), this.hooks.beforeToolCall?.(call, signal)),
      tools: [wrapRegisteredTool({ definition, sourceInfo: undefined! }, this.session.extensionRunner)],
      assistantMessage: NO_MESSAGE,
      context: this.session.state,
      signal,
    });
    return { ...result, isError, isValid };
  }

  /** Shows a call to the hooks without making it. They may block it or change its arguments. */
  async permitTool(name: string, args: any) {
    const call = {
      toolCall: this.toolCall(name, args),
      args,
      assistantMessage: NO_MESSAGE,
      context: this.session.state,
    };
    return { ...(await this.hooks.beforeToolCall?.(call)), args };
  }

  private toolCall(name: string, args: any) {
    return { type: "toolCall" as const, id: `python_${++calls}`, name, arguments: args };
  }
}

export async function openPrivate({ session: host, usual }: Conversation, cwd: string, systemPrompt: string) {
  const { model, thinkingLevel } = usual ?? host;
  // Loading the extensions afresh would lose their state, and the ones given with -e.
  const extensions = extensionsOf(host).map((extension): Extension => {
    const handlers = SHARED_EVENTS.map((event) => {
      const shared = (extension.handlers.get(event) ?? []).map((handler) => (event: unknown, own: any) => {
        const overrides = { cwd: { value: cwd }, signal: { value: own.signal } };
        return handler(event, Object.defineProperties(host.extensionRunner.createContext(), overrides));
      });
      return [event, shared] as const;
    });
    return { ...extension, handlers: new Map(handlers), commands: new Map() };
  });
  extensions[0].handlers.set("before_agent_start", [async () => ({ systemPrompt })]);
  const loaded = { extensions, errors: [], runtime: createExtensionRuntime() };
  const nothing = () => ({ skills: [], prompts: [], themes: [], agentsFiles: [], diagnostics: [] });
  const resourceLoader = {
    getExtensions: () => loaded,
    getSystemPrompt: () => " ", // spares building Pi's own, which `before_agent_start` replaces
    getAppendSystemPrompt: () => [],
    ...{ getSkills: nothing, getPrompts: nothing, getThemes: nothing, getAgentsFiles: nothing },
  } as unknown as ResourceLoader;
  const log = host.sessionFile && parse(host.sessionFile);
  const { session } = await createAgentSession({
    cwd,
    resourceLoader,
    noTools: "builtin",
    model,
    thinkingLevel,
    modelRuntime: host.modelRuntime,
    settingsManager: host.settingsManager,
    sessionManager: log ? SessionManager.create(cwd, join(log.dir, log.name)) : SessionManager.inMemory(cwd),
  });
  const { hasUI, ui, mode } = host.extensionRunner.createContext();
  session.extensionRunner.setUIContext(hasUI ? ui : undefined, mode);
  return new Conversation(session);
}

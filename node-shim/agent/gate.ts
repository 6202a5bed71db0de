// The one gate for every tool call and command that the package starts. It runs Pi's `tool_call` and `tool_result`
// hooks. Python has the rules (pi/guards.py), and does a part of the work of Pi's own tools (pi/builtin_tools.py).

import { runToolCall } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, contentText, type ToolCall } from "@earendil-works/pi-ai";
import * as library from "@earendil-works/pi-coding-agent";
import type { Peer } from "../rpc.ts";
import type { Conversation } from "./conversation.ts";
import { builtinTool, interceptTools, overridden, replaceInput } from "./internals.ts";

export const NO_MESSAGE = { role: "assistant", content: [], stopReason: "aborted" } as unknown as AssistantMessage;
const FILE_TOOLS: Record<string, (cwd: string, options: any) => library.ToolDefinition<any, any>> = {
  read: library.createReadToolDefinition,
  write: library.createWriteToolDefinition,
  edit: library.createEditToolDefinition,
};

/** On whose behalf a call is made. `reach` has the tools that it allows. The person's own runs have no `sandbox`. */
export type Scope = { reach: string[]; sandbox?: number | null; isByCode?: boolean };
const newId = () => `python_${crypto.randomUUID()}`; // which no call of a model's can have too
type Execute = library.ToolDefinition["execute"];

export class Gate {
  /** Tools of ours that stand in for Pi's own before a model, with their `execute`. Code still gets Pi's. */
  readonly standIns = new Map<string, unknown>();
  /** For each command of a model's that Python is running, what takes its output. */
  readonly outputs = new Map<string, (data: Buffer) => void>();
  private conversations = new WeakMap<object, Conversation>();

  constructor(
    private pi: library.ExtensionAPI,
    private host: library.AgentSession,
    private python: Peer["request"],
  ) {}

  /** Puts a conversation's tool calls through the gate, until the result is called. */
  bind(conversation: Conversation) {
    const { session, scopes } = conversation;
    this.conversations.set(session.sessionManager, conversation);
    const callable = () => [...scopes.values()].flatMap(({ reach }) => reach);
    const refuse = async ({ id, name }: ToolCall, args: unknown, parentId?: string) => {
      const scope = conversation.scopeOf(parentId ?? id);
      if (scope?.reach.includes(name) && !scopes.has(id)) return this.judge(conversation, scope, name, args);
      if (scope && parentId) return `Tool ${name} is not available here`;
    };
    return interceptTools(session, callable, refuse, (name, original) => (id, ...rest) => {
      const scope = conversation.scopeOf(id);
      return (scope?.sandbox === undefined ? original : this.routed(name, original, scope))(id, ...rest);
    });
  }

  /** The sandbox of a call that is under way. */
  sandboxOf = (id: string, { sessionManager }: library.ExtensionContext) =>
    this.conversations.get(sessionManager)?.scopeOf(id)?.sandbox;

  /** What the person has told Pi about these tools. Their own session decides that, for subagents too. */
  facts(names: string[]) {
    const { host } = this;
    const sources = new Map(this.pi.getAllTools().map(({ name, sourceInfo }) => [name, sourceInfo?.source]));
    const tools = [...names, "read", "bash"].flatMap((name) => {
      const [definition, own] = [host.getToolDefinition(name), builtinTool(host, name)];
      const isReplaced = Boolean(own) && definition !== own && !this.isStoodIn(name);
      const facts = { isOwn: Boolean(own), isReplaced, source: sources.get(name), exposure: definition?.exposure };
      return definition ? [[name, facts]] : [];
    });
    const settings = [host.settingsManager.getGlobalSettings(), host.settingsManager.getProjectSettings()];
    const isReviewed = host.extensionRunner.hasHandlers("tool_result");
    return { tools: Object.fromEntries(tools), active: this.pi.getActiveTools(), settings, isReviewed };
  }

  /** All tools, as code knows them. */
  tools = () => this.pi.getAllTools().map((t) => (this.isStoodIn(t.name) ? builtinTool(this.host, t.name)! : t));

  /** Runs a tool with all hooks, and with no trace in the conversation. */
  async call(caller: Conversation, name: string, args: any, scope: Scope, signal?: AbortSignal, mayStandIn = false) {
    const { session, toolHooks, scopes } = caller;
    const tool = !mayStandIn && this.isStoodIn(name) ? builtinTool(session, name) : session.getToolDefinition(name);
    const refusal = (await this.judge(caller, scope, name, args)) ?? (!tool && `Pi has no tool ${name}`);
    if (refusal) return { content: [{ type: "text" as const, text: refusal }], details: {}, isError: true };
    let cause = "validation";
    const { toolCall, ...around } = this.describe(session, name, args);
    scopes.set(toolCall.id, scope);
    const { result, isError } = await runToolCall(toolCall, {
      ...around,
      afterToolCall: toolHooks.afterToolCall,
      beforeToolCall: async (call) => ((cause = "execution"), toolHooks.beforeToolCall?.(call, signal)),
      tools: [library.wrapRegisteredTool({ definition: tool!, sourceInfo: undefined! }, session.extensionRunner)],
      signal,
    }).finally(() => scopes.delete(toolCall.id));
    return { ...result, isError, cause };
  }

  /** Runs Pi's own tool for one of ours that stands in for it, whose call the hooks have seen. */
  builtin(name: string, args: any, cwd: string, sandbox: number | null, signal: AbortSignal) {
    if (!this.host.getToolDefinition(name)) throw new Error(`Pi's tool ${name} is excluded`);
    const context = overridden(this.host.extensionRunner.createToolContext(name, signal), { cwd });
    const [{ scopes }, id] = [this.conversations.get(context.sessionManager)!, newId()];
    scopes.set(id, { reach: [], sandbox });
    const running = builtinTool(this.host, name)!.execute(id, args, signal, undefined, context);
    return running.finally(() => scopes.delete(id));
  }

  /** Shows a call to the `tool_call` hooks, and does not make it. Gives its arguments as they left them. */
  async admit({ session, toolHooks, scopes }: Conversation, name: string, args: object) {
    const call = this.describe(session, name, args);
    const { id } = call.toolCall;
    scopes.set(id, { reach: [] });
    const verdict = await toolHooks.beforeToolCall?.(call).finally(() => scopes.delete(id));
    if (verdict?.block) throw new Error(verdict.reason || "an extension blocked the command");
    return { id, args, ...shellOf(session) };
  }

  /** Shows what an admitted command has written to the hooks, and gives it as they left it. */
  async review({ session, toolHooks }: Conversation, id: string, line: string, text: string) {
    const result = { content: [{ type: "text" as const, text }], details: undefined };
    const call = this.describe(session, "bash", { command: line }, id);
    const changed = await toolHooks.afterToolCall?.({ ...call, result, isError: false });
    return changed?.content ? contentText(changed.content) : text;
  }

  /** Gives the reason for a refusal. Python may point the arguments of a replaced tool at the caller's folder. */
  private async judge({ session }: Conversation, { sandbox }: Scope, name: string, args: any) {
    const facts = this.facts([name]);
    const call = { name, sandbox, cwd: session.sessionManager.getCwd(), args: facts.tools[name]?.isReplaced && args };
    const verdict = await this.python("gate/judge", { ...call, facts });
    if (verdict.args) replaceInput({ input: args }, verdict.args);
    return (verdict.reason ?? undefined) as string | undefined;
  }

  /** Pi's own tool, with Python to start its commands, to open a sandbox's files, and to give code all the data. */
  private routed(name: string, original: Execute, { sandbox, isByCode }: Scope): Execute {
    return async (id, args, signal, onUpdate, context) => {
      const { session } = this.conversations.get(context.sessionManager)!;
      const call = { name, args, sandbox, isByCode, cwd: context.cwd, ...(name === "bash" && shellOf(session)) };
      if (name === "bash" && !isByCode) return this.shellTool(call)(id, args, signal, onUpdate, context);
      if (!sandbox && !isByCode) return original(id, args, signal, onUpdate, context);
      const { result, changed, isConfined } = await this.python("gate/execute", call, signal);
      const execute = isConfined && name in FILE_TOOLS ? this.fileTool(name, context.cwd, sandbox) : original;
      return result ?? execute(id, changed ?? args, signal, onUpdate, context);
    };
  }

  private shellTool(call: { cwd: string }) {
    const exec: library.BashOperations["exec"] = async (_command, _cwd, { onData, signal }) => {
      const output = newId();
      this.outputs.set(output, onData);
      return this.python("gate/shell", { ...call, output }, signal)
        .catch((error) => Promise.reject(signal?.aborted ? new Error("aborted") : error))
        .finally(() => this.outputs.delete(output));
    };
    return library.createBashToolDefinition(call.cwd, { operations: { exec } }).execute as Execute;
  }

  private fileTool(name: string, cwd: string, sandbox?: number | null) {
    const ask = (operation: string) => async (path: string, content?: string) => {
      const { code, message, data } = await this.python("gate/file", { sandbox, operation, path, content });
      if (code) throw overridden(new Error(message) as NodeJS.ErrnoException, { code });
      return Buffer.from(data ?? "", "base64");
    };
    const asked = Object.fromEntries(["access", "readFile", "writeFile"].map((each) => [each, ask(each)]));
    const own = { mkdir: async () => {}, detectImageMimeType: library.detectSupportedImageMimeTypeFromFile };
    const autoResizeImages = this.host.settingsManager.getImageAutoResize();
    return FILE_TOOLS[name](cwd, { autoResizeImages, operations: { ...asked, ...own } }).execute;
  }

  private isStoodIn(name: string) {
    return this.standIns.has(name) && this.host.getToolDefinition(name)?.execute === this.standIns.get(name);
  }

  private describe(session: library.AgentSession, name: string, args: any, id = newId()) {
    const toolCall = { type: "toolCall" as const, id, name, arguments: args };
    return { toolCall, args, assistantMessage: NO_MESSAGE, context: session.state };
  }
}

/** How Pi's `bash` starts a command. */
function shellOf({ sessionId, sessionFile, model, thinkingLevel, settingsManager }: library.AgentSession) {
  const ofSession = { PI_SESSION_ID: sessionId, PI_SESSION_FILE: sessionFile, PI_REASONING_LEVEL: thinkingLevel };
  return {
    shell: {
      ...library.getShellConfig(settingsManager.getShellPath()),
      prefix: settingsManager.getShellCommandPrefix(),
    },
    variables: { ...process.env, ...ofSession, PI_PROVIDER: model?.provider, PI_MODEL: model?.id },
  };
}

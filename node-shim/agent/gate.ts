// The one gate for every tool call and process that the package starts. It applies what the person has told Pi:
// the allowlist, exclusions, `exposure`, replaced tools, and the `tool_call` and `tool_result` hooks.

import { runToolCall } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, contentText } from "@earendil-works/pi-ai";
import {
  type AgentSession,
  type ExtensionAPI,
  getShellConfig,
  parseArgs,
  wrapRegisteredTool,
} from "@earendil-works/pi-coding-agent";
import { builtinTool, overridden } from "./internals.ts";

export const NO_MESSAGE = {
  role: "assistant",
  content: [],
  stopReason: "aborted",
  timestamp: 0,
} as unknown as AssistantMessage;

/** Pi starts with the first four, so one that is not active is switched off. The others go with one of those. */
const GOES_WITH: Record<string, string> = {
  ...{ read: "read", bash: "bash", edit: "edit", write: "write" },
  ...{ grep: "read", find: "read", ls: "read", powershell: "bash" },
};
const BYPASS =
  "Pi's `bash` is switched off or replaced, perhaps by a sandbox, which this command would bypass; " +
  "call `bash` instead, or set `theta.localExec` to true and run /reload";

/** What the gate needs of a conversation. */
export interface Caller {
  session: AgentSession;
  /** Pi's own, with every extension's handlers behind them. */
  toolHooks: Pick<AgentSession["agent"], "beforeToolCall" | "afterToolCall">;
  /** For each call that is under way here, the tools that it may call in its turn. */
  reaches: Map<string, string[]>;
}

export class Gate {
  /** Tools of ours that stand in for Pi's own before a model, with their `execute`. Code still gets Pi's. */
  readonly standIns = new Map<string, unknown>();
  /** Those that `--tools -name` takes away. Pi only makes them inactive. */
  readonly removed = (parseArgs(process.argv.slice(2)).tools ?? []).flatMap((entry) =>
    entry.startsWith("-") ? [entry.slice(1)] : [],
  );
  private calls = 0;

  constructor(
    private pi: ExtensionAPI,
    private host: AgentSession,
  ) {}

  /** Why a tool is out of reach. The person's own session decides that, for subagents too. */
  refusal(name: string): string | undefined {
    const definition = this.host.getToolDefinition(name);
    if (!definition || definition.exposure === "hidden") return `Pi has no tool ${name}, or it is excluded`;
    if (this.isSwitchedOff(name)) return `Pi's tool ${name} is switched off`;
  }

  /** Those that a program may list. */
  tools() {
    const open = this.pi.getAllTools().filter(({ name }) => !this.refusal(name));
    return open.map((tool) => (this.isStoodIn(tool.name) ? builtinTool(this.host, tool.name)! : tool));
  }

  /** Runs a tool with all hooks, and with no trace in the conversation. */
  async call(caller: Caller, name: string, args: any, reach: string[], signal?: AbortSignal, isByModel = false) {
    const { session, toolHooks } = caller;
    const isStoodIn = !isByModel && this.isStoodIn(name);
    const definition = isStoodIn ? builtinTool(session, name) : session.getToolDefinition(name);
    const refusal = this.refusal(name);
    if (refusal || !definition) return { ...failure(refusal ?? `Pi has no tool ${name}`), cause: "unknown_tool" };
    let cause = "validation";
    const toolCall = this.toolCall(name, args);
    caller.reaches.set(toolCall.id, reach);
    const { result, isError } = await runToolCall(toolCall, {
      afterToolCall: toolHooks.afterToolCall,
      beforeToolCall: async (call) => {
        cause = "execution";
        return toolHooks.beforeToolCall?.(call, signal);
      },
      tools: [wrapRegisteredTool({ definition, sourceInfo: undefined! }, session.extensionRunner)],
      assistantMessage: NO_MESSAGE,
      context: session.state,
      signal,
    }).finally(() => caller.reaches.delete(toolCall.id));
    // An MCP result is cut for a model. A hook that changes the text takes the whole one away too.
    const whole = !isByModel && result.details?.fullOutputPath && (result.structuredContent as any)?.content;
    const content: typeof result.content = Array.isArray(whole) ? whole : result.content;
    return { content, details: result.details, usage: result.usage, isError, cause };
  }

  /** Runs Pi's own tool for one of ours that stands in for it, whose call the hooks have seen. */
  builtin(name: string, args: any, cwd: string, signal: AbortSignal) {
    if (!this.host.getToolDefinition(name)) throw new Error(`Pi's tool ${name} is excluded`);
    const context = overridden(this.host.extensionRunner.createToolContext(name, signal), { cwd });
    return builtinTool(this.host, name)!.execute(name, args, signal, undefined, context);
  }

  /** Shows a command to the hooks as a call of `bash`. Gives it as they left it, with all that it takes to start it. */
  async admit({ session, toolHooks }: Caller, line: string, timeout: number | null, isLocalAllowed: boolean) {
    // The setting must have been there when Pi read the files too, or a model could write its way out of a sandbox.
    const isOptedOut =
      isLocalAllowed && this.settings().some(({ theta, looms }) => theta?.localExec ?? looms?.localExec);
    if (!isOptedOut && (this.refusal("bash") || this.isReplaced("bash"))) throw new Error(BYPASS);
    const args = { command: line, ...(timeout ? { timeout } : {}) };
    const call = this.bashCall(session, this.toolCall("bash", args));
    const verdict = await toolHooks.beforeToolCall?.(call);
    if (verdict?.block) throw new Error(verdict.reason || "an extension blocked the command");
    const { sessionId, sessionFile, model, thinkingLevel, settingsManager } = session;
    return {
      id: call.toolCall.id,
      line: String(args.command),
      isReviewed: session.extensionRunner.hasHandlers("tool_result"),
      shell: { ...getShellConfig(settingsManager.getShellPath()), prefix: settingsManager.getShellCommandPrefix() },
      variables: {
        PI_SESSION_ID: sessionId,
        PI_SESSION_FILE: sessionFile ?? null,
        PI_PROVIDER: model?.provider ?? null,
        PI_MODEL: model?.id ?? null,
        PI_REASONING_LEVEL: thinkingLevel,
      },
    };
  }

  /** Shows what an admitted command has written to the hooks, and gives it as they left it. */
  async review({ session, toolHooks }: Caller, id: string, line: string, text: string) {
    const call = this.bashCall(session, { ...this.toolCall("bash", { command: line }), id });
    const result = { content: [{ type: "text" as const, text }], details: undefined };
    const changed = await toolHooks.afterToolCall?.({ ...call, result, isError: false });
    return changed?.content ? contentText(changed.content) : text;
  }

  private isSwitchedOff(name: string) {
    const active = this.pi.getActiveTools();
    if (active.includes(name)) return false;
    const chosen = this.settings().flatMap(({ defaultTools }) => defaultTools ?? []);
    if (this.removed.includes(name) || chosen.includes(`-${name}`)) return true;
    if (!Object.hasOwn(GOES_WITH, name)) return false;
    // Beside a sandbox's `read`, Pi's own `grep` would search the host.
    const main = GOES_WITH[name];
    return !active.includes(main) || (this.isReplaced(main) && !this.isReplaced(name));
  }

  /** The person's and the project's, as Pi last read them. */
  private settings(): Record<string, any>[] {
    return [this.host.settingsManager.getGlobalSettings(), this.host.settingsManager.getProjectSettings()];
  }

  /** By another extension. */
  private isReplaced(name: string) {
    return this.host.getToolDefinition(name) !== builtinTool(this.host, name) && !this.isStoodIn(name);
  }

  private isStoodIn(name: string) {
    return this.standIns.has(name) && this.host.getToolDefinition(name)?.execute === this.standIns.get(name);
  }

  private toolCall(name: string, args: any) {
    return { type: "toolCall" as const, id: `python_${++this.calls}`, name, arguments: args };
  }

  private bashCall(session: AgentSession, toolCall: ReturnType<Gate["toolCall"]>) {
    return { toolCall, args: toolCall.arguments, assistantMessage: NO_MESSAGE, context: session.state };
  }
}

function failure(text: string) {
  return { content: [{ type: "text" as const, text }], details: {}, usage: undefined, isError: true };
}

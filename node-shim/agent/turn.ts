// One turn: a prompt, the model's rounds of tool calls, and its reply. The conversation is left as it was found.
// Python is told what happens and decides what follows from it, in bridge/theta_bridge/pi/turns.py.

import { type AgentMessage, type AgentTool, runToolCall } from "@earendil-works/pi-agent-core";
import * as ai from "@earendil-works/pi-ai";
import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import type { Beginning, Declaration, Plan, TurnRequest, Verdict } from "../protocol.ts";
import { messageOf, type Peer } from "../rpc.ts";
import { unquoted } from "./arguments.ts";
import { type ActiveRun, type Conversation, isSaid } from "./conversation.ts";
import type { Hooks } from "./internals.ts";

/** Waits until the conversation is free. A turn that the person's own prompt or compaction disturbs starts again. */
export async function takeTurn(conversation: Conversation, request: TurnRequest, python: Peer, signal: AbortSignal) {
  const aborted = new Promise((resolve) => signal.addEventListener("abort", resolve));
  const earlier = conversation.queue;
  const taken = (async () => {
    await Promise.race([earlier, aborted]);
    for (;;) {
      await Promise.race([conversation.compaction, aborted]);
      await conversation.untilIdle(signal);
      signal.throwIfAborted();
      const outcome = await new Turn(conversation, request, python, signal).take();
      if (outcome) return outcome;
    }
  })();
  conversation.queue = Promise.allSettled([earlier, taken]).then(() => {});
  conversation.turns++;
  return taken.finally(() => conversation.turns--);
}

/** Its hooks stop applying when it is `over`, since queued messages may follow in the same run of Pi's. */
class Turn implements ActiveRun, Hooks {
  readonly reach: string[];
  offered: string[] = [];
  readonly sandbox: number | null;
  private state: "preparing" | "asking" | "over" = "preparing";
  private beginning: Beginning = {};
  private isDecided = false;
  private reply?: ai.AssistantMessage;
  private requests = 0;
  private mayRetry = true;
  /** Python's answer to the latest reply. Tools wait for it, so that none runs that Python has not stored. */
  private plan?: Promise<Plan>;
  /** The tools that Pi's hooks must not see. Renamed ones pass the gate under their real names. */
  private unhooked: AgentTool[] = [];
  private restoreTools?: () => void;
  private restoreModel?: () => Promise<void>;
  /** Settles when Python has heard what the latest request has used. */
  private charged?: Promise<unknown>;

  constructor(
    private conversation: Conversation,
    private request: TurnRequest,
    private python: Peer,
    private signal: AbortSignal,
  ) {
    this.reach = Object.values(request.tools);
    this.sandbox = request.sandbox;
  }

  /** Gives nothing if the turn has to start again. */
  async take() {
    const { conversation, request } = this;
    const { session, compaction } = conversation;
    const stopListening = session.subscribe((event) => this.hear(event));
    let [error, api] = ["", ""];
    try {
      this.restoreModel = await conversation.switchModel(request.model, request.thinking);
      api = session.model!.api;
      this.offer(request.unhooked);
      if (request.prompt === null) await this.begin();
      if (!this.isDecided) await this.ask(request.prompt ?? this.beginning.prompt!);
      if (this.state === "preparing" && !this.isDecided)
        error = "Another extension took the prompt, so the model never saw it";
    } catch (problem) {
      if (this.state === "preparing" && !session.isIdle) return;
      error = messageOf(problem);
    } finally {
      await this.finish();
      stopListening();
    }
    const { isDecided, reply } = this;
    if (isDecided || conversation.compaction === compaction) return { isDecided, reply, error, api };
  }

  private callPython(name: string, params: unknown, signal?: AbortSignal) {
    return this.python.request(`${this.request.callbacks}/${name}`, params, signal);
  }

  private offer(unhooked: Declaration[]) {
    const { conversation, request } = this;
    const renamed = Object.entries(request.tools).filter(([name, real]) => name !== real);
    this.unhooked = renamed.flatMap(([name, real]) => this.renamedTool(name, real) ?? []);
    this.unhooked.push(...unhooked.map((tool) => this.servedTool(tool)));
    const temporary = [...request.served.map((tool) => this.servedTool(tool)), ...this.unhooked];
    this.offered = [...new Set([...Object.keys(request.tools), ...temporary.map(({ name }) => name)])];
    this.restoreTools?.();
    this.restoreTools = conversation.offerTools(this.offered, temporary);
  }

  /** Asks Python for the prompt, now that the model and the end of the conversation are known. */
  private async begin() {
    const { model, messages } = this.conversation.session;
    const said = messages.filter(isSaid);
    const tail = said.slice(said.findLastIndex(({ role }) => role !== "toolResult"));
    this.beginning = await this.callPython("begin", { model, tail, made: [] }, this.signal);
    const { calls, reply } = this.beginning;
    if (calls && reply) {
      this.conversation.active = this;
      const made = await Promise.all(calls.map((call) => this.runCall(call, reply)));
      this.beginning = await this.callPython("begin", { model, tail, made }, this.signal);
    }
    this.follow(this.beginning.verdict ?? { step: "more" });
  }

  private async ask(prompt: string) {
    const abort = () => this.state === "asking" && this.conversation.abort();
    this.signal.addEventListener("abort", abort);
    await this.conversation.session.prompt(prompt, {
      images: this.beginning.images,
      expandPromptTemplates: false,
      source: "extension",
      preflightResult: (result) => {
        if (result !== "started") return;
        this.state = "asking";
        this.conversation.active = this;
        if (this.signal.aborted) abort();
      },
    });
  }

  private follow({ step, unhooked }: Verdict) {
    this.isDecided = step === "stop" || (step === "done" && !this.conversation.steering.length);
    if (unhooked && !this.isDecided) this.offer(unhooked);
  }

  private async finish() {
    if (this.state === "asking") this.state = "over";
    if (this.conversation.active === this) this.conversation.active = undefined;
    const { restoreTools, restoreModel } = this;
    this.restoreTools = this.restoreModel = undefined;
    restoreTools?.();
    await restoreModel?.();
  }

  private async runCall(call: ai.ToolCall, assistantMessage: ai.AssistantMessage) {
    const { agent, state: context } = this.conversation.session;
    const { beforeToolCall, afterToolCall } = agent;
    const options = { beforeToolCall, afterToolCall, tools: context.tools, assistantMessage, context };
    const { result, isError } = await runToolCall(call, { ...options, signal: this.signal });
    const message = resultMessage(call.id, call.name, result, isError);
    this.tell(message);
    this.hearMessage(message);
    return message;
  }

  // What Python is told

  private hear(event: AgentSessionEvent) {
    if (event.type === "compaction_end" && event.result) this.tell(this.conversation.describeCompaction(event.result));
    if (this.state !== "asking") return;
    if (event.type === "tool_execution_end" && !("parentToolCallId" in event)) {
      this.tell(resultMessage(event.toolCallId, event.toolName, event.result, event.isError));
    } else if (event.type === "message_start" && ["user", "custom"].includes(event.message.role)) {
      const hasFailedForGood = this.reply && !isSaid(this.reply);
      if (hasFailedForGood) void this.finish(); // so this message is someone else's
    } else if (event.type === "message_end") {
      this.hearMessage(event.message);
    }
  }

  private hearMessage(message: AgentMessage) {
    if (message.role === "toolResult") {
      if (!message.usage) return;
      this.conversation.spent("tool", message.toolName, message.usage);
      this.python.notify(`${this.request.callbacks}/spent`, { usage: message.usage });
    } else if (message.role === "assistant") {
      this.reply = message;
      if (!isWhole(message)) return;
      if (!hasCalls(message)) return this.tell(message);
      this.plan = this.callPython("plan", message);
      this.plan.catch(() => {}); // each of the reply's calls fails of it
    } else if (message.role !== "system") {
      this.tell(message);
    }
  }

  /** What comes of an abort is not a result: the call counts as still under way. */
  private tell(message: object) {
    if (!this.signal.aborted) this.python.notify(`${this.request.callbacks}/message`, message);
  }

  private async charge(reply: ai.AssistantMessage, model: string, response?: ai.ProviderResponse) {
    if (!this.python.closed) this.conversation.spent(reply.provider, reply.model, reply.usage);
    const spent = { model, usage: reply.usage };
    if (reply.stopReason !== "error") return this.python.notify(`${this.request.callbacks}/spent`, spent);
    const noted = reply.diagnostics?.findLast(({ type }) => type.endsWith("_response_failure"))?.details;
    const reading = { isOverflow: ai.isContextOverflow(reply), isRetryable: ai.isRetryableAssistantError(reply) };
    const facts = { text: reply.errorMessage ?? "", ...response, status: noted?.status ?? response?.status };
    this.mayRetry = await this.callPython("spent", { ...spent, error: { ...facts, ...reading } });
  }

  // The hooks

  start: Hooks["start"] = (messages) =>
    this.beginning.isUnprompted ? messages.filter(({ role }) => role !== "user") : messages;

  /** Pi copies the whole conversation for the handlers of these events, even if there are none. */
  prepareContext: Hooks["prepareContext"] = async (next, messages) => {
    const events = ["context", "context_with_system", "before_provider_request"];
    return events.some((event) => this.conversation.session.extensionRunner.hasHandlers(event))
      ? next(messages)
      : messages;
  };

  isRetryable: Hooks["isRetryable"] = (next, reply) => this.mayRetry && next(reply);

  /** The reply to what the person types must not pass for ours. After a failed reply, Pi needs a message to go on. */
  takeSteering: Hooks["takeSteering"] = (next) => {
    const { session, steering } = this.conversation;
    if (this.reply && !isSaid(this.reply) && session.messages.at(-1)?.role === "assistant") return next();
    const timestamp = Date.now();
    return steering.splice(0).map((text) => ({ role: "user", content: [{ type: "text", text }], timestamp }));
  };

  beforeToolCall: Hooks["beforeToolCall"] = async (next, call, signal) => {
    const { name } = call.toolCall;
    if (!this.offered.includes(name)) return { block: true, reason: `Tool ${name} is not available here` };
    await this.plan;
    return this.isUnhooked(name) ? undefined : next(call, signal);
  };

  afterToolCall: Hooks["afterToolCall"] = async (next, call, signal) =>
    this.isUnhooked(call.toolCall.name) ? undefined : next(call, signal);

  streamFunction: Hooks["streamFunction"] = async (next, model, context, options) => {
    const { cacheKey, session } = this.conversation;
    const name = `${model.provider}/${model.id}`;
    const mustAsk = this.requests++ > 0 || this.request.isGated;
    if (mustAsk && !(await this.callPython("permit", { model: name }, options?.signal))) {
      this.isDecided = true;
      throw new Error("The request was not allowed");
    }
    this.signal.throwIfAborted();
    let response: ai.ProviderResponse | undefined; // which Pi does not keep
    const own = Object.entries((!session.isCompacting && this.beginning.options) || {});
    const stream = await next(model, context, {
      ...options,
      ...Object.fromEntries(own.map(([key, value]) => [key, value ?? undefined])),
      onPayload: async (given, model) => {
        // OpenAI looks for a cached start only among requests with the same key, and Pi makes one for each session.
        const payload: any = (await options?.onPayload?.(given, model)) ?? given;
        return cacheKey && payload?.prompt_cache_key ? { ...payload, prompt_cache_key: cacheKey } : payload;
      },
      onResponse: (given, model) => {
        response = given;
        return options?.onResponse?.(given, model);
      },
    });
    const charged = stream.result().then((reply) => this.charge(reply, name, response));
    this.charged = charged.catch(() => {}); // the session has ended
    return stream;
  };

  finishTurn: Hooks["finishTurn"] = async (next, turn, signal) => {
    const decision = (await next(turn, signal)) ?? undefined;
    const reply = (this.reply = turn.message);
    await this.charged;
    if (!isWhole(reply)) return { action: "end" }; // Pi may yet retry it, or compact and ask again
    const failed = turn.toolResults.filter(({ isError }) => isError).map(({ toolName }) => toolName);
    const judged = hasCalls(reply) && this.plan?.then(({ verdict }) => verdict ?? this.callPython("judge", { failed }));
    this.follow(judged ? await judged.catch(() => ({ step: "stop" })) : { step: "done" });
    if (!this.isDecided) return decision;
    await this.finish();
    return hasCalls(reply) ? { action: "end" } : decision;
  };

  // The temporary tools

  private isUnhooked(name: string) {
    return this.unhooked.some((tool) => tool.name === name);
  }

  private renamedTool(name: string, real: string): AgentTool | undefined {
    const { conversation } = this;
    const definition = conversation.session.getToolDefinition(real);
    if (!definition) return;
    const { description, parameters, prepareArguments } = definition;
    const execute: AgentTool["execute"] = (_, args, signal) =>
      conversation.gate.call(conversation, real, args, this, signal, true);
    return { name, label: name, description, parameters, prepareArguments, execute };
  }

  private servedTool(tool: Declaration): AgentTool {
    const key = JSON.stringify(tool.parameters);
    const parameters = schemas.get(key) ?? schemas.set(key, tool.parameters).get(key);
    const execute: AgentTool["execute"] = async (id, _, signal) =>
      (await this.plan)?.results[id] ?? this.callPython("tool", { id }, signal);
    return { label: tool.name, ...tool, parameters, prepareArguments: (args) => unquoted(args, parameters), execute };
  }
}

/** Equal schemas share one object, since Pi compiles a validator for each object. */
const schemas = new Map<string, any>();

const hasCalls = (reply: ai.AssistantMessage) => reply.content.some(({ type }) => type === "toolCall");
const isWhole = (reply: ai.AssistantMessage) => isSaid(reply) && reply.stopReason !== "length";

function resultMessage(toolCallId: string, toolName: string, result: any, isError: boolean): ai.ToolResultMessage {
  const { details, usage } = result;
  const content = result.content ?? [];
  return { role: "toolResult", toolCallId, toolName, content, details, usage, isError, timestamp: Date.now() };
}

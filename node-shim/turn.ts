// One turn: a prompt, the model's rounds of tool calls, and its reply. The conversation is left as it was found.

import { type AgentMessage, type AgentTool, runToolCall } from "@earendil-works/pi-agent-core";
import {
  type AssistantMessage,
  contentText,
  type ImageContent,
  type ProviderResponse,
  type ToolResultMessage,
} from "@earendil-works/pi-ai";
import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import { unquoted } from "./arguments.ts";
import { type Conversation, isSaid, type Speaker } from "./conversation.ts";
import type { Hooks } from "./internals.ts";
import type { Declaration, TurnOutcome, TurnRequest } from "./protocol.ts";
import { classify, forcedChoice, withCacheKey } from "./providers.ts";
import { messageOf, type Peer } from "./rpc.ts";

const GO_ON = "Your work on this request was interrupted. Go on from where you were.\n\n";
const RECEIVED = "Received.";
const RECEIVED_AMONG_OTHERS =
  "Received. If another call in this reply has failed, this answer does not count: answer again.";

/** Waits until the conversation is free. A turn that the person's own prompt or compaction gets in the way of starts again. */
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

/**
 * A turn is `preparing` until Pi has taken its prompt, then `asking`, then `over`. Only while it is asking does it have
 * the floor, and its hooks apply: queued messages may follow in the same run of Pi's.
 */
class Turn implements Speaker, Hooks {
  readonly reach: string[];
  private state: "preparing" | "asking" | "over" = "preparing";
  private ending?: TurnOutcome["ending"];
  private reply?: AssistantMessage;
  private rounds = 0;
  private requests = 0;
  private response?: ProviderResponse; // to the latest request, which Pi does not keep
  private goesOnUnprompted = false;
  /** Settles when Python has stored the latest reply, so that no tool runs that a resumed run would not know of. */
  private stored: Promise<unknown> = Promise.resolve();
  /** The tools that Pi's hooks must not see: renamed ones pass the gate under their real names. */
  private unhooked: AgentTool[] = [];
  private offered: string[] = [];
  private takeToolsBack?: () => void;
  private switchBack?: () => Promise<void>;

  constructor(
    private conversation: Conversation,
    private request: TurnRequest,
    private python: Peer,
    private signal: AbortSignal,
  ) {
    this.reach = Object.values(request.tools);
  }

  /** Gives nothing if the turn has to start again. */
  async take(): Promise<TurnOutcome | undefined> {
    const { conversation, request } = this;
    const { session, compaction } = conversation;
    const stopListening = session.subscribe((event) => this.hear(event));
    let error = "";
    try {
      await this.prepare();
      const prompt = request.so_far ? await this.catchUp(request.so_far) : request.prompt;
      if (!this.ending) await this.ask(this.namingTheAnswer(prompt), this.goesOnUnprompted ? [] : await this.images());
      if (this.state === "preparing" && !this.ending)
        error = "Another extension took the prompt, so the model never saw it";
    } catch (problem) {
      if (this.state === "preparing" && !session.isIdle) return;
      error = messageOf(problem);
    } finally {
      await this.finish();
      stopListening();
    }
    if (this.ending || conversation.compaction === compaction) return this.outcome(error);
  }

  private async prepare() {
    const { conversation, request } = this;
    this.switchBack = await conversation.switchModel(request.model, request.thinking);
    this.offer(request.answer_tools);
  }

  private offer(answerTools: Declaration[]) {
    const { conversation, request } = this;
    const renamed = Object.entries(request.tools).filter(([name, real]) => name !== real);
    const answers = answerTools.length || !request.answer ? answerTools : [request.answer];
    this.unhooked = renamed.flatMap(([name, real]) => this.renamedTool(name, real) ?? []);
    this.unhooked.push(...answers.map((tool) => this.answerTool(tool)));
    const lent = [...request.served.map((tool) => this.servedTool(tool)), ...this.unhooked];
    this.offered = [...new Set([...Object.keys(request.tools), ...lent.map(({ name }) => name)])];
    this.takeToolsBack?.();
    this.takeToolsBack = conversation.offerTools(this.offered, lent);
  }

  private isForAnotherQuery(tool: string) {
    return tool !== this.request.answer?.name && this.request.answer_tools.some(({ name }) => name === tool);
  }

  private namingTheAnswer(prompt: string) {
    const { answer, answer_tools } = this.request;
    return answer && answer_tools.length && !prompt.includes(answer.name)
      ? `${prompt}\n\n${this.howToAnswer()}`
      : prompt;
  }

  private howToAnswer() {
    const { answer } = this.request;
    return answer ? `Answer by calling \`${answer.name}\`.` : "Answer in plain text.";
  }

  private async ask(prompt: string, images: ImageContent[]) {
    const abort = () => this.state === "asking" && this.conversation.abort();
    this.signal.addEventListener("abort", abort);
    await this.conversation.session.prompt(prompt, {
      images: images.length ? images : undefined,
      expandPromptTemplates: false,
      source: "extension",
      preflightResult: (result) => {
        if (result !== "started") return;
        this.state = "asking";
        this.conversation.speaker = this;
        if (this.signal.aborted) abort();
      },
    });
  }

  private async finish() {
    if (this.state === "asking") this.state = "over";
    if (this.conversation.speaker === this) this.conversation.speaker = undefined;
    const { takeToolsBack, switchBack } = this;
    this.takeToolsBack = this.switchBack = undefined;
    takeToolsBack?.();
    await switchBack?.();
  }

  /** Makes the calls that were under way when the turn was broken off, and gives the prompt with which it goes on. */
  private async catchUp({ rounds, reply, results }: NonNullable<TurnRequest["so_far"]>) {
    const { conversation, request } = this;
    const said = conversation.session.messages.filter(isSaid);
    const start = said.findLastIndex(({ role }) => role !== "toolResult");
    const present = said.slice(start + 1) as ToolResultMessage[];
    const isKnown = (result: ToolResultMessage) => results.some((each) => each.toolCallId === result.toolCallId);
    // The person's own conversation may have moved on, or have Pi's word that the calls were aborted.
    const isAsLeft = reply
      ? said[start]?.timestamp === reply.timestamp && said[start].role === "assistant"
      : said.at(-1)?.role === "user";
    this.goesOnUnprompted = isAsLeft && present.every(isKnown);
    this.rounds = reply ? rounds - 1 : rounds;
    if (!reply) return this.goesOnUnprompted ? request.prompt : GO_ON + request.prompt;

    this.reply = reply;
    conversation.speaker = this;
    const all = await Promise.all(
      callsIn(reply).map(
        (call) => results.find(({ toolCallId }) => toolCallId === call.id) ?? this.runAgain(call, reply),
      ),
    );
    this.signal.throwIfAborted();
    this.judge(reply, all);
    if (this.goesOnUnprompted) {
      conversation.append(all.filter(({ toolCallId }) => !present.some((each) => each.toolCallId === toolCallId)));
      return request.prompt;
    }
    // A call can have only one result in a conversation, so the prompt brings the true ones.
    const late = all.every(isKnown) ? [] : all.map(describeLateResult);
    return GO_ON + late.join("") + request.prompt;
  }

  private async runAgain(call: ReturnType<typeof callsIn>[number], assistantMessage: AssistantMessage) {
    const { agent, state } = this.conversation.session;
    const { beforeToolCall, afterToolCall } = agent;
    const options = {
      beforeToolCall,
      afterToolCall,
      tools: state.tools,
      assistantMessage,
      context: state,
      signal: this.signal,
    };
    const { result, isError } = await runToolCall(call, options);
    const message = resultMessage(call.id, call.name, result, isError);
    this.tell(message);
    this.chargeTool(message);
    return message;
  }

  /** They are read with Pi's `read`, so its guards bind them, and it makes them fit. */
  private async images() {
    const { conversation, request } = this;
    const { model } = conversation.session;
    if (request.images.length && !model?.input.includes("image")) {
      throw new Error(`the model ${model?.provider}/${model?.id} cannot see images; choose another with \`model\``);
    }
    const images: ImageContent[] = [];
    for (const path of request.images) {
      const { content, isError } = await conversation.gate.call(conversation, "read", { path }, [], this.signal);
      const image = content.find((part) => part.type === "image");
      const reason = isError ? contentText(content) : "it is not a PNG, JPEG, GIF or WebP file that Pi can take";
      if (!image) throw new Error(`the image ${path} cannot be used: ${reason}`);
      images.push(image);
    }
    return images;
  }

  /** Sets `ending` if a reply, with the results of its calls, ends the turn. */
  private judge(reply: AssistantMessage, results: ToolResultMessage[]) {
    const answerName = this.request.answer?.name;
    const calls = callsIn(reply);
    const hasFailed = results.some(({ toolName, isError }) => isError && toolName !== answerName);
    const isAnswered = calls.some(({ name }) => name === answerName) && !hasFailed;
    this.reply = reply;
    if (isAnswered || !calls.length) {
      if (!this.conversation.steering.length) this.ending = isAnswered ? "answer" : "text";
    } else if (++this.rounds >= this.request.max_rounds) {
      this.ending = "exhausted";
    }
  }

  private outcome(error: string): TurnOutcome {
    const { reply, request, conversation } = this;
    const calls = reply ? callsIn(reply) : [];
    const [answer = null, ...more_answers] = calls
      .filter(({ name }) => name === request.answer?.name)
      .map((call) => call.arguments);
    const failure = !this.ending && reply?.stopReason === "error" ? this.failureOf(reply) : null;
    const stopped = !error && (reply?.stopReason === "aborted" || reply?.stopReason === "length") && reply.stopReason;
    return {
      ending: this.ending ?? (failure?.kind === "overflow" ? "overflow" : stopped || "error"),
      text: reply ? contentText(reply.content) : "",
      answer,
      more_answers,
      last_tool: this.ending === "exhausted" ? calls.at(-1)!.name : null,
      error: error || reply?.errorMessage || null,
      api: reply?.api ?? conversation.session.model?.api ?? "",
      failure,
    };
  }

  private failureOf(reply: AssistantMessage) {
    const { kind, status, retryable, ...more } = classify(reply, { ...this.response, isForced: this.request.force });
    return {
      kind,
      status,
      retryable,
      retry_after: more.retryAfterSeconds,
      tokens_used: more.tokensUsed,
      tokens_limit: more.tokensLimit,
    };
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
    if (message.role === "toolResult") return this.chargeTool(message);
    if (message.role === "assistant") this.reply = message;
    if (message.role === "assistant" ? !isSaid(message) || message.stopReason === "length" : message.role === "system")
      return;
    const hasWork =
      message.role === "assistant" && callsIn(message).some(({ name }) => name !== this.request.answer?.name);
    if (!hasWork) return this.tell(message);
    this.stored = this.python.request(`${this.request.callbacks}/message`, message);
    this.stored.catch(() => {}); // each of the reply's calls fails of it
  }

  /** What comes of an abort is not a result: the call counts as still under way. */
  private tell(message: object) {
    if (!this.signal.aborted) this.python.notify(`${this.request.callbacks}/message`, message);
  }

  private chargeTool({ usage, toolName }: ToolResultMessage) {
    if (!usage) return;
    this.conversation.spent("tool", toolName, usage);
    this.python.notify(`${this.request.callbacks}/spent`, { usage });
  }

  // The hooks

  start: Hooks["start"] = (messages) =>
    this.goesOnUnprompted ? messages.filter(({ role }) => role !== "user") : messages;

  /** The reply to what the person types must not pass for ours. After a reply that failed, Pi needs a message to go on. */
  takeSteering: Hooks["takeSteering"] = (next) => {
    const { session, steering } = this.conversation;
    if (this.reply && !isSaid(this.reply) && session.messages.at(-1)?.role === "assistant") return next();
    return steering
      .splice(0)
      .map((text) => ({ role: "user", content: [{ type: "text", text }], timestamp: Date.now() }));
  };

  beforeToolCall: Hooks["beforeToolCall"] = async (next, call, signal) => {
    const { name } = call.toolCall;
    if (!this.offered.includes(name)) return { block: true, reason: `Tool ${name} is not available here` };
    if (this.isForAnotherQuery(name))
      return { block: true, reason: `That tool is for another request. ${this.howToAnswer()}` };
    await this.stored;
    if (this.isUnhooked(name)) return;
    const reason = Object.hasOwn(this.request.tools, name) && this.conversation.gate.refusal(name);
    return reason ? { block: true, reason } : next(call, signal);
  };

  afterToolCall: Hooks["afterToolCall"] = async (next, call, signal) =>
    this.isUnhooked(call.toolCall.name) ? undefined : next(call, signal);

  streamFunction: Hooks["streamFunction"] = async (next, model, context, options) => {
    const { request, python, conversation } = this;
    const mustAsk = this.requests++ > 0 || request.is_gated;
    if (
      mustAsk &&
      !(await python.request(`${request.callbacks}/permit`, { provider: model.provider }, options?.signal))
    ) {
      this.ending = "refused";
      throw new Error("The request was not allowed");
    }
    this.signal.throwIfAborted();
    this.response = undefined;
    const stream = await next(model, context, {
      ...options,
      ...(request.force && !conversation.session.isCompacting && forcedChoice(model, request.answer!.name)),
      onPayload: async (payload, model) => {
        return withCacheKey((await options?.onPayload?.(payload, model)) ?? payload, conversation.cacheKey);
      },
      onResponse: (response, model) => {
        this.response = response;
        return options?.onResponse?.(response, model);
      },
    });
    void stream
      .result()
      .then((reply) => {
        const failure = reply.stopReason === "error" ? this.failureOf(reply) : null;
        python.notify(`${request.callbacks}/spent`, { provider: model.provider, usage: reply.usage, failure });
        if (!python.closed) conversation.spent(reply.provider, reply.model, reply.usage);
      })
      .catch(() => {}); // the session has ended
    return stream;
  };

  finishTurn: Hooks["finishTurn"] = async (next, turn, signal) => {
    const decision = (await next(turn, signal)) ?? undefined;
    this.reply = turn.message;
    // Pi may yet retry these, or compact and ask again.
    if (!isSaid(turn.message) || turn.message.stopReason === "length") return { action: "end" };
    this.judge(turn.message, turn.toolResults);
    // A model that mixes the answer tools up once may do so in every round, which costs more than a cold cache.
    if (!this.ending && callsIn(turn.message).some(({ name }) => this.isForAnotherQuery(name))) this.offer([]);
    if (!this.ending) return decision;
    await this.finish();
    return callsIn(turn.message).length ? { action: "end" } : decision;
  };

  // The tools that are lent

  private isUnhooked(name: string) {
    return this.unhooked.some((tool) => tool.name === name);
  }

  private renamedTool(name: string, real: string): AgentTool | undefined {
    const { conversation } = this;
    const definition = conversation.session.getToolDefinition(real);
    if (!definition) return;
    const { description, parameters, prepareArguments } = definition;
    const execute: AgentTool["execute"] = (_, args, signal) =>
      conversation.gate.call(conversation, real, args, this.reach, signal, true);
    return { name, label: name, description, parameters, prepareArguments, execute };
  }

  private servedTool(tool: Declaration): AgentTool {
    const execute: AgentTool["execute"] = (id, _, signal) =>
      this.python.request(`${this.request.callbacks}/tool`, { id }, signal);
    return { ...tool, label: tool.name, prepareArguments: (args) => unquoted(args, tool.parameters), execute };
  }

  private answerTool(tool: Declaration): AgentTool {
    const parameters = sharedSchema(tool.parameters);
    const execute = async () => {
      const isAlone = this.reply && callsIn(this.reply).every(({ name }) => name === tool.name);
      return { content: [{ type: "text" as const, text: isAlone ? RECEIVED : RECEIVED_AMONG_OTHERS }], details: {} };
    };
    return { ...tool, parameters, label: "answer", prepareArguments: (args) => unquoted(args, parameters), execute };
  }
}

const schemas = new Map<string, object>();

/** Pi compiles a validator once for each schema object. */
function sharedSchema(schema: object) {
  const key = JSON.stringify(schema);
  if (!schemas.has(key)) schemas.set(key, schema);
  return schemas.get(key)!;
}

const callsIn = (reply: AssistantMessage) => reply.content.filter((part) => part.type === "toolCall");

function describeLateResult({ toolName, isError, content }: ToolResultMessage) {
  return `Your call of \`${toolName}\` has since ${isError ? "failed" : "finished"}:\n${contentText(content)}\n\n`;
}

function resultMessage(toolCallId: string, toolName: string, result: any, isError: boolean): ToolResultMessage {
  const { content, details, usage } = result;
  return {
    role: "toolResult",
    toolCallId,
    toolName,
    content: content ?? [],
    details,
    usage,
    isError,
    timestamp: Date.now(),
  };
}

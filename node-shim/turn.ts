// One turn: a prompt, the model's rounds of tool calls, and its reply. The conversation is left as it was found.

import { setTimeout as sleep } from "node:timers/promises";
import type { AgentMessage, AgentTool, ThinkingLevel } from "@earendil-works/pi-agent-core";
import {
  type AssistantMessage,
  contentText,
  isContextOverflow,
  isRetryableAssistantError,
  type Message,
} from "@earendil-works/pi-ai";
import type { Conversation } from "./conversation.ts";
import { isSettling, patch, steeringOf } from "./internals.ts";
import { offerTools, switchModel } from "./loadout.ts";
import { messageOf, type Peer } from "./rpc.ts";

interface Declaration {
  name: string;
  description: string;
  parameters: any;
}

export interface TurnRequest {
  /** Prefix of the Python methods that serve this turn: /tool, /permit, /spent, /called and /google. */
  callbacks: string;
  prompt: string;
  /** Pi's tools: the name that the model sees, and the name that Pi knows. */
  tools: Record<string, string>;
  /** Tools that Python serves. */
  served: Declaration[];
  /** A tool whose call ends the turn. Its arguments are the answer. */
  answer: Declaration | null;
  force: boolean;
  maxRounds: number;
  model: string | null;
  thinking: ThinkingLevel | null;
  /** Whether to ask /permit before each request. */
  gated: boolean;
  wantsMessages: boolean;
}

const answerTools = new Map<string, AgentTool>(); // Pi compiles a validator once for each schema object

function answerTool(declaration: Declaration): AgentTool {
  const key = JSON.stringify(declaration);
  const execute = async () => ({ content: [{ type: "text" as const, text: "Received." }], details: {} });
  if (!answerTools.has(key)) answerTools.set(key, { ...declaration, label: "answer", execute });
  return answerTools.get(key)!;
}

/** Demands the answer tool, which is the only one on offer. */
function toolChoice(api: string, name: string) {
  if (/anthropic|bedrock|google/.test(api)) return "any";
  // Here a tool that was offered earlier may still be callable.
  if (api.includes("responses") && !api.includes("codex")) return { type: "function", name };
  return "required"; // llama.cpp, for one, ignores a choice by name
}

/** The messages with other schemas for some of the tools that they declare. */
function withSchemas(messages: Message[], schemas: Map<string, any>) {
  return messages.map((message) => {
    if (message.role !== "system") return message;
    const toolsAdded = message.toolsAdded?.map((t) => ({ ...t, parameters: schemas.get(t.name) ?? t.parameters }));
    return { ...message, toolsAdded };
  });
}

export async function runTurn(conversation: Conversation, request: TurnRequest, python: Peer, signal: AbortSignal) {
  const { session } = conversation;
  const aborted = new Promise((resolve) => signal.addEventListener("abort", resolve));
  const earlier = conversation.queue;
  const turn = (async () => {
    await Promise.race([earlier, aborted]);
    for (;;) {
      await Promise.race([conversation.compaction, aborted]);
      signal.throwIfAborted();
      if (!session.isIdle || isSettling(session))
        await Promise.race([session.isIdle ? sleep(5) : session.waitForIdle(), aborted]);
      else {
        const outcome = await attempt(conversation, request, python, signal);
        if (outcome) return outcome;
      }
    }
  })();
  conversation.queue = Promise.allSettled([earlier, turn]).then(() => {});
  conversation.turns++;
  return turn.finally(() => conversation.turns--);
}

/** Gives nothing when another prompt got in first, or a compaction broke the turn off. */
async function attempt(conversation: Conversation, request: TurnRequest, python: Peer, signal: AbortSignal) {
  const { session } = conversation;
  const { agent } = session;
  const { callbacks, answer } = request;
  const messages: AgentMessage[] = [];
  const outcome = { rounds: 0, lastTool: null as string | null, answer: null as unknown, ending: "", error: "" };
  let reply: AssistantMessage | undefined;
  let isOurs = false; // from the start of our prompt to its reply; queued messages may follow in the same run
  let hasStarted = false;
  const { compaction } = conversation;

  const renamed = Object.entries(request.tools).filter(([name, real]) => name !== real);
  const unhooked = renamed.map(([name, real]): AgentTool => {
    const definition = session.getToolDefinition(real)!;
    const { description, parameters } = definition;
    return {
      name,
      label: name,
      description,
      parameters,
      execute: (_, args, signal) => conversation.callTool(definition, args, signal),
    };
  });
  if (answer) unhooked.push(answerTool(answer));
  const served = request.served.map((tool): AgentTool => ({
    ...tool,
    label: tool.name,
    execute: (_, args, signal) => python.request(`${callbacks}/tool`, { name: tool.name, args }, signal),
  }));
  const offered = [...new Set([...Object.keys(request.tools), ...[...served, ...unhooked].map(({ name }) => name)])];
  const skipsHooks = (name: string) => isOurs && unhooked.some((tool) => tool.name === name);

  const undo: (() => unknown)[] = [];
  const finish = async () => {
    isOurs = conversation.isAsking = false;
    for (const step of undo.splice(0).reverse()) await step();
  };
  const abort = () => isOurs && void conversation.interrupt(() => session.abort());
  try {
    undo.push(await switchModel(conversation, request.model, request.thinking));
    undo.push(
      offerTools(session, offered, [...served, ...unhooked]),
      // The reply to a steering message must not pass for ours. After a reply that failed, Pi needs one to go on.
      patch(
        steeringOf(session),
        "drain",
        (original) => () =>
          isOurs && session.messages.at(-1)?.role !== "assistant" ? [] : original.call(steeringOf(session)),
      ),
      patch(agent, "beforeToolCall", (original) => async (call, signal) => {
        const { name } = call.toolCall;
        if (skipsHooks(name)) return;
        if (isOurs && !offered.includes(name)) return { block: true, reason: `Tool ${name} is not available here` };
        return original?.(call, signal);
      }),
      patch(
        agent,
        "afterToolCall",
        (original) => async (call, signal) => (skipsHooks(call.toolCall.name) ? undefined : original?.(call, signal)),
      ),
      patch(agent, "streamFunction", (original) => async (model, context, options) => {
        if (!isOurs) return original(model, context, options);
        if (request.gated && !(await python.request(`${callbacks}/permit`, {}, options?.signal))) {
          outcome.ending = "refused";
          throw new Error("The request was not allowed");
        }
        if (model.api.includes("google")) {
          const schemas = new Map();
          for (const { name, parameters } of [...request.served, ...(answer ? [answer] : [])])
            schemas.set(name, await python.request(`${callbacks}/google`, parameters));
          context = { ...context, messages: withSchemas(context.messages, schemas) };
        }
        // Providers refuse a forced tool together with thinking.
        const forced = request.force &&
          !session.isCompacting && { toolChoice: toolChoice(model.api, answer!.name), reasoning: undefined };
        const stream = await original(model, context, { ...options, ...(forced as object) });
        void stream
          .result()
          .then(({ provider, model, usage }) => python.notify(`${callbacks}/spent`, { provider, model, usage }));
        return stream;
      }),
      patch(agent, "finishTurn", (original) => async (turn, signal) => {
        const decision = (await original?.(turn, signal)) ?? undefined;
        if (!isOurs) return decision;
        reply = turn.message;
        // Pi may yet retry these, or compact and ask again.
        if (["error", "aborted", "length"].includes(reply.stopReason)) return { action: "end" };
        messages.push(reply, ...turn.toolResults);
        const calls = reply.content.filter((part) => part.type === "toolCall");
        const given = calls.find(({ name }) => name === answer?.name);
        if (given) Object.assign(outcome, { ending: "answer", answer: given.arguments });
        else if (!calls.length) outcome.ending = "text";
        else if (((outcome.lastTool = calls.at(-1)!.name), ++outcome.rounds >= request.maxRounds))
          outcome.ending = "exhausted";
        else return decision;
        await finish();
        return calls.length ? { action: "end" } : decision;
      }),
      session.subscribe((event) => {
        if (isOurs && event.type === "tool_execution_start")
          python.notify(`${callbacks}/called`, { name: event.toolName, args: event.args });
        if (!isOurs || event.type !== "message_start" || !["user", "custom"].includes(event.message.role)) return;
        if (reply && !messages.includes(reply))
          void finish(); // ours failed for good, and this is someone else's
        else messages.push(event.message);
      }),
    );
    signal.addEventListener("abort", abort);
    await session.prompt(request.prompt, {
      expandPromptTemplates: false,
      source: "extension",
      preflightResult: (result) => {
        isOurs = hasStarted = conversation.isAsking = result === "started";
        if (signal.aborted) abort();
      },
    });
  } catch (error) {
    if (!hasStarted && !session.isIdle) return;
    outcome.error = messageOf(error);
  } finally {
    await finish();
  }
  if (!outcome.ending && conversation.compaction !== compaction) return;
  const overflowed = reply && reply.stopReason === "error" && isContextOverflow(reply);
  return {
    ...outcome,
    ending:
      outcome.ending ||
      (overflowed ? "overflow" : reply?.stopReason === "toolUse" ? "text" : (reply?.stopReason ?? "error")),
    error:
      outcome.error ||
      reply?.errorMessage ||
      (hasStarted ? "" : "Another extension took the prompt, so the model never saw it"),
    retryable: Boolean(reply && isRetryableAssistantError(reply)),
    text: reply ? contentText(reply.content) : "",
    api: reply?.api ?? session.model?.api ?? "",
    messages: request.wantsMessages ? messages : [],
  };
}

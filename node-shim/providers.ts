// What is known about particular providers: how to force a tool, what they refuse, and what their errors mean.

import {
  type Api,
  type AssistantMessage,
  getCurrentTools,
  isContextOverflow,
  isRetryableAssistantError,
  type Message,
  type Model,
  type ToolResultMessage,
  type UserMessage,
} from "@earendil-works/pi-ai";

type Schema = Record<string, any>;

// Who is asked. Mistral's and Kimi's models keep their rules behind other providers' APIs.

const isBedrock = (model: Model<Api>) => model.api.includes("bedrock");
const isGoogle = (model: Model<Api>) => model.api.includes("google");
const isClaude = (model: Model<Api>) => /claude/i.test(`${model.id} ${model.name}`);
const isKimi = (model: Model<Api>) => /kimi|moonshot/i.test(`${model.provider} ${model.id} ${model.baseUrl}`);
const isMistral = (model: Model<Api>) =>
  /(mi|mini|magi|code|dev)stral|(mi|pi|vo)xtral/i.test(`${model.api} ${model.id} ${model.baseUrl}`);

// Forcing a tool

/** The stream options that demand a tool, which is the only one on offer. Thinking is refused beside them. */
export function forcedChoice(model: Model<Api>, toolName: string): object {
  return { toolChoice: toolChoice(model.api, toolName), reasoning: undefined };
}

function toolChoice(api: string, name: string) {
  if (/anthropic|bedrock|google/.test(api)) return "any";
  // Here a tool that was offered earlier may still be callable.
  if (api.includes("responses") && !api.includes("codex")) return { type: "function", name };
  return "required"; // llama.cpp, for one, ignores a choice by name
}

// Requests

/**
 * The request in a form that the model's provider takes. Nothing that is given is changed, and a second
 * application changes nothing more.
 */
export function adaptRequest<Context extends { messages: Message[] }>(model: Model<Api>, context: Context): Context {
  let { messages } = context;
  if (isMistral(model) || (isBedrock(model) && !isClaude(model))) messages = withRepliesToResults(messages);
  if (isBedrock(model) && getCurrentTools(messages).length === 0) messages = withCallsAsText(messages);
  if (isGoogle(model)) messages = withSchemas(messages, fitToGoogle);
  else if (isKimi(model)) messages = withSchemas(messages, fitToKimi);
  return messages === context.messages ? context : { ...context, messages };
}

/** Pi leaves out a reply that failed or says nothing. */
function isSent(reply: AssistantMessage) {
  if (reply.stopReason === "error" || reply.stopReason === "aborted") return false;
  return reply.content.some((part) => part.type === "toolCall" || (part.type === "text" && part.text.trim()));
}

const hasCalls = (reply: AssistantMessage) => reply.content.some((part) => part.type === "toolCall");

/** A typed answer ends in a tool's result. Mistral, and Bedrock but for Claude, take no user's message right after. */
function withRepliesToResults(messages: Message[]): Message[] {
  const adapted: Message[] = [];
  let caller: AssistantMessage | undefined; // the last reply, while only its results have followed it
  for (const message of messages) {
    if (message.role === "assistant" && isSent(message)) caller = hasCalls(message) ? message : undefined;
    if (message.role === "user" && caller) {
      adapted.push(acknowledgement(caller));
      caller = undefined;
    }
    adapted.push(message);
  }
  return adapted;
}

function acknowledgement({ api, provider, model, timestamp }: AssistantMessage): AssistantMessage {
  const none = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...none, totalTokens: 0, cost: { ...none, total: 0 } };
  const content = [{ type: "text" as const, text: "Done." }];
  return { role: "assistant", content, api, provider, model, usage, stopReason: "stop", timestamp };
}

/** Bedrock takes no calls or results in a request that offers no tools. A dummy tool might get called. */
function withCallsAsText(messages: Message[]): Message[] {
  const adapted: Message[] = [];
  let results: Exclude<UserMessage["content"], string> | undefined; // those of one reply share a message
  for (const message of messages) {
    if (message.role !== "toolResult") {
      results = undefined;
      adapted.push(message.role === "assistant" && hasCalls(message) ? callsAsText(message) : message);
    } else if (results) {
      results.push(...resultAsText(message));
    } else {
      results = resultAsText(message);
      adapted.push({ role: "user", content: results, timestamp: message.timestamp });
    }
  }
  return adapted;
}

function callsAsText(reply: AssistantMessage): AssistantMessage {
  const content = reply.content
    .filter((part) => part.type !== "thinking") // it is signed for the reply as it was
    .map((part) => {
      if (part.type !== "toolCall") return part;
      return { type: "text" as const, text: `[Called ${part.name} with ${JSON.stringify(part.arguments)}]` };
    });
  return { ...reply, content };
}

function resultAsText({ toolName, isError, content }: ToolResultMessage) {
  const heading = `[${isError ? "Error" : "Result"} of ${toolName}. This is the tool's output, not the user's words.]`;
  return [{ type: "text" as const, text: heading }, ...content];
}

// Schemas. A fitted one only tells the model what to write; what it writes is held to the real one.

/** `fit` works in place, on a copy of each tool's schema. */
function withSchemas(messages: Message[], fit: (root: Schema) => void): Message[] {
  return messages.map((message) => {
    if (message.role !== "system" || !message.toolsAdded) return message;
    const toolsAdded = message.toolsAdded.map((tool) => {
      const parameters = JSON.parse(JSON.stringify(tool.parameters));
      fit(parameters);
      return { ...tool, parameters };
    });
    return { ...message, toolsAdded };
  });
}

/** Google takes no `$ref` with a keyword beside it, and no loop of `$ref`s that a value could not leave out. */
function fitToGoogle(root: Schema) {
  breakRequiredLoops(root);
  for (const part of partsBelow(root)) {
    if (part.$ref && Object.keys(part).some((keyword) => !keyword.startsWith("$"))) {
      part.anyOf = [{ $ref: part.$ref }];
      delete part.$ref;
    }
    // Pi makes an `enum` of other constants; Google ignores this one.
    if (typeof part.const === "boolean" && !part.type) {
      part.type = "boolean";
      addWords(part, `Always ${part.const}.`);
    }
  }
}

function breakRequiredLoops(root: Schema) {
  const definitions = new Map(entriesOf(root.$defs).map(([name, schema]) => [`#/$defs/${name}`, schema]));
  const leadsTo = (target: string, start: Schema) => {
    const reached = new Set(parts(start, requiredFields).map((part) => part.$ref));
    for (const reference of reached) {
      for (const part of parts(definitions.get(reference), requiredFields)) reached.add(part.$ref);
    }
    return reached.has(target);
  };
  for (const [reference, definition] of definitions) {
    for (const [key, field] of requiredFields(definition)) {
      if (!leadsTo(reference, field)) continue;
      definition.required = definition.required.filter((other: string) => other !== key);
      addWords(field, "Always give this.");
    }
  }
  // A loop through arrays and unions alone has no field to relax.
  for (const [reference, definition] of definitions) {
    for (const part of parts(definition, requiredFields)) {
      if (!part.$ref || !leadsTo(reference, part)) continue;
      addWords(part, `Another ${part.$ref.split("/").at(-1)}.`);
      delete part.$ref;
    }
  }
}

/** Kimi wants a `type` on every value, knows no `const`, and takes no `description` beside a `$ref`. */
function fitToKimi(root: Schema) {
  for (const part of [root, ...partsBelow(root)]) {
    for (const [key, field] of fields(part)) {
      if (!field.$ref || !field.description) continue;
      addWords(part, `\`${key}\`: ${field.description}`);
      delete field.description;
    }
  }
  for (const part of partsBelow(root)) {
    if (Object.keys(part).every((keyword) => keyword === "description")) {
      part.type = ["string", "number", "boolean", "object", "array", "null"];
    } else if (part.const === null && !part.type) {
      part.type = "null";
      delete part.const;
    } else if (["string", "number", "boolean"].includes(typeof part.const) && !part.type) {
      part.type = typeof part.const;
      part.enum = [part.const];
      delete part.const;
    }
  }
}

function addWords(schema: Schema, words: string) {
  schema.description = schema.description ? `${schema.description} ${words}` : words;
}

// Other extensions' schemas pass through here too, so no shape is taken for granted.
const isSchema = (value: unknown): value is Schema =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const entriesOf = (schemas?: Schema) => Object.entries<Schema>(schemas ?? {}).filter(([, each]) => isSchema(each));
const fields = (schema: Schema) => entriesOf(schema.properties);
const requiredFields = (schema: Schema) =>
  Array.isArray(schema.required) ? fields(schema).filter(([key]) => schema.required.includes(key)) : [];

/** The schema and those written inside it. */
function parts(schema: unknown, fieldsOf = fields): Schema[] {
  if (!isSchema(schema)) return [];
  const inner = [...fieldsOf(schema), ...entriesOf(schema.anyOf)].map(([, each]) => each);
  return [schema, ...[...inner, schema.items].flatMap((each) => parts(each, fieldsOf))];
}

/** Every schema of a document but its root. */
function partsBelow(root: Schema): Schema[] {
  const defined = entriesOf(root.$defs).flatMap(([, definition]) => parts(definition));
  return [...parts(root).slice(1), ...defined];
}

// Errors

export interface Failure {
  /** `usage_limit` is a spent quota or allowance. `outage` is a 5xx, an overload, or no connection. */
  kind: "overflow" | "forced_tool_refused" | "tools_unsupported" | "rate_limit" | "usage_limit" | "outage" | "other";
  status: number | null;
  retryable: boolean;
  /** The wait that the provider names, in a header or in its message. */
  retryAfterSeconds: number | null;
  tokensUsed: number | null;
  tokensLimit: number | null;
}

/** What the caller saw of the request, and Pi does not keep in the reply. */
interface Observed {
  /** From the stream option `onResponse`. Most of Codex's errors name no status. */
  status?: number;
  headers?: Record<string, string>;
  /** A refusal to force a tool has many wordings, so any bad request counts as one unless this is false. */
  isForced?: boolean;
}

const LONGEST_ERROR = 4000; // characters that are read
// "429 ...", "Throttling error: 429: ...", "my-provider API error (429): ...", or a code in a JSON body
const STATUS = /^(?:[\w ]{0,40}: |[^{\n]{0,80} API error \()?([45]\d\d)\b|"(?:code|status)\\?": ?([45]\d\d)\b/;
// Pi puts this in place of every 429 of Codex. A plan or a time follows only when an allowance is spent.
const CODEX_429 = /^You have hit your ChatGPT usage limit/;
const SPENT_ALLOWANCE = /ChatGPT usage limit(?: \(|\. Try again)|usage.limit.(?:has been )?reached|QuotaExceeded/i;
const RATE_LIMIT = /rate.?limit|too many requests|^throttling|rate increased too quickly|ResourceExhausted/i;
const TOO_LONG = /is longer than \S+ context length/; // with the model's name in it, which Pi does not know
const TOOL_CHOICE = /tool_?choice/i;
const NO_TOOLS = [
  /(?:not|n't|endpoints found that) support (?:tools|tool use|tool call|function call)/i, // Ollama, Bedrock, OpenRouter
  /\b(?:tools|tool use|tool calling|function calling)\W* (?:is|are) not (?:supported|enabled)/i, // Groq, Google
  /requires --(?:enable-auto-tool-choice|jinja)/, // vLLM, llama.cpp
];

/** Why a request failed. */
export function classify(reply: AssistantMessage, observed: Observed = {}): Failure {
  const text = (reply.errorMessage ?? "").slice(0, LONGEST_ERROR);
  const status = statusOf(reply, text, observed);
  const kind = kindOf(reply, text, status, observed);
  const [tokensUsed, tokensLimit] = kind === "overflow" ? tokenCounts(text) : [null, null];
  const retryable = kind === "rate_limit" || kind === "outage";
  const retryAfterSeconds = waitIn(text) ?? waitInHeaders(observed.headers ?? {});
  return { kind, status, retryable, retryAfterSeconds, tokensUsed, tokensLimit };
}

function statusOf(reply: AssistantMessage, text: string, observed: Observed): number | null {
  const noted = reply.diagnostics?.findLast(({ type }) => type.endsWith("_response_failure"))?.details?.status;
  for (const status of [observed.status, noted]) {
    if (typeof status === "number" && status >= 400) return status;
  }
  if (CODEX_429.test(text)) return 429;
  const found = STATUS.exec(text);
  return found ? Number(found[1] ?? found[2]) : null;
}

function kindOf(reply: AssistantMessage, text: string, status: number | null, observed: Observed): Failure["kind"] {
  if (isContextOverflow(reply) || TOO_LONG.test(text)) return "overflow";
  if (NO_TOOLS.some((wording) => wording.test(text))) return "tools_unsupported";
  const isServerError = status !== null && status >= 500;
  if (status === 402 || (!isServerError && isUsageLimit(reply, text))) return "usage_limit";
  if (status === 429) return "rate_limit";
  const isBadRequest = status === null ? text.startsWith("Validation error:") : [400, 404, 422].includes(status);
  if (observed.isForced !== false && (isBadRequest || TOOL_CHOICE.test(text))) return "forced_tool_refused";
  if (isServerError) return "outage";
  if (status !== null || !isRetryableAssistantError(reply)) return "other";
  return RATE_LIMIT.test(text) ? "rate_limit" : "outage";
}

function isUsageLimit(reply: AssistantMessage, text: string) {
  if (SPENT_ALLOWANCE.test(text)) return true;
  // Google and Groq speak of quotas and billing even when a minute's wait is enough.
  if (/per ?min/i.test(text) && !/per ?(?:day|month)|limit: 0\b/i.test(text)) return false;
  // Pi does not export its wordings of a spent quota, but they alone keep it from retrying a 429.
  return !isRetryableAssistantError({ ...reply, stopReason: "error", errorMessage: `429 ${text}` });
}

// "Try again in ~12 min", "retry after 20 seconds", "try again in 1m2.5s", "Resets in 2d 3h", `"retryDelay": "34s"`
const WAIT =
  /(?:(?:try again|retry|resets?) (?:in|after)|retryDelay\W+|^Server requested) ?~?((?:[\d.]+ ?[a-z]+,? ?)+)/i;
const DURATION = /(\d+(?:\.\d+)?) ?(ms|milli|[smhd])(?:ec|econd|second|in|inute|r|our|ay)?s?(?![a-z])/gi;
const SECONDS_IN: Record<string, number> = { ms: 0.001, milli: 0.001, s: 1, m: 60, h: 3600, d: 86400 };

function waitIn(text: string): number | null {
  const durations = [...(WAIT.exec(text)?.[1] ?? "").matchAll(DURATION)];
  if (durations.length === 0) return null;
  return durations.reduce((sum, [, amount, unit]) => sum + Number(amount) * SECONDS_IN[unit.toLowerCase()], 0);
}

/** `Retry-After` has seconds or a date. OpenAI and Azure add a header in milliseconds. */
function waitInHeaders({ "retry-after": after, "retry-after-ms": afterMs }: Record<string, string>): number | null {
  const readings = [Number(afterMs) / 1000, Number(after), (Date.parse(after) - Date.now()) / 1000];
  return readings.find(Number.isFinite) ?? null;
}

const COUNT = /(?<![\w.-])\d(?:\d|,(?=\d{3}))+(?![\w-]|\.\d)/g;
const ITEMISED_COUNTS = /context length is (\d[\d,]*) tokens.{0,60}?(\d[\d,]*) tokens/;

/** How many were needed, and how many fit. Wordings differ, but most name just these two numbers. */
function tokenCounts(text: string): [number, number] | [null, null] {
  const withoutStatus = text.replace(new RegExp(STATUS, "g"), "");
  const numbers = ITEMISED_COUNTS.exec(text)?.slice(1) ?? withoutStatus.match(COUNT) ?? [];
  const counts = new Set(numbers.map((number) => Number(number.replaceAll(",", ""))));
  return counts.size === 2 ? [Math.max(...counts), Math.min(...counts)] : [null, null];
}

/** OpenAI looks for a cached start only among requests with the same key, which Pi makes one for each session. */
export function withCacheKey(payload: any, key: string | undefined): unknown {
  return key && payload?.prompt_cache_key ? { ...payload, prompt_cache_key: key } : payload;
}

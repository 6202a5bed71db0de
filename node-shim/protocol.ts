// Every method that Python can ask of the shim, with its parameters. bridge/theta_bridge/pi/protocol.py is the other
// side, and a test holds the two together. Where a parameter names a Python method, that is whom Pi calls back.

import type { AgentMessage, ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ImageContent, ToolCall } from "@earendil-works/pi-ai";
import type { Keybinding, KeyId, OverlayOptions } from "@earendil-works/pi-tui";

export const PROTOCOL = 3;

export type Flags = Record<string, { type: "string" | "boolean"; description?: string }>;

export type Declaration = { name: string; description: string; parameters: any };

/** The user's conversation has the number 0. */
type InConversation = { conversation: number; sandbox: number | null };

export interface TurnRequest extends InConversation {
  /** Prefix of the Python methods that serve this turn: /begin, /permit, /spent, /message, /plan, /tool and /judge. */
  callbacks: string;
  /** Without one, /begin is asked. */
  prompt: string | null;
  /** Pi's tools: the name that the model sees, and the name that Pi knows. */
  tools: Record<string, string>;
  /** Tools that Python serves. Pi's hooks see no call of the `unhooked` ones. */
  served: Declaration[];
  unhooked: Declaration[];
  model: string | null;
  thinking: ThinkingLevel | null;
  /** Whether to ask /permit before the first request too. */
  isGated: boolean;
}

/** What /begin gives. If that has `calls` of a `reply`, they are made, and /begin is asked again. */
export interface Beginning {
  prompt?: string;
  images?: ImageContent[];
  /** For each request's stream. */
  options?: object;
  /** Whether the model goes on from the last message, and is not sent the prompt. */
  isUnprompted?: boolean;
  verdict?: Verdict;
  calls?: ToolCall[];
  reply?: AssistantMessage;
}

/** What /plan gives for a reply: the results of the calls that need no work, and a verdict if those are all. */
export type Plan = { results: Record<string, any>; verdict: Verdict | null };

/** What /judge gives after a round. A turn that is `done` still goes on if a person has steered it. */
export type Verdict = { step: "more" | "done" | "stop"; unhooked?: Declaration[] | null };

/** A compaction in a conversation's history. The last `kept` messages before it stay. */
export type CompactionMessage = { role: "compactionSummary"; summary: string; tokensBefore: number; kept: number };

export interface Parameters {
  /** Any part of the API whose arguments and result are plain data. */
  api: { target: "pi" | "context" | "library" | "ui" | "bus" | "sessionManager"; name: string; args: unknown[] };
  dialog: { name: "select" | "confirm" | "input" | "editor"; args: unknown[]; keys: { key: KeyId; run: string }[] };
  environment: null;
  stdout: { text: string; harmless: string };
  exitCode: { code: number };
  lockFile: { path: string; then: string };
  "folders.watch": { folders: string[]; run: string };

  "command.add": { name: string; description: string; run: string; complete: string | null };
  "command.remove": { name: string };
  "command.refresh": null;
  "command.run": { run: string; text: string };
  "shortcut.add": { key: KeyId; description: string; run: string };
  "tool.add": Declaration & { label: string; run: string; draw: string | null; isModelOnly: boolean };
  "tool.await": { name: string };
  "event.listen": { name: any; run: string };
  "event.watch": { name: any; run: string };
  "bus.listen": { channel: string; run: string };
  /** Each gets and gives the messages of requests to the `models`, with null for those that lack the `role`. */
  "request.rules": { models: string; role: string | null; run: string }[];

  "gate.call": InConversation & { name: string; args: unknown; reach: string[]; isByCode?: boolean };
  "gate.facts": { names: string[] };
  "gate.output": { output: string; data: string };
  "gate.builtin": { name: string; args: unknown; cwd: string; sandbox: number | null };
  "gate.admit": InConversation & { name: string; args: object };
  "gate.review": InConversation & { id: string; line: string; text: string };

  "conversation.open": InConversation & { cwd: string; original: string; system: string; hasContext: boolean };
  "conversation.close": InConversation;
  "conversation.turn": TurnRequest;
  "conversation.steer": InConversation & { text: string };
  "conversation.start": InConversation & { message: any; tools: string[] | null; offered: string[] };
  "conversation.idle": InConversation;
  "conversation.recall": InConversation & { type: string };
  "conversation.messages": InConversation;
  "conversation.append": InConversation & { messages: (AgentMessage | CompactionMessage)[] };
  "conversation.describe": InConversation;
  "conversation.name": InConversation & { name: string };
  "conversation.compact": InConversation & { instructions: string };
  "conversation.takeReply": InConversation;

  "entry.declare": { type: string };
  "view.refresh": { draw: string };
  "view.widget": { draw: string };
  "view.overlay": { draw: string; press: string; bindings: Keybinding[]; options: OverlayOptions };
}

export type Methods = { [Name in keyof Parameters]: (params: Parameters[Name], signal: AbortSignal) => unknown };

/** Those whose names start so. */
export type MethodsOf<Prefix extends string> = Pick<Methods, Extract<keyof Methods, `${Prefix}.${string}`>>;

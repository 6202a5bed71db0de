// Every method that Python can ask of the shim, with its parameters. bridge/theta_bridge/pi/protocol.py is the other
// side, and a test holds the two together. Where a parameter names a Python method, that is whom Pi calls back.

import type { AgentMessage, ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ToolResultMessage } from "@earendil-works/pi-ai";
import type { Keybinding, OverlayOptions } from "@earendil-works/pi-tui";

export const PROTOCOL = 2;

export type Flags = Record<string, { type: "string" | "boolean"; description?: string }>;
export type Json = Record<string, any>;

export interface Declaration {
  name: string;
  description: string;
  parameters: any;
}

/** The user's conversation has the number 0. */
interface InConversation {
  conversation: number;
}

export interface TurnRequest extends InConversation {
  /** Prefix of the Python methods that serve this turn: /tool, /permit, /spent and /message. */
  callbacks: string;
  prompt: string;
  images: string[];
  /** Pi's tools: the name that the model sees, and the name that Pi knows. */
  tools: Record<string, string>;
  /** Tools that Python serves. */
  served: Declaration[];
  /** A tool whose call ends the turn. Its arguments are the answer. */
  answer: Declaration | null;
  /** If there are any, they are offered in the place of `answer`, which is among them, and the prompt names that. */
  answer_tools: Declaration[];
  force: boolean;
  max_rounds: number;
  model: string | null;
  thinking: ThinkingLevel | null;
  /** Whether to ask /permit before the first request too. */
  is_gated: boolean;
  /** Where the turn stands, if it has begun before. The conversation has its earlier rounds. */
  so_far: { rounds: number; reply: AssistantMessage | null; results: ToolResultMessage[] } | null;
}

export interface TurnOutcome {
  ending: "text" | "answer" | "error" | "exhausted" | "refused" | "aborted" | "overflow" | "length";
  text: string;
  answer: unknown;
  more_answers: unknown[];
  last_tool: string | null;
  error: string | null;
  api: string;
  failure: Json | null;
}

/** A compaction in a conversation's history. The last `kept` messages before it stay. */
export interface CompactionMessage {
  role: "compactionSummary";
  summary: string;
  tokensBefore: number;
  kept: number;
}

export interface Parameters {
  /** Any part of the API whose arguments and result are plain data. */
  api: { target: "pi" | "context" | "library" | "ui" | "bus"; name: string; args: unknown[] };
  dialog: { name: "select" | "confirm" | "input" | "editor"; args: unknown[] };
  environment: { awaited: string[] };
  stdout: { text: string; harmless: string };
  exitCode: { code: number };
  processGroup: { id: number; isAlive: boolean };
  lockFile: { path: string; then: string };
  "folders.watch": { folders: string[]; run: string };

  "command.add": { name: string; description: string; run: string; complete: string | null };
  "command.remove": { name: string };
  "command.refresh": null;
  "command.run": { run: string; text: string };
  "tool.add": Declaration & { label: string; run: string; draw: string | null; isModelOnly: boolean };
  "event.listen": { name: any; run: string };
  "event.watch": { name: any; run: string };
  "bus.listen": { channel: string; run: string };

  "gate.call": InConversation & { name: string; args: unknown; reach: string[] };
  "gate.builtin": { name: string; args: unknown; cwd: string };
  "gate.admit": InConversation & { line: string; timeout: number | null; isLocalAllowed: boolean };
  "gate.review": InConversation & { id: string; line: string; text: string };

  "conversation.open": InConversation & { cwd: string; system: string; hasContext: boolean };
  "conversation.close": InConversation;
  "conversation.turn": TurnRequest;
  "conversation.steer": InConversation & { text: string };
  "conversation.start": InConversation & { message: any; tools: string[] | null };
  "conversation.idle": InConversation;
  "conversation.recall": InConversation & { type: string };
  "conversation.messages": InConversation;
  "conversation.append": InConversation & { messages: (AgentMessage | CompactionMessage)[] };
  "conversation.usage": InConversation;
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

// What the methods that Python calls, and the watch on the keyboard, need of the bridge.

import type { AgentSession, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { OwnConversation } from "./borrow.ts";

export interface Link {
  readonly pi: ExtensionAPI;
  readonly context: ExtensionContext;
  readonly host: AgentSession;
  readonly user: OwnConversation;
  /** Aborted when the session ends, after which no model is asked anything. */
  readonly ending: AbortSignal;
  /** What is registered with Pi outlives a Python that dies. These undo the rest, when it does. */
  readonly leftovers: Set<() => unknown>;
  readonly commands: Map<string, unknown>;
  readonly listeners: Map<string, () => void>;
  /** Starts Python again if it has died. */
  request(method: string, params: unknown, signal?: AbortSignal): Promise<any>;
  /** Runs a command until it ends, or until Esc, `abort` or Ctrl+C cancels it. */
  runCommand(method: string, text: string, signal?: AbortSignal): Promise<void>;
  /** Tells whether there were any. */
  cancelCommands(): boolean;
  otherCommands(): object[];
}

// Runs that nobody typed: a custom message starts one, but only in a conversation that has nothing else to do.

import { setTimeout as sleep } from "node:timers/promises";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Conversation } from "./conversation.ts";
import { builtinTool, isSettling, linedUp, patch } from "./internals.ts";
import { offerTools } from "./loadout.ts";

export async function untilIdle({ session }: Conversation, signal: AbortSignal) {
  const aborted = new Promise((resolve) => signal.addEventListener("abort", resolve));
  while (!signal.aborted && (!session.isIdle || isSettling(session)))
    await Promise.race([session.isIdle ? sleep(5) : session.waitForIdle(), aborted]);
}

/** Tells whether the run starts. With `tools`, it may call those and no others. */
export function startRun({ session, turns }: Conversation, message: any, tools: string[] | null) {
  const isSpokenFor = isSettling(session) ? linedUp(session).length > 0 : session.pendingMessageCount > 0;
  if (turns || !session.isIdle || isSpokenFor) return false;
  const run = async () => {
    const lift = tools ? limitTools(session, tools) : () => {};
    const finish = () => (lift(), queueMicrotask(stop)); // Pi is going through its list of listeners
    const stop = session.subscribe(({ type }) => type === "agent_settled" && finish());
    await session.sendCustomMessage(message, { deliverAs: "steer", triggerTurn: true }).catch(finish);
  };
  if (isSettling(session)) linedUp(session).push(run);
  else void run();
  return true;
}

function limitTools(session: AgentSession, tools: string[]) {
  // Pi's own tools may stand in for those that the run loses. An extension's that is switched off stays so.
  const active = session.getActiveToolNames();
  const offered = tools.filter((name) => active.includes(name) || builtinTool(session, name));
  const undo = [
    offerTools(session, offered, []),
    // Another extension may make more tools active in the meantime.
    patch(session.agent, "beforeToolCall", (original) => async (call, signal) => {
      const { name } = call.toolCall;
      if (!tools.includes(name)) return { block: true, reason: `Tool ${name} is not available in this run` };
      return original?.(call, signal);
    }),
  ];
  return () => undo.splice(0).forEach((step) => step());
}

// Serves the methods that have to do with conversations and the gate.

import type { Bridge } from "../bridge.ts";
import type { MethodsOf } from "../protocol.ts";
import type { Peer } from "../rpc.ts";
import type { Conversation } from "./conversation.ts";
import { hideLastReply } from "./internals.ts";
import { openPrivate } from "./private.ts";
import { takeTurn } from "./turn.ts";

export function conversationMethods(bridge: Bridge, peer: Peer): MethodsOf<"conversation" | "gate"> {
  const { pi, host, user, leftovers } = bridge;
  const { gate } = user;
  const open = new Map<number, Promise<Conversation>>();
  type Method<Params> = (conversation: Conversation, params: Params, signal: AbortSignal) => unknown;
  function on<Params extends { conversation: number }>(method: Method<Params>) {
    return async (params: Params, signal: AbortSignal) =>
      method(params.conversation ? await open.get(params.conversation)! : user, params, signal);
  }
  const close = async (id: number) => {
    const closing = open.get(id);
    open.delete(id);
    (await closing?.catch(() => {}))?.session.dispose();
  };
  leftovers.add(() => [...open.keys()].forEach(close));
  return {
    "gate.call": on((conversation, { name, args, ...scope }, signal) =>
      gate.call(conversation, name, args, scope, signal),
    ),
    "gate.facts": ({ names }) => gate.facts(names),
    "gate.output": ({ output, data }) => gate.outputs.get(output)?.(Buffer.from(data, "base64")),
    "gate.builtin": ({ name, args, cwd, sandbox }, signal) => gate.builtin(name, args, cwd, sandbox, signal),
    "gate.admit": on((conversation, { name, args }) => gate.admit(conversation, name, args)),
    "gate.review": on((conversation, { id, line, text }) => gate.review(conversation, id, line, text)),
    "conversation.open": (terms) => open.set(terms.conversation, openPrivate(pi, user, terms)).get(terms.conversation),
    "conversation.close": ({ conversation }) => close(conversation),
    "conversation.turn": on((conversation, request, signal) =>
      untilEither([signal, bridge.ending], (either) => takeTurn(conversation, request, peer, either)),
    ),
    "conversation.steer": on(({ steering }, { text }) => void steering.push(text)),
    "conversation.start": ({ message, tools, offered }) => user.startRun(message, tools, offered),
    "conversation.idle": on((conversation, _, signal) => conversation.untilIdle(signal)),
    "conversation.recall": on(({ session }, { type }) =>
      session.sessionManager.getEntries().findLast((entry) => entry.type === "custom" && entry.customType === type),
    ),
    "conversation.messages": on(({ session }) => session.messages),
    "conversation.append": on((conversation, { messages }) => conversation.append(messages)),
    "conversation.describe": on(({ session }) => {
      const { agentsFiles } = session.resourceLoader.getAgentsFiles();
      return { name: session.sessionName, usage: session.getContextUsage(), agentsFiles };
    }),
    "conversation.name": on(({ session }, { name }) => session.setSessionName(name)),
    "conversation.compact": on(async (conversation, { instructions }, signal) => {
      const { session } = conversation;
      await session.waitForIdle();
      signal.addEventListener("abort", () => session.abortCompaction());
      const result = await session.compact(instructions || undefined);
      return { ...result, message: conversation.describeCompaction(result) };
    }),
    "conversation.takeReply": () => {
      const last = host.state.messages.at(-1);
      if (last?.role === "assistant") hideLastReply(host);
      return last;
    },
  };
}

/** Node keeps a signal of `AbortSignal.any` for as long as it has listeners, and with it all that they refer to. */
async function untilEither<T>(signals: AbortSignal[], work: (signal: AbortSignal) => Promise<T>) {
  const [either, own] = [AbortSignal.any(signals), new AbortController()];
  const abort = () => own.abort(either.reason);
  if (either.aborted) abort();
  either.addEventListener("abort", abort);
  return work(own.signal).finally(() => either.removeEventListener("abort", abort));
}

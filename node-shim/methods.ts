// What Python can ask of Pi. Where a parameter names a Python method, that is whom Pi calls back.

import { setMaxListeners } from "node:events";
import { watch } from "node:fs";
import { join } from "node:path";
import { contentText } from "@earendil-works/pi-ai";
import * as library from "@earendil-works/pi-coding-agent";
import { type Keybinding, isKeyRelease, matchesKey, parseKey } from "@earendil-works/pi-tui";
import type { Bridge } from "./bridge.ts";
import { type Conversation, openPrivate } from "./conversation.ts";
import { builtinTool, removeCommand, writeStdout } from "./internals.ts";
import type { Python } from "./python.ts";
import type { Methods, Peer } from "./rpc.ts";
import { declareCard, declareEntry } from "./transcript.ts";
import { runTurn } from "./turn.ts";
import { startRun, untilIdle } from "./unprompted.ts";
import { View } from "./views.ts";

export function methodsOf(bridge: Bridge, { peer, groups }: Python): Methods {
  const { pi, context, host } = bridge;
  const targets: Record<string, any> = { pi, context, library, ui: context.ui, bus: pi.events };
  const modelOnly = new Set<string>();
  return {
    // Any part of the API whose arguments and result are plain data.
    api: ({ target, name, args }) => targets[target][name](...args.map((arg: unknown) => arg ?? undefined)),
    dialog: ({ name, args }, signal) => targets.ui[name](...args, { signal }),
    environment: () => ({
      tools: pi.getAllTools().map((tool) => (modelOnly.has(tool.name) ? builtinTool(host, tool.name)! : tool)),
      models: context.modelRegistry.getAvailable().map(({ provider, id }) => `${provider}/${id}`),
      model: host.model && `${host.model.provider}/${host.model.id}`,
      thinking: host.thinkingLevel,
      commands: bridge.otherCommands(),
    }),
    shell: () => bridge.shell(),
    stdout: ({ text }) => writeStdout(text),
    exitCode: ({ code }) => void (process.exitCode = code),
    processGroup: ({ id, isAlive }) => void (isAlive ? groups.add(id) : groups.delete(id)),
    lockFile: ({ path, then }, signal) => library.withFileMutationQueue(path, () => peer.request(then, {}, signal)),
    ...watching(bridge, peer),
    ...registration(bridge, peer, modelOnly),
    ...conversations(bridge, peer, modelOnly),
    ...display(bridge, peer),
  };
}

/** Node is woken by the system, where a watcher in Python would have to poll. */
function watching({ leftovers }: Bridge, peer: Peer): Methods {
  const watches = new Map<string, AbortController>();
  leftovers.add(() => watches.forEach((each) => each.abort()));
  return {
    "folders.watch": ({ folders, run }) => {
      const [earlier, own] = [watches.get(run), new AbortController()];
      watches.set(run, own);
      setMaxListeners(0, own.signal);
      for (const folder of folders) {
        const changed = (_: string, name: string | null) => peer.notify(run, { path: join(folder, name ?? "") });
        try {
          watch(folder, { signal: own.signal, persistent: false }, changed).on("error", () => {});
        } catch {} // it has gone, or cannot be read, and discovery says so
      }
      earlier?.abort();
    },
  };
}

function registration(bridge: Bridge, peer: Peer, modelOnly: Set<string>): Methods {
  const { pi, context, host, commands, leftovers } = bridge;
  const card = (
    method: string,
    part: object,
    theme: library.Theme,
    { args, expanded, isError, cwd, state, invalidate }: any,
  ) => {
    // Pi asks again after every `invalidate`, so a card is kept until what it shows has changed.
    const question = { ...part, args, expanded, isError, cwd };
    const [slot, key] = ["result" in part ? "result" : "call", JSON.stringify(question)];
    if (state[slot]?.key !== key)
      state[slot] = { key, view: new View(theme, (width) => peer.request(method, { ...question, width }), invalidate) };
    return state[slot].view;
  };
  return {
    "command.add": ({ name, description, run, complete }) => {
      // The terminal UI takes no input while a handler is pending, so there the command runs on its own.
      const handler = async (text: string) =>
        context.mode === "tui" ? void bridge.runCommand(run, text) : bridge.runCommand(run, text);
      const getArgumentCompletions =
        complete && ((text: string) => bridge.request(complete, { text }).catch(() => null));
      commands.set(name, handler);
      pi.registerCommand(name, { description, handler, getArgumentCompletions });
    },
    "command.remove": ({ name }) => (removeCommand(host, name, commands.get(name)), commands.delete(name)),
    "command.refresh": () => context.ui.addAutocompleteProvider((same) => same), // makes Pi read the list again
    "command.run": ({ run, text }, signal) => bridge.runCommand(run, text, signal),
    "tool.add": ({ run, draw, isModelOnly, ...definition }) => {
      if (isModelOnly) modelOnly.add(definition.name);
      if (draw) declareCard(definition.name);
      pi.registerTool({
        ...definition,
        execute: (id, args, signal, _, { cwd }) => bridge.request(run, { id, args, cwd }, signal),
        renderCall: draw && ((_, theme, shown) => card(draw, {}, theme, shown)),
        renderResult: draw && ((result, _, theme, shown) => card(draw, { result }, theme, shown)),
      });
    },
    "event.listen": ({ name, run }) => {
      // A handler may be a guard, so it stays in place while Python is dead: the next event starts Python again.
      bridge.listeners.get(run)?.();
      const stop = pi.on(name, async (event: any, { cwd }) => {
        const { result, input } = await bridge.request(run, { event, cwd });
        if (input)
          for (const key of Object.keys({ ...event.input, ...input }))
            key in input ? (event.input[key] = input[key]) : delete event.input[key];
        return result ?? undefined;
      });
      bridge.listeners.set(run, stop);
    },
    "event.watch": ({ name, run }, signal) =>
      new Promise<void>((done) => {
        // A private conversation keeps the handlers that it was opened with.
        const stop = pi.on(name, async (event: any) =>
          signal.aborted ? undefined : ((await peer.request(run, event)) ?? undefined),
        );
        signal.addEventListener("abort", () => (stop(), done()));
      }),
    "bus.listen": ({ channel, run }, signal) =>
      new Promise<void>((done) => {
        const stop = pi.events.on(channel, (data) => {
          try {
            peer.notify(run, { data });
          } catch {
            peer.notify(run, {}); // the payload is no JSON, but the event has happened
          }
        });
        signal.addEventListener("abort", () => (stop(), done()));
        leftovers.add(stop);
      }),
  };
}

function conversations(bridge: Bridge, peer: Peer, modelOnly: Set<string>): Methods {
  const { host, leftovers } = bridge;
  const open = new Map<number, Promise<Conversation>>();
  const on =
    (method: (conversation: Conversation, params: any, signal: AbortSignal) => unknown): Methods[string] =>
    async (params, signal) =>
      method(params.conversation ? await open.get(params.conversation)! : bridge.user, params, signal);
  const close = async (id: number) => {
    const closing = open.get(id);
    open.delete(id);
    (await closing?.catch(() => {}))?.session.dispose();
  };
  leftovers.add(() => [...open.keys()].forEach(close));
  return {
    "conversation.open": ({ conversation, cwd, system }) =>
      open
        .set(conversation, openPrivate(bridge.user, cwd, system))
        .get(conversation)!
        .then(() => {}),
    "conversation.close": ({ conversation }) => close(conversation),
    "conversation.turn": on((conversation, request, signal) => runTurn(conversation, request, peer, signal)),
    "conversation.start": on((conversation, { message, tools }) => startRun(conversation, message, tools)),
    "conversation.idle": on((conversation, _, signal) => untilIdle(conversation, signal)),
    "conversation.recall": on(({ session }, { type }) =>
      session.sessionManager.getEntries().findLast((entry) => entry.type === "custom" && entry.customType === type),
    ),
    "conversation.messages": on(({ session }) => session.messages),
    "conversation.append": on(({ session }, { messages }) => {
      for (const message of messages) session.sessionManager.appendMessage(message);
      session.refreshContext();
    }),
    "conversation.usage": on(({ session }) => session.getContextUsage()),
    "conversation.name": on(({ session }, { name }) => (session.setSessionName(name), session.sessionName)),
    "conversation.compact": on(async ({ session }, { instructions }, signal) => {
      await session.waitForIdle();
      signal.addEventListener("abort", () => session.abortCompaction());
      return session.compact(instructions || undefined);
    }),
    // Print mode ends by printing the last reply, or by failing if that was an error. This takes it over.
    "conversation.takeReply": () => {
      const last = host.state.messages.at(-1);
      if (last?.role !== "assistant") return;
      host.state.messages = [
        ...host.state.messages,
        { role: "custom", customType: "", content: "", display: false, timestamp: 0 },
      ];
      return ["error", "aborted", "length"].includes(last.stopReason) ? "" : contentText(last.content);
    },
    "tool.call": on((conversation, { name, args }, signal) => {
      const definition = modelOnly.has(name)
        ? builtinTool(conversation.session, name)
        : conversation.session.getToolDefinition(name);
      return definition && conversation.callTool(definition, args, signal);
    }),
    "tool.permit": on((conversation, { name, args }) => conversation.permitTool(name, args)),
    "tool.isOwn": ({ name }) => host.getAllTools().find((tool) => tool.name === name)?.sourceInfo.source === "builtin",
    "conversation.variables": on(({ session: { sessionId, sessionFile, model, thinkingLevel } }) => ({
      PI_SESSION_ID: sessionId,
      PI_SESSION_FILE: sessionFile ?? null,
      PI_PROVIDER: model?.provider ?? null,
      PI_MODEL: model?.id ?? null,
      PI_REASONING_LEVEL: thinkingLevel,
    })),
    "tool.builtin": ({ name, args, cwd }, signal) => {
      const context = Object.defineProperty(host.extensionRunner.createToolContext(name, signal), "cwd", {
        value: cwd,
      });
      return builtinTool(host, name)!.execute(name, args, signal, undefined, context);
    },
  };
}

function display({ pi, context: { ui } }: Bridge, peer: Peer): Methods {
  const views = new Map<string, View>();
  /** Shows a view until its request is cancelled. */
  const show = (draw: string, signal: AbortSignal, hide: () => void, theme: library.Theme, tui: any) => {
    const view = new View(
      theme,
      (width) => peer.request(draw, { width, height: tui.terminal.rows }),
      () => tui.requestRender(),
    );
    views.set(draw, view);
    signal.addEventListener("abort", () => (views.delete(draw), hide()));
    return view;
  };
  return {
    "entry.declare": ({ type }) => declareEntry(pi, type),
    "view.refresh": ({ draw }) => views.get(draw)?.refresh(),
    "view.widget": ({ draw }, signal) =>
      new Promise<void>((done) => {
        signal.addEventListener("abort", () => done());
        ui.setWidget(draw, (tui, theme) => show(draw, signal, () => ui.setWidget(draw, undefined), theme, tui));
      }),
    "view.overlay": ({ draw, press, bindings, options }, signal) =>
      ui.custom<void>(
        (tui, theme, keys, close) => {
          const handleInput = (data: string) => {
            const actions = bindings.filter((binding: Keybinding) => keys.matches(data, binding));
            // `parseKey` does not know Home and End as tmux sends them.
            const key = parseKey(data) ?? (["home", "end"] as const).find((name) => matchesKey(data, name)) ?? data;
            if (!isKeyRelease(data)) peer.notify(press, { key, actions });
          };
          return Object.assign(
            show(draw, signal, () => close(), theme, tui),
            { handleInput },
          );
        },
        { overlay: true, overlayOptions: options },
      ),
  };
}

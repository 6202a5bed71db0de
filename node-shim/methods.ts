// Serves what Python can ask of Pi, which protocol.ts lists.

import { once, setMaxListeners } from "node:events";
import { watch } from "node:fs";
import { join } from "node:path";
import * as library from "@earendil-works/pi-coding-agent";
import { decodeKittyPrintable, isKeyRelease, type KeyId, matchesKey, parseKey } from "@earendil-works/pi-tui";
import { unquoted } from "./agent/arguments.ts";
import { removeCommand, replaceInput, writeStdout, yieldToOthers } from "./agent/internals.ts";
import { conversationMethods } from "./agent/methods.ts";
import type { Bridge } from "./bridge.ts";
import type { Methods, MethodsOf } from "./protocol.ts";
import type { Python } from "./python.ts";
import type { Peer } from "./rpc.ts";
import { declareCard, declareEntry } from "./transcript.ts";
import { View } from "./views.ts";

export function methodsOf(bridge: Bridge, { peer }: Python): Methods {
  const { pi, context, host, user } = bridge;
  const { ui, sessionManager } = context;
  const targets: Record<string, any> = { pi, context, library, ui, bus: pi.events, sessionManager };
  const hear = (keys: { key: KeyId; run: string }[]) =>
    ui.onTerminalInput((data) => void keys.forEach(({ key, run }) => matchesKey(data, key) && peer.notify(run, null)));
  return {
    api: ({ target, name, args }) => targets[target][name](...args.map((arg) => arg ?? undefined)),
    dialog: ({ name, args, keys }, signal) => targets.ui[name](...args, { signal }).finally(hear(keys)),
    environment: () => {
      const { model } = user.usual ?? host;
      return {
        tools: user.gate.tools(),
        facts: user.gate.facts(pi.getAllTools().map(({ name }) => name)),
        active: pi.getActiveTools(),
        prices: Object.fromEntries(context.modelRegistry.getAvailable().map((m) => [`${m.provider}/${m.id}`, m.cost])),
        model: model && `${model.provider}/${model.id}`,
        commands: bridge.otherCommands(),
        pending: pi.getPendingNamespaces?.().map(({ namespace }) => namespace.name),
      };
    },
    stdout: ({ text, harmless }) => writeStdout(process.stdout.isTTY ? harmless : text),
    exitCode: ({ code }) => void (process.exitCode = code),
    lockFile: ({ path, then }, signal) => library.withFileMutationQueue(path, () => peer.request(then, {}, signal)),
    // Node is woken by the system, where a watcher in Python would have to poll.
    "folders.watch": async ({ folders, run }, signal) => {
      setMaxListeners(0, signal);
      for (const folder of folders) {
        const changed = (_: string, name: string | null) => peer.notify(run, { path: join(folder, name ?? "") });
        try {
          watch(folder, { signal, persistent: false }, changed).on("error", () => {});
        } catch {} // it has gone, or cannot be read, and Python finds that out
      }
      await once(signal, "abort");
    },
    ...registration(bridge, peer),
    ...conversationMethods(bridge, peer),
    ...display(bridge, peer),
  };
}

type Registering = "command" | "shortcut" | "tool" | "event" | "bus" | "request";

function registration(bridge: Bridge, peer: Peer): MethodsOf<Registering> {
  const { pi, context, host, user, commands } = bridge;
  const cards = new WeakMap<object, Record<string, { key: string; view: View }>>();
  const card = (method: string, part: object, theme: library.Theme, shown: any) => {
    // Pi asks again after every `invalidate`, so a card is kept until what it shows has changed.
    const { args, expanded, isError, cwd, state, invalidate } = shown;
    const question = { ...part, args, expanded, isError, cwd };
    const [slot, key] = ["result" in part ? "result" : "call", JSON.stringify(question)];
    const ask = (width: number) => peer.request(method, { ...question, width });
    if (cards.get(state)?.[slot]?.key !== key)
      cards.set(state, { ...cards.get(state), [slot]: { key, view: new View(theme, ask, invalidate) } });
    return cards.get(state)![slot].view;
  };
  return {
    "command.add": ({ name, description, run, complete }) => {
      // The terminal UI takes no input while a handler is pending, so there the command runs on its own.
      const handler = async (text: string) =>
        context.mode === "tui" ? void bridge.runCommand(run, text) : bridge.runCommand(run, text);
      const completions = (text: string) => bridge.request(complete!, { text }).catch(() => null);
      commands.set(name, handler);
      pi.registerCommand(name, { description, handler, getArgumentCompletions: complete ? completions : undefined });
    },
    "command.remove": ({ name }) => {
      removeCommand(host, name, commands.get(name));
      commands.delete(name);
    },
    "command.refresh": () => context.ui.addAutocompleteProvider((same) => same), // makes Pi read the list again
    "command.run": ({ run, text }, signal) => bridge.runCommand(run, text, signal),
    "shortcut.add": (it) => pi.registerShortcut(it.key, { ...it, handler: () => bridge.request(it.run, null) }),
    "request.rules": (rules) => void (bridge.rules = rules),
    "tool.add": ({ run, draw, isModelOnly, ...definition }) => {
      const execute: library.ToolDefinition["execute"] = (id, args, signal, _, called) =>
        bridge.request(run, { id, args, cwd: called.cwd, sandbox: user.gate.sandboxOf(id, called) }, signal);
      if (draw) declareCard(definition.name);
      pi.registerTool({
        ...definition,
        execute,
        prepareArguments: (args) => unquoted(args, definition.parameters),
        renderCall: draw ? (_, theme, shown) => card(draw, {}, theme, shown) : undefined,
        renderResult: draw ? (result, _, theme, shown) => card(draw, { result }, theme, shown) : undefined,
      });
      if (!isModelOnly) return;
      user.gate.standIns.set(definition.name, execute);
      yieldToOthers(host, definition.name, execute); // such as a sandbox that brings its own tool of that name later
    },
    "tool.await": async ({ name }, signal) => {
      const pending = pi.getPendingNamespaces?.().find(({ namespace }) => name.startsWith(`${namespace.name}__`));
      const ready = pending ? Promise.allSettled([pending.ready]).then(() => false) : new Promise(() => {});
      while (!host.getToolDefinition(name) && (await Promise.race([ready, once(user.changes, "tools", { signal })])));
    },
    "event.listen": ({ name, run }) => {
      // A handler may be a guard, so it stays in place while Python is dead: the next event starts Python again.
      bridge.listeners.get(run)?.();
      const stop = pi.on(name, async (event: any, { cwd }) => {
        const { result, input } = await bridge.request(run, { event, cwd });
        if (input) replaceInput(event, input);
        return result ?? undefined;
      });
      bridge.listeners.set(run, stop);
    },
    "event.watch": ({ name, run }, signal) => {
      bridge.hasBackgroundWork = true;
      // A private conversation keeps the handlers that it was opened with.
      const handle = async (event: any) =>
        signal.aborted ? undefined : ((await peer.request(run, event)) ?? undefined);
      return once(signal, "abort").then(pi.on(name, handle));
    },
    "bus.listen": ({ channel, run }, signal) => {
      const tell = async (data: unknown) => peer.notify(run, { data });
      // If the payload is no JSON, the event has still happened.
      return once(signal, "abort").then(pi.events.on(channel, (data) => tell(data).catch(() => tell(null))));
    },
  };
}

function display({ pi, context: { ui } }: Bridge, peer: Peer): MethodsOf<"entry" | "view"> {
  const views = new Map<string, View>();
  /** Shows a view until its request is cancelled. */
  const show = (draw: string, signal: AbortSignal, hide: () => void, theme: library.Theme, tui: any) => {
    const ask = (width: number) => peer.request(draw, { width, height: tui.terminal.rows });
    const view = new View(theme, ask, () => tui.requestRender());
    views.set(draw, view);
    signal.addEventListener("abort", () => views.delete(draw) && hide());
    return view;
  };
  return {
    "entry.declare": ({ type }) => declareEntry(pi, type),
    "view.refresh": ({ draw }) => views.get(draw)?.refresh(),
    "view.widget": async ({ draw }, signal) => {
      ui.setWidget(draw, (tui, theme) => show(draw, signal, () => ui.setWidget(draw, undefined), theme, tui));
      await once(signal, "abort");
    },
    "view.overlay": ({ draw, press, bindings, options }, signal) => {
      const make: Parameters<typeof ui.custom<void>>[0] = (tui, theme, keys, close) => {
        const view = show(draw, signal, () => close(), theme, tui);
        view.handleInput = (data) => {
          const actions = bindings.filter((binding) => keys.matches(data, binding));
          // `parseKey` does not know Home and End as tmux sends them.
          const name = parseKey(data) ?? (["home", "end"] as const).find((name) => matchesKey(data, name));
          const key = decodeKittyPrintable(data)?.trim() || (name ?? data); // "!" and not "shift+1"
          if (!isKeyRelease(data)) peer.notify(press, { key, actions });
        };
        return view;
      };
      return ui.custom(make, { overlay: true, overlayOptions: options });
    },
  };
}

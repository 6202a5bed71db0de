// Tells what is meant to stop the running commands from what is meant for something else.

import { isKeyRelease, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { focusedPrompt, takeEscape, watchAborts } from "./agent/internals.ts";
import type { Bridge } from "./bridge.ts";

const INSISTENT_PRESSES = 3;
const INSISTENT_MS = 1000;

/** Gives the functions that end the watch. */
export function watchInterruptions(bridge: Bridge) {
  const { host, user, context } = bridge;
  const undo = [
    watchAborts(
      host,
      () => user.isAborting || bridge.cancelCommands(),
      (compact, instructions) => {
        const compaction = user.interrupt(() => compact(instructions));
        user.compaction = compaction.catch(() => {});
        return compaction;
      },
    ),
  ];
  if (context.mode !== "tui") return undo;
  // Only a widget's factory is given the terminal.
  context.ui.setWidget("python", (tui) => {
    undo.push(...watchEscape(bridge, tui));
    return { render: () => [], invalidate() {} };
  });
  context.ui.setWidget("python", undefined);
  return undo;
}

/** Between turns Pi is idle, and would ignore Esc. */
function watchEscape(bridge: Bridge, tui: TUI) {
  const { host, user, context } = bridge;
  let isPersonsTurn = false;
  let presses: number[] = [];
  let unwrap = () => {};
  return [
    host.subscribe((event) => {
      if (event.type === "agent_settled") isPersonsTurn = false;
      if (event.type === "message_start" && event.message.role === "user") isPersonsTurn = !user.active;
    }),
    context.ui.onTerminalInput((key): undefined => {
      unwrap();
      if (isKeyRelease(key)) return;
      // A guard's dialogs can come so fast that the prompt never has the keyboard.
      presses = matchesKey(key, "escape")
        ? [...presses.filter((at) => at > Date.now() - INSISTENT_MS), Date.now()]
        : [];
      if (presses.length >= INSISTENT_PRESSES) bridge.cancelCommands();
      // The editor decides whether this key interrupts: it may be rebound, close a list, or change the editor's mode.
      const prompt = focusedPrompt(tui);
      if (!prompt) return;
      unwrap = takeEscape(prompt, (original) => {
        if (isPersonsTurn || host.isBashRunning || prompt.getText?.().startsWith("!")) user.interrupt(original);
        else if (!bridge.cancelCommands() || !host.isIdle) original();
      });
      queueMicrotask(unwrap);
    }),
  ];
}

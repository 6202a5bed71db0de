// On /reload, /resume and /fork, Pi draws the transcript before the session starts, and so before Python has said
// how. What the last session's Python drew is remembered, and its place is kept.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { type Picture, View } from "./views.ts";

const shared = globalThis as { drawnByPython?: { entries: Set<string>; cards: Set<string> } };
const drawn = (shared.drawnByPython ??= { entries: new Set<string>(), cards: new Set<string>() });

export function declareEntry(pi: ExtensionAPI, type: string) {
  drawn.entries.add(type);
  pi.registerEntryRenderer<Picture>(type, ({ data }, _, theme) => data && new View(theme, () => data));
}

export const declareCard = (tool: string) => void drawn.cards.add(tool);

/** Gives the function to call when the session has started. */
export function keepPlaces(pi: ExtensionAPI) {
  let waiting: Set<() => void> | undefined = new Set();
  for (const type of drawn.entries) declareEntry(pi, type);
  pi.registerToolRenderer((tool, next) => {
    if (!waiting || !drawn.cards.has(tool)) return next();
    const later =
      (part: "renderCall" | "renderResult") =>
      (...args: any[]) => {
        if (!waiting) return (next()![part] as any)(...args);
        waiting.add(args.at(-1).invalidate);
        return new Text("");
      };
    return { renderCall: later("renderCall"), renderResult: later("renderResult") };
  });
  return () => {
    const redraws = waiting ?? [];
    waiting = undefined;
    for (const redraw of redraws) redraw();
  };
}

// Writes what passes on the bus to bus.jsonl, and gives tests a few commands.

import { appendFileSync } from "node:fs";

const MONITOR = ["started", "output", "finished", "done", "error"].map((name) => `monitor:${name}`);

export default function (pi: any) {
  for (const channel of ["loop:fire", "loops:expired", ...MONITOR])
    pi.events.on(channel, (data: unknown) => appendFileSync("bus.jsonl", `${JSON.stringify([channel, data])}\n`));
  pi.registerCommand("emit", { handler: (text: string) => pi.events.emit(...JSON.parse(text)) });
  pi.registerCommand("again", { handler: (_: string, context: any) => context.reload() });
  pi.registerCommand("only", { handler: (names: string) => pi.setActiveTools(names.split(",")) });
  pi.registerCommand("back", {
    handler: (_: string, context: any) =>
      context.navigateTree(context.sessionManager.getBranch().find((entry: any) => entry.message?.role === "assistant").id),
  });
  pi.registerCommand("meddle", {
    handler: () =>
      void pi.on("before_agent_start", ({ message }: any) => {
        if (message?.details.dynamic) pi.setActiveTools([...pi.getActiveTools(), "write"]);
      }),
  });
}

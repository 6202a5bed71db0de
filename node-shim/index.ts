// What Pi loads. Pi exits if an extension throws while it loads, so this file imports nothing that a Pi may lack:
// it checks Pi's version, loads extension.ts, and turns any failure into a message.

import { readFileSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Flags } from "./protocol.ts";

const OLDEST_PI = "1.6.0"; // an older one loses the thetas at /new and /fork

const shared = globalThis as { thetaEntry?: string };

export default async function (pi: ExtensionAPI) {
  shared.thetaEntry ??= import.meta.url;
  if (shared.thetaEntry !== import.meta.url) return; // of two copies, one given with -e and one installed, the first runs
  try {
    const flags = registerOwnFlags(pi); // first, because Pi also exits at a flag that nobody has registered
    await checkVersionOfPi();
    (await import("./python.ts")).sparePython(); // it starts while the rest loads
    const { load } = await import("./extension.ts");
    await load(pi, flags, (error, context) => reportFailure(pi, error, context));
  } catch (error) {
    pi.on("session_start", (_, context) => reportFailure(pi, error, context));
  }
}

function registerOwnFlags(pi: ExtensionAPI): Flags {
  const manifest = readFileSync(new URL("../package.json", import.meta.url), "utf8");
  const flags: Flags = JSON.parse(manifest).pythonFlags;
  for (const [name, flag] of Object.entries(flags)) pi.registerFlag(name, flag);
  return flags;
}

async function checkVersionOfPi() {
  const { VERSION } = await import("@earendil-works/pi-coding-agent");
  if (VERSION.localeCompare(OLDEST_PI, "en", { numeric: true }) < 0) {
    throw new Error(`Theta needs Pi ${OLDEST_PI} or later, and this is Pi ${VERSION}. Run \`pi update\`.`);
  }
}

/** Says why Theta did not start, and refuses its commands, which Pi would give to the model as plain prompts. */
function reportFailure(pi: ExtensionAPI, error: unknown, context: ExtensionContext) {
  const complain = (text: string) => (context.hasUI ? context.ui.notify(text, "error") : console.error(text));
  const reason = error instanceof Error ? error.message : String(error);
  complain(`Theta did not start. ${reason}`);
  pi.on("input", ({ text }) => {
    const name = text.match(/^\/([\w.-]+)(\s|$)/)?.[1];
    if (!name || pi.getCommands().some((command) => command.name === name)) return;
    complain(`/${name} was not run, because Theta did not start. Mend that, then use /reload or start Pi again.`);
    if (!context.hasUI) process.exitCode = 1;
    return { action: "handled" };
  });
}

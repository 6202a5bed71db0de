// The Pi extension. It starts Python and forwards; what to register and what to do is Python's to say.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionAPI, getAgentDir, parseArgs, ProjectTrustStore } from "@earendil-works/pi-coding-agent";
import { Bridge, PROTOCOL } from "./bridge.ts";
import { hostSession } from "./internals.ts";
import { restoreUsualTools } from "./loadout.ts";
import { Python, ROOT } from "./python.ts";
import { messageOf } from "./rpc.ts";
import { keepPlaces } from "./transcript.ts";

type Flags = Record<string, Parameters<ExtensionAPI["registerFlag"]>[1]>;

// Python starts while Pi is still loading. Pi may load an extension twice for one session, so the process is shared.
const shared = globalThis as { sparePython?: Python; pythonRoot?: string };

export default async function (pi: ExtensionAPI) {
  if ((shared.pythonRoot ??= ROOT) !== ROOT) return; // of two copies, one given with -e and one installed, the first runs
  const python = (shared.sparePython ??= new Python());

  // Pi needs its flags before there is a session. It waits for Python only if the manifest's are not enough.
  const flags: Flags = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).pythonFlags;
  const { help, unknownFlags, projectTrustOverride } = parseArgs(process.argv.slice(2));
  if (help || [...unknownFlags.keys()].some((name) => !(name in flags))) {
    const [cwd, agentDir] = [process.cwd(), getAgentDir()];
    const mayBeTrusted = projectTrustOverride ?? new ProjectTrustStore(agentDir).get(cwd) ?? true; // Pi may yet ask
    const asked = python.peer.request("flags", { protocol: PROTOCOL, cwd, agentDir, mayBeTrusted });
    Object.assign(flags, {
      ...(await python.whileHeld(asked).catch((error) => console.error(error.message))),
      ...flags,
    });
  }
  for (const [name, flag] of Object.entries(flags)) pi.registerFlag(name, flag);

  const redrawCards = keepPlaces(pi);
  let bridge: Bridge | undefined;
  pi.on("session_start", async ({ reason }, context) => {
    const spare = shared.sparePython;
    shared.sparePython = undefined;
    try {
      await bridge?.stop();
      bridge = new Bridge(pi, context, hostSession(pi));
      await bridge.start(reason, spare);
      restoreUsualTools(bridge.host);
    } catch (error) {
      const complain = (text: string) => (context.hasUI ? context.ui.notify(text, "error") : console.error(text));
      complain(messageOf(error));
      // Pi gives a command that it does not know to the model, as a plain prompt.
      pi.on("input", ({ text }) => {
        const name = text.match(/^\/([\w.-]+)(\s|$)/)?.[1];
        if (!name || pi.getCommands().some((command) => command.name === name)) return;
        complain(`/${name} was not run, because Theta did not start. Mend that, then use /reload or start Pi again.`);
        if (!context.hasUI) process.exitCode = 1;
        return { action: "handled" };
      });
    }
    redrawCards();
  });
  pi.on("session_tree", () => {
    bridge?.cancelCommands(); // their conversation is gone
    if (bridge) restoreUsualTools(bridge.host);
  });
  pi.on("session_shutdown", () => bridge?.stop());
}

// The Pi extension. It starts Python and forwards; what to register and what to do is Python's to say.

import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { hostSession } from "./agent/internals.ts";
import { Bridge } from "./bridge.ts";
import { args, isRemembered } from "./project.ts";
import { type Flags, PROTOCOL } from "./protocol.ts";
import { type Python, sparePython, takeSparePython } from "./python.ts";
import { keepPlaces } from "./transcript.ts";

/** `onFailure` is told when Python cannot start in a session. */
export async function load(
  pi: ExtensionAPI,
  ownFlags: Flags,
  onFailure: (error: unknown, at: ExtensionContext) => void,
) {
  await registerFlagsOfExtensions(pi, sparePython(), ownFlags);

  const redrawCards = keepPlaces(pi);
  let bridge: Bridge | undefined;
  pi.on("session_start", async ({ reason }, context) => {
    const spare = takeSparePython();
    try {
      await bridge?.stop();
      bridge = new Bridge(pi, context, hostSession(pi));
      await bridge.user.recover(); // first, since Python asks which tools are active
      const started = bridge.start(reason, spare).catch((error) => onFailure(error, context));
      await bridge.waitOrHold(started);
    } catch (error) {
      onFailure(error, context);
    }
    redrawCards();
  });
  pi.on("session_tree", async () => {
    bridge?.cancelCommands(); // their conversation is gone
    await bridge?.user.recover();
  });
  pi.on("session_shutdown", () => bridge?.stop());
}

/** Pi needs its flags before there is a session. It waits for Python only if the package's own are not enough. */
async function registerFlagsOfExtensions(pi: ExtensionAPI, python: Python, ownFlags: Flags) {
  const { help, unknownFlags, projectTrustOverride } = args;
  if (!help && [...unknownFlags.keys()].every((name) => name in ownFlags)) return;
  const [cwd, agentDir] = [process.cwd(), getAgentDir()];
  const mayBeTrusted = projectTrustOverride ?? isRemembered(cwd) ?? true; // Pi may yet ask
  const asked = python.peer.request("flags", { protocol: PROTOCOL, cwd, agentDir, mayBeTrusted });
  const flags: Flags | undefined = await python.whileHeld(asked).catch((error) => console.error(error.message));
  for (const [name, flag] of Object.entries(flags ?? {})) {
    if (!(name in ownFlags)) pi.registerFlag(name, flag);
  }
}

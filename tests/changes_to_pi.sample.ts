// Each line of the function's body changes an object of Pi's, and changes_to_pi.cjs must find them all.

import type { AgentSession, ExtensionAPI } from "@earendil-works/pi-coding-agent";

export function change(pi: ExtensionAPI, session: AgentSession) {
  pi.appendUsage ??= () => {};
  session.agent.state.tools = [];
  session.messages.push(session.messages[0]);
  delete (session as any).agent;
  (session as unknown as { turns: number }).turns++;
  Object.defineProperty(session.extensionRunner.createContext(), "cwd", { value: "" });
  const { extensions } = session.resourceLoader.getExtensions(), _ = extensions.pop();
}

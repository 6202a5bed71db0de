// A private conversation, which shares the providers, tools and guards of the person's own.

import { createHash } from "node:crypto";
import { join, parse } from "node:path";
import type { Tool } from "@earendil-works/pi-ai";
import * as library from "@earendil-works/pi-coding-agent";
import { type AgentSession, type Extension, type ExtensionAPI, SessionManager } from "@earendil-works/pi-coding-agent";
import { args, isTrustedFolder } from "../project.ts";
import type { Parameters } from "../protocol.ts";
import { Conversation } from "./conversation.ts";
import { overridden, type Rewrite } from "./internals.ts";
import type { OwnConversation } from "./own.ts";

/** The events whose handlers bind a private conversation as they bind the person's. */
const SHARED_EVENTS = /^(tool_(call|result)|before_provider_(request|headers)|after_provider_response)$/;
type Terms = Parameters["conversation.open"];

export async function openPrivate(pi: ExtensionAPI, own: OwnConversation, terms: Terms) {
  const { session: host, usual, gate } = own;
  const { cwd, system, hasContext } = terms;
  const { model, thinkingLevel } = usual ?? host;
  // With a prompt from this handler, Pi sends one system message, which leads. A copy then sends the same bytes.
  const setPrompt = {
    before_agent_start: [(event: any) => ({ systemPrompt: hasContext ? event.systemPrompt : system })],
  };
  // Loading the extensions afresh would lose their state, and the ones given with -e.
  const originals = host.resourceLoader.getExtensions().extensions;
  const extensions = originals.map((each, index) => sharedPart(each, host, cwd, index ? {} : setPrompt));
  const loaded = { extensions, errors: [], runtime: library.createExtensionRuntime() };
  const nothing = () => ({ skills: [], prompts: [], themes: [], agentsFiles: [], diagnostics: [] });
  const resourceLoader = {
    getExtensions: () => loaded,
    getSystemPrompt: () => " ", // spares building Pi's own, which `before_agent_start` replaces
    getAppendSystemPrompt: () => [],
    ...{ getSkills: nothing, getPrompts: nothing, getThemes: nothing, getAgentsFiles: nothing },
    ...(hasContext && contextOf(host, terms)),
  } as unknown as library.ResourceLoader;
  const log = host.sessionFile && parse(host.sessionFile);
  const { session } = await library.createAgentSession({
    cwd,
    resourceLoader,
    noTools: "builtin",
    model,
    thinkingLevel,
    modelRuntime: host.modelRuntime,
    settingsManager: host.settingsManager,
    sessionManager: log ? SessionManager.create(cwd, join(log.dir, log.name)) : SessionManager.inMemory(cwd),
  });
  const { hasUI, ui, mode } = host.extensionRunner.createContext();
  session.extensionRunner.setUIContext(hasUI ? ui : undefined, mode);
  // Pi lists a tool last once it has been away, and a copy of the conversation would not.
  const rewrite: Rewrite = (model, [head, ...rest], signal) => {
    const rank = ({ name }: Tool) => conversation.active?.offered?.indexOf(name) ?? 0;
    const sorted = head.role === "system" && { toolsAdded: head.toolsAdded?.toSorted((a, b) => rank(a) - rank(b)) };
    return own.rewrite(model, [{ ...head, ...sorted }, ...rest], signal);
  };
  const conversation: Conversation = new Conversation(session, gate, rewrite);
  conversation.idleScope = { reach: [], sandbox: -1 }; // there is no such sandbox, so every call fails
  conversation.cacheKey = createHash("sha256").update(`${host.sessionId}\n${system}`).digest("base64url");
  conversation.spent = (provider, model, usage) => {
    if (!usage.totalTokens) return;
    if (pi.appendUsage) pi.appendUsage({ kind: "subagent", provider, model, usage });
    else host.sessionManager.appendUsage("subagent", provider, model, usage); // before Pi 1.8
  };
  return conversation;
}

function sharedPart(extension: Extension, host: AgentSession, cwd: string, moreHandlers: object): Extension {
  const inHost =
    (handler: Function) =>
    (event: unknown, { signal }: any) =>
      handler(event, overridden(host.extensionRunner.createContext(), { cwd, signal }));
  const shared = [...extension.handlers].filter(([event]) => SHARED_EVENTS.test(event));
  const handlers = shared.map(([event, handlers]) => [event, handlers.map(inHost)] as const);
  const tools = [...extension.tools].filter(([name]) => host.getToolDefinition(name)); // the others are excluded
  const all = [...handlers, ...Object.entries(moreHandlers)];
  return { ...extension, handlers: new Map(all), tools: new Map(tools), commands: new Map() };
}

/** What Pi would load in that folder. */
function contextOf(host: AgentSession, { cwd, original, system }: Terms) {
  const [loader, agentDir] = [host.resourceLoader, library.getAgentDir()];
  const agentsFiles = args.noContextFiles ? [] : library.loadProjectContextFiles({ cwd, agentDir });
  const hasSkills = !args.noSkills && isTrustedFolder(host, cwd, original);
  const skillPaths = hasSkills ? [join(cwd, ".pi/skills"), join(cwd, ".agents/skills")] : [];
  const { skills: own } = library.loadSkills({ cwd, agentDir, skillPaths, includeDefaults: false });
  const skills = [...own, ...loader.getSkills().skills.filter(({ name }) => !own.some((each) => each.name === name))];
  return {
    getSystemPrompt: () => loader.getSystemPrompt(),
    getAppendSystemPrompt: () => [...loader.getAppendSystemPrompt(), ...(system ? [system] : [])],
    getSkills: () => ({ skills, diagnostics: [] }),
    getAgentsFiles: () => ({ agentsFiles }),
  };
}

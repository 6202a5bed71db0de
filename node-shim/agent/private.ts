// A private conversation, which shares the providers, tools and guards of the person's own.

import { createHash } from "node:crypto";
import { join, parse } from "node:path";
import {
  type AgentSession,
  createAgentSession,
  createExtensionRuntime,
  type Extension,
  type ExtensionAPI,
  getAgentDir,
  loadProjectContextFiles,
  loadSkills,
  parseArgs,
  type ResourceLoader,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import { isTrustedFolder } from "../project.ts";
import type { Parameters } from "../protocol.ts";
import { Conversation } from "./conversation.ts";
import { overridden } from "./internals.ts";
import type { OwnConversation } from "./own.ts";

/** The events whose handlers bind a private conversation as they bind the person's. */
const SHARED_EVENTS = [
  "tool_call",
  "tool_result",
  "before_provider_request",
  "before_provider_headers",
  "after_provider_response",
];

export async function openPrivate(pi: ExtensionAPI, own: OwnConversation, terms: Parameters["conversation.open"]) {
  const { session: host, usual, gate, rewrite } = own;
  const { cwd, system, hasContext } = terms;
  const { model, thinkingLevel } = usual ?? host;
  // Loading the extensions afresh would lose their state, and the ones given with -e.
  const setPrompt = hasContext ? {} : { before_agent_start: [async () => ({ systemPrompt: system })] };
  const originals = host.resourceLoader.getExtensions().extensions;
  const extensions = originals.map((each, index) => sharedPart(each, host, cwd, index ? {} : setPrompt));
  const loaded = { extensions, errors: [], runtime: createExtensionRuntime() };
  const nothing = () => ({ skills: [], prompts: [], themes: [], agentsFiles: [], diagnostics: [] });
  const resourceLoader = {
    getExtensions: () => loaded,
    getSystemPrompt: () => " ", // spares building Pi's own, which `before_agent_start` replaces
    getAppendSystemPrompt: () => [],
    ...{ getSkills: nothing, getPrompts: nothing, getThemes: nothing, getAgentsFiles: nothing },
    ...(hasContext && contextOf(host, cwd, system)),
  } as unknown as ResourceLoader;
  const log = host.sessionFile && parse(host.sessionFile);
  const { session } = await createAgentSession({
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
  const conversation = new Conversation(session, gate, rewrite);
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
  const handlers = SHARED_EVENTS.map((event) => {
    const shared = (extension.handlers.get(event) ?? []).map((handler) => (event: unknown, own: any) => {
      return handler(event, overridden(host.extensionRunner.createContext(), { cwd, signal: own.signal }));
    });
    return [event, shared] as const;
  });
  const tools = [...extension.tools].filter(([name]) => host.getToolDefinition(name)); // the others are excluded
  const all = [...handlers, ...Object.entries(moreHandlers)];
  return { ...extension, handlers: new Map(all), tools: new Map(tools), commands: new Map() };
}

/** What Pi would load in that folder. */
function contextOf(host: AgentSession, cwd: string, system: string) {
  const { resourceLoader: loader } = host;
  const { noContextFiles, noSkills } = parseArgs(process.argv.slice(2));
  const agentDir = getAgentDir();
  const agentsFiles = noContextFiles ? [] : loadProjectContextFiles({ cwd, agentDir });
  const skillPaths =
    !noSkills && isTrustedFolder(host, cwd) ? [".pi/skills", ".agents/skills"].map((path) => join(cwd, path)) : [];
  const { skills: own } = loadSkills({ cwd, agentDir, skillPaths, includeDefaults: false });
  const skills = [...own, ...loader.getSkills().skills.filter(({ name }) => !own.some((each) => each.name === name))];
  return {
    getSystemPrompt: () => loader.getSystemPrompt(),
    getAppendSystemPrompt: () => [...loader.getAppendSystemPrompt(), ...(system ? [system] : [])],
    getSkills: () => ({ skills, diagnostics: [] }),
    getAgentsFiles: () => ({ agentsFiles }),
  };
}

// What Pi knows of the project: whether the person trusts it, which packages are installed, and how Pi was started.

import { readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import {
  type AgentSession,
  DefaultPackageManager,
  getAgentDir,
  hasTrustRequiringProjectResources,
  parseArgs,
  ProjectTrustStore,
} from "@earendil-works/pi-coding-agent";

type Trust = "yes" | "no" | "undecided";
const trusts = new WeakMap<AgentSession, Trust>();

/** It is settled once, or files that appear later would pass for ones that Pi had asked about. */
export function trustOf(host: AgentSession): Trust {
  if (!trusts.has(host)) trusts.set(host, findTrust(host));
  return trusts.get(host)!;
}

/** Pi calls a project trusted if it has none of Pi's own resources, though nobody has been asked. */
function findTrust(host: AgentSession): Trust {
  const cwd = host.sessionManager.getCwd();
  if (!host.settingsManager.isProjectTrusted()) return "no";
  const { projectTrustOverride } = parseArgs(process.argv.slice(2));
  if (projectTrustOverride || hasTrustRequiringProjectResources(cwd) || isRemembered(cwd)) return "yes";
  const usual = host.settingsManager.getGlobalSettings().defaultProjectTrust;
  return usual === "always" ? "yes" : usual === "never" ? "no" : "undecided";
}

export function isTrustedFolder(host: AgentSession, folder: string) {
  const isInProject = `${originalOf(folder)}${sep}`.startsWith(`${host.sessionManager.getCwd()}${sep}`);
  return isRemembered(folder) ?? (isInProject && trustOf(host) === "yes");
}

/** For a folder in a git worktree that lies in Pi's agent folder, the same one in the checkout that it was made from. */
function originalOf(folder: string) {
  const own = `${realpathSync(getAgentDir())}${sep}`;
  for (let root = folder; root.startsWith(own); root = dirname(root)) {
    const link = join(root, ".git");
    if (!statSync(link, { throwIfNoEntry: false })?.isFile()) continue;
    const checkout = readFileSync(link, "utf8").match(/^gitdir: (.*)\/\.git\/worktrees\//)?.[1];
    return checkout ? resolve(root, checkout, relative(root, folder)) : folder;
  }
  return folder;
}

const isRemembered = (folder: string) => new ProjectTrustStore(getAgentDir()).get(folder);

/** The folders of the packages in settings, and of those given with -e. */
export function packagesOf(host: AgentSession) {
  const { settingsManager, sessionManager, resourceLoader } = host;
  const manager = new DefaultPackageManager({ cwd: sessionManager.getCwd(), agentDir: getAgentDir(), settingsManager });
  const given = (parseArgs(process.argv.slice(2)).extensions ?? []).map((path) => resolve(path));
  const loaded = resourceLoader.getExtensions().extensions.map(({ sourceInfo }) => sourceInfo);
  return [
    ...given.filter((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory()),
    ...manager.listConfiguredPackages().flatMap(({ installedPath }) => installedPath ?? []),
    ...loaded.flatMap(({ origin, baseDir }) => (origin === "package" && baseDir) || []),
  ];
}

/** What starts the same Pi again. Only Pi's own parser can tell a message from a flag's value. */
export function commandLineOf({ sessionFile }: AgentSession) {
  const [program, script, ...args] = [process.execPath, ...process.argv.slice(1)];
  const messagesIn = ({ messages, fileArgs }: ReturnType<typeof parseArgs>) => messages.length + fileArgs.length;
  const messagesBefore = (end: number) => messagesIn(parseArgs(args.slice(0, end)));
  const options = args.filter((arg, index) => arg !== "--" && messagesBefore(index + 1) === messagesBefore(index));
  const isBinary = script.includes("$bunfs");
  return { executable: isBinary ? [program] : [program, ...process.execArgv, script], options, sessionFile };
}

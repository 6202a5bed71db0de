// What Pi knows of the project: whether the person trusts it, and which packages are installed.

import { statSync } from "node:fs";
import { resolve, sep } from "node:path";
import * as library from "@earendil-works/pi-coding-agent";
import { type AgentSession, getAgentDir } from "@earendil-works/pi-coding-agent";

/** Pi's command line. */
export const args = library.parseArgs(process.argv.slice(2));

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
  if (args.projectTrustOverride || library.hasTrustRequiringProjectResources(cwd) || isRemembered(cwd)) return "yes";
  const usual = host.settingsManager.getGlobalSettings().defaultProjectTrust;
  return usual === "always" ? "yes" : usual === "never" ? "no" : "undecided";
}

/** `original` is the folder of which this one is a copy, or else the same. */
export function isTrustedFolder(host: AgentSession, folder: string, original: string) {
  const isInProject = `${original}${sep}`.startsWith(`${host.sessionManager.getCwd()}${sep}`);
  return isRemembered(folder) ?? (isInProject && trustOf(host) === "yes");
}

export const isRemembered = (folder: string) => new library.ProjectTrustStore(getAgentDir()).get(folder);

/** The folders of the packages in settings, and of those given with -e. */
export function packagesOf(host: AgentSession) {
  const { settingsManager, sessionManager, resourceLoader } = host;
  const [cwd, agentDir] = [sessionManager.getCwd(), getAgentDir()];
  const manager = new library.DefaultPackageManager({ cwd, agentDir, settingsManager });
  const given = (args.extensions ?? []).map((path) => resolve(path));
  const loaded = resourceLoader.getExtensions().extensions.map(({ sourceInfo }) => sourceInfo);
  return [
    ...given.filter((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory()),
    ...manager.listConfiguredPackages().flatMap(({ installedPath }) => installedPath ?? []),
    ...loaded.flatMap(({ origin, baseDir }) => (origin === "package" && baseDir) || []),
  ];
}

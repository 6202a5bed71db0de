// What Python registered when Pi last started in the same way. While that holds, a plain prompt need not wait for it.
// bridge/theta_bridge/pi/last_start.py writes the record, and only if there was nothing but tools and rules in it.

import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

export function recordPath(facts: unknown) {
  const digest = createHash("sha256").update(JSON.stringify(facts)).digest("hex");
  return join(getAgentDir(), "cache", "python-starts", digest);
}

/** Gives nothing if any of the files and folders that Python looked at has changed. */
export function readRecord(path: string): { tools: any[]; rules: any[] } | undefined {
  const stampOf = (path: string) => String(statSync(path, { bigint: true, throwIfNoEntry: false })?.ctimeNs ?? "");
  try {
    const { stamps, tools, rules } = JSON.parse(readFileSync(path, "utf8"));
    if (Object.entries(stamps).every(([path, stamp]) => stampOf(path) === stamp)) return { tools, rules };
  } catch {} // there is none, and Pi waits
}

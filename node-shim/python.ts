// The Python process: finding an interpreter, starting it, and what happens when it ends.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { Peer } from "./rpc.ts";

export const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
const EXIT_GRACE_MS = 7000; // enough for Python to stop its own children, politely and then not

function commandLine(): string[] {
  const named = process.env.THETA_PYTHON;
  if (named) return [named, "-P", "-X", "utf8", "-m", "theta_bridge"];
  const own = join(ROOT, ".venv", "bin", "python");
  return [existsSync(own) ? own : "python3", "-I", "-X", "utf8", join(ROOT, "bridge", "bootstrap.py")];
}

export class Python {
  readonly peer: Peer;
  readonly ended: Promise<void>;
  /** Process groups that Python started. They are killed if Python goes without doing so. */
  readonly groups = new Set<number>();
  private child: ChildProcessWithoutNullStreams;
  private unshown: string[] = [];
  private show: (line: string) => void = (line: string) => void this.unshown.push(line);

  constructor() {
    const [program, ...args] = commandLine();
    // Detached, so that Ctrl+C reaches Pi alone. Python exits when its stdin closes.
    const child = (this.child = spawn(program, args, { detached: true }));
    this.peer = new Peer(child.stdout, child.stdin);
    this.peer.onSilence = () => this.end("Python stopped answering and was ended. The next command starts it again.");
    createInterface({ input: child.stderr }).on("line", (line) => this.show(line));
    this.ended = new Promise<string>((resolve) => {
      child.on("error", ({ message }) =>
        resolve(`Python cannot start (${message}). Install Python 3.11 or later as python3, or set THETA_PYTHON.`),
      );
      // A grandchild can hold the pipes open, so "close" may never come; it does bring the last lines of stderr.
      const exited = (code: number | null, signal: string | null) =>
        resolve(`Python ended with ${signal ?? `status ${code}`}. The next command starts it again.`);
      child.on("close", exited).on("exit", (code, signal) => setTimeout(exited, 200, code, signal).unref());
    }).then((reason) => this.end(reason));
    for (const handle of this.handles()) handle.unref(); // `pi --help` has no session, and must still exit
  }

  /** Puts the process to use: it now keeps Pi alive, and what it prints on stderr is shown. */
  adopt(show: (line: string) => void) {
    for (const handle of this.handles()) handle.ref();
    this.show = show;
    this.unshown.splice(0).forEach(show);
  }

  /** Keeps Pi alive for one answer, before there is a session. */
  async whileHeld<T>(answer: Promise<T>) {
    this.child.ref();
    return answer.finally(() => this.child.unref());
  }

  async stop() {
    this.peer.notify("session.stop");
    const timer = setTimeout(() => this.end("Python did not stop in time."), EXIT_GRACE_MS);
    await this.ended;
    clearTimeout(timer);
  }

  private handles() {
    return [this.child, ...([this.child.stdin, this.child.stdout, this.child.stderr] as Socket[])];
  }

  private end(reason: string) {
    this.peer.close(new Error(reason));
    this.child.kill("SIGKILL");
    for (const handle of this.handles()) handle.unref();
    for (const group of this.groups) {
      try {
        process.kill(-group, "SIGKILL");
      } catch {} // it has gone already
    }
    this.groups.clear();
  }
}

// The Python process: finding an interpreter, starting it, and what happens when it ends.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { Peer, PING } from "./rpc.ts";

export const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
const EXIT_GRACE_MS = 7000; // enough for Python to stop its own children, politely and then not
const START_SECONDS = 30;
const FATAL = "fatal: "; // how bootstrap.py starts the line that says why it gives up

/** A package that pip installed makes no environment: `theta install` has noted which Python has it. */
function installedPython(): string {
  try {
    return JSON.parse(readFileSync(join(getAgentDir(), "theta-install.json"), "utf8")).python ?? "python3";
  } catch {
    return "python3";
  }
}

function commandLine(): { program: string; args: string[]; advice: string } {
  const [bootstrap, own] = [join(ROOT, "bridge", "bootstrap.py"), join(ROOT, ".venv", "bin", "python")];
  const args = ["-P", "-X", "utf8", "-m", "theta_bridge"];
  const named = process.env.THETA_PYTHON;
  if (named) return { program: named, args, advice: "THETA_PYTHON must name a Python 3.11 or later with pi-theta-py." };
  if (!existsSync(bootstrap)) return { program: installedPython(), args, advice: "Run `theta install` again." };
  return {
    program: existsSync(own) ? own : "python3",
    args: ["-I", "-X", "utf8", bootstrap],
    advice: "Theta needs Python 3.11 or later, as python3.",
  };
}

export class Python {
  readonly peer: Peer;
  readonly ended: Promise<void>;
  /** What decides which Python this is. */
  readonly identity = [commandLine(), process.env.PATH, process.env.PYTHONPATH];
  readonly child: ChildProcessWithoutNullStreams;
  private hasAnswered = false;
  private unshown: string[] = [];
  private show: (line: string) => void = (line: string) => void this.unshown.push(line);

  constructor() {
    const { program, args, advice } = commandLine();
    // Detached, so that Ctrl+C reaches Pi alone. Python exits when its stdin closes.
    const child = (this.child = spawn(program, args, { detached: true }));
    this.peer = new Peer(child.stdout, child.stdin);
    this.peer.onSilence = () => this.end("Python stopped answering and was ended. The next command starts it again.");
    let fatal = "";
    child.stdout.once("data", () => (this.hasAnswered = true));
    createInterface({ input: child.stderr }).on("line", (line) =>
      line.startsWith(FATAL) && !this.hasAnswered ? (fatal = line.slice(FATAL.length)) : this.show(line),
    );
    this.ended = new Promise<string>((resolve) => {
      child.on("error", ({ message }) => resolve(`Python cannot start (${message}). ${advice}`));
      const exited = (code: number | null, signal: string | null) => {
        const next = this.hasAnswered ? "The next command starts it again." : advice;
        resolve(fatal || `Python ended with ${signal ?? `status ${code}`}. ${next}`);
      };
      // A grandchild can hold the pipes open, so "close" may never come; it does bring the last lines of stderr.
      child.on("close", exited).on("exit", (code, signal) => setTimeout(exited, 200, code, signal).unref());
    }).then((reason) => this.end(reason));
    for (const handle of this.handles()) handle.unref(); // `pi --help` has no session, and must still exit
    this.endIfSilent(`Python (${program}) has not answered in ${START_SECONDS} s, and was ended. ${advice}`);
  }

  /** Puts the process to use: it now keeps Pi alive, and what it prints on stderr is shown. */
  adopt(show: (line: string) => void) {
    for (const handle of this.handles()) handle.ref();
    this.show = show;
    this.unshown.splice(0).forEach(show);
  }

  /** Keeps Pi alive for one answer, before there is a session. A first start takes long, so its words are shown. */
  async whileHeld<T>(answer: Promise<T>) {
    const { show } = this;
    this.child.ref();
    this.show = console.error;
    return answer.finally(() => {
      this.child.unref();
      this.show = show;
    });
  }

  async stop() {
    this.peer.notify("session.stop");
    const isSettingUp = !this.hasAnswered && !this.peer.closed;
    const end = () => this.end("Python did not stop in time.", isSettingUp); // pip goes too
    const timer = setTimeout(end, isSettingUp ? 0 : EXIT_GRACE_MS);
    await this.ended;
    clearTimeout(timer);
  }

  /** Pi waits for Python's start, so that must not hang. A set-up may take longer, but says so on stderr. */
  private endIfSilent(reason: string) {
    const { stdout, stderr } = this.child;
    let isHeard = false;
    for (const pipe of [stdout, stderr]) pipe.once("data", () => (isHeard = true));
    this.peer.request(PING).catch(() => {});
    const judge = () => isHeard || this.peer.closed || this.end(reason, true); // a wrapper script's child may hang
    // If it is Pi that has been busy, the answer is read only after the timer has fired.
    setTimeout(() => setImmediate(judge), START_SECONDS * 1000).unref();
  }

  private handles() {
    const pipes = [this.child.stdin, this.child.stdout, this.child.stderr] as Partial<Socket>[];
    // Under Bun, which runs Pi's single binary, not every pipe is a socket.
    return [this.child, ...pipes.filter((pipe): pipe is Socket => Boolean(pipe.ref && pipe.unref))];
  }

  private end(reason: string, withChildren = false) {
    this.peer.close(new Error(reason));
    try {
      if (withChildren) process.kill(-this.child.pid!, "SIGKILL");
    } catch {} // they have gone already
    this.child.kill("SIGKILL");
    for (const handle of this.handles()) handle.unref();
  }
}

// Python starts while Pi is still loading. Pi may load an extension twice for one session, so the process is shared.
const shared = globalThis as { sparePython?: Python };

export const sparePython = () => (shared.sparePython ??= new Python());

export function takeSparePython() {
  const spare = shared.sparePython;
  shared.sparePython = undefined;
  return spare;
}

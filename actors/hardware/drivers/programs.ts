import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readdir, readlink } from "node:fs/promises";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { killIfOrphaned } from "#actors/common";

interface RunOptions {
  timeoutMs?: number;
  maxBytes?: number;
  signal?: AbortSignal;
  /** Its standard input. */
  input?: string;
  /** For a program that may hang, and would then hold its device for ever. */
  diesWithNode?: boolean;
}

const lastLine = (text: string) => text.trim().split("\n").at(-1)?.slice(0, 500);

/** Runs a program to its end, and gives what it printed. Errors leave out its arguments, which may hold a password. */
export function run(program: string, args: string[], options: RunOptions = {}): Promise<Buffer> {
  const { timeoutMs: timeout = 5000, maxBytes: maxBuffer = 65_536, signal } = options;
  return new Promise((resolve, reject) => {
    const settings = { encoding: "buffer", timeout, maxBuffer, signal, killSignal: "SIGKILL" } as const;
    const child = execFile(program, args, settings, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const { code } = error;
      if (code === "ENOENT") return reject(Object.assign(new Error(`${program} is not installed.`), { code }));
      const reason = error.killed ? `no answer within ${timeout / 1000} s` : lastLine(stderr.toString()) || code;
      reject(new Error(`${program} failed: ${reason}`));
    });
    if (options.diesWithNode) killIfOrphaned(child);
    child.stdin?.on("error", () => undefined).end(options.input);
  });
}

export interface Holder {
  stop(): Promise<void>;
}

interface HoldOptions {
  line?: (text: string) => void;
  ended: (cause: Error) => void;
  /** Hears the program's process id as it starts, and nothing once it has ended. */
  pidChanged?: (pid?: number) => void;
}

/**
 * Becomes the program, beside a watcher that ends it when our end of the pipe closes. Otherwise it would outlive a
 * SIGKILL of this process, and hold its line for ever. A line on the pipe tells the watcher that we are still there.
 */
const WATCHED = `(read -r _ <&3 || kill -s KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-`;

const POLL_MS = 5;
/** A program that is still running after this long is taken to have its line, since a wrapper may hide that. */
const LONGEST_START_MS = 5000;
/** The wait for a program whose files may not be seen, as one with privileges of its own. */
const UNSEEN_START_MS = 50;
/** Reading pauses for a millisecond after a chunk of at least this size. */
const FLOOD_BYTES = 256;

/** The tools say nothing when they have their line, but the kernel then gives them a file that is named after it. */
async function hasLine(pid: number | undefined): Promise<boolean> {
  const folder = `/proc/${pid}/fd`;
  try {
    const files = await Promise.all((await readdir(folder)).map((fd) => readlink(`${folder}/${fd}`).catch(() => "")));
    return files.some((file) => /gpio-(line|event)/.test(file));
  } catch {
    return delay(UNSEEN_START_MS, true);
  }
}

/** Starts a program that holds a line for as long as it runs, and resolves once it has the line. */
export async function hold(program: string, args: string[], options: HoldOptions): Promise<Holder> {
  const { line, ended, pidChanged } = options;
  // In a group of its own, so that Ctrl-C does not end it before the output is safe.
  const child = spawn("/bin/sh", ["-c", WATCHED, "sh", program, ...args], {
    detached: true,
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  // The parent's pipe is not standard input, since Node closes that when the child exits.
  const [, stdout, stderr, parentPipe] = child.stdio as unknown as [null, Socket, Socket, Socket];
  let errorText = "";
  let failure: Error | undefined;
  let watched = false;
  parentPipe.on("error", () => undefined);
  stderr.on("data", (text: Buffer) => (errorText = (errorText + text.toString()).slice(-1000)));
  createInterface({ input: stdout }).on("line", (text) => line?.(text));
  // A flood of lines would otherwise delay timers, including those that end an output's hold.
  stdout.on("data", ({ length }: Buffer) => {
    if (length < FLOOD_BYTES) return;
    stdout.pause();
    setTimeout(() => stdout.resume(), length / FLOOD_BYTES);
  });
  child.on("exit", () => {
    parentPipe.end("\n");
    pidChanged?.();
  });
  pidChanged?.(child.pid);
  const closed = once(child, "close")
    .catch(() => undefined)
    .then(() => {
      failure = new Error(`${program} ended: ${lastLine(errorText) || (child.signalCode ?? child.exitCode)}`);
      if (watched) ended(failure);
    });

  const deadline = performance.now() + LONGEST_START_MS;
  do await Promise.race([closed, delay(POLL_MS)]);
  while (!failure && performance.now() < deadline && !(await hasLine(child.pid)));
  if (child.exitCode !== null || child.signalCode !== null) await closed;
  if (failure) throw failure;
  watched = true;
  const handles = [child, stdout, stderr, parentPipe];
  for (const handle of handles) handle.unref();
  return {
    async stop() {
      watched = false;
      for (const handle of handles) handle.ref();
      child.kill("SIGKILL");
      await closed;
    },
  };
}

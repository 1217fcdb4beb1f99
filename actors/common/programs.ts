import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import type { Socket } from "node:net";
import { resolve } from "node:path";

export interface ProgramOptions {
  cwd?: string;
  env: NodeJS.ProcessEnv;
}

/** The pipe closes with no line on it only if this process has died. `$1` is a process, or minus a group. */
const WATCHER = 'read -r _ || kill -s KILL -- "$1"';
/** A shell that waits for a line from the watcher and then execs the program, so that it never runs unwatched. */
const AWAIT_WATCHER = 'read -r _ <&3 && exec "$@" 3<&-';

/** Kills the child, or the process group that it leads, if this process dies first: by SIGKILL or a crash too. */
export function killIfOrphaned(child: ChildProcess, { group = false } = {}): void {
  if (child.pid === undefined || process.platform === "win32") return;
  // In a group of its own, so that a signal to this process's group does not end it too.
  const watcher = spawn("/bin/sh", ["-c", WATCHER, "sh", String(group ? -child.pid : child.pid)], {
    cwd: "/",
    env: {},
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  watcher.on("error", (error) => child.emit("error", error)).unref();
  if (watcher.pid === undefined) return void child.kill("SIGKILL");
  (watcher.stdin as Socket).on("error", () => undefined).unref();
  child.once("close", () => watcher.stdin.end("\n"));
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** A shell would hide why a program cannot be started, and drop a variable with a name such as `a.b`. */
function canStartThroughShell(program: string, { cwd = ".", env }: ProgramOptions): boolean {
  const folders = program.includes("/") ? ["."] : (env.PATH?.split(":") ?? []);
  const hasPlainNames = Object.keys(env).every((name) => /^[A-Za-z_]\w*$/.test(name));
  return hasPlainNames && folders.some((folder) => isProgram(resolve(cwd, folder, program)));
}

/** Starts a program as the leader of a process group, which dies with this process. */
export function startProgram(argv: readonly string[], options: ProgramOptions): ChildProcessWithoutNullStreams {
  const [program = "", ...args] = argv;
  const settings = { ...options, detached: true };
  const child = canStartThroughShell(program, options)
    ? spawn("/bin/sh", ["-c", AWAIT_WATCHER, "sh", ...argv], { ...settings, stdio: ["pipe", "pipe", "pipe", "pipe"] })
    : spawn(program, args, settings);
  killIfOrphaned(child, { group: true });
  const goAhead = child.stdio[3] as Socket | undefined;
  goAhead?.on("error", () => undefined).end("\n");
  return child;
}

/** Signals a program from `startProgram`, and all that it has started. */
export function killGroup({ pid }: ChildProcess, signal: NodeJS.Signals = "SIGKILL"): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // All of them have ended.
  }
}

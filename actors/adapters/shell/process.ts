import type { Readable } from "node:stream";
import { killGroup, startProgram } from "#actors/common";
import { TroupeError } from "#core";
import { textIn } from "#io";
import type { AdapterContext } from "../adapter.ts";

export interface Launch {
  argv: readonly string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  stdin: Uint8Array | undefined;
  timeoutMs: number;
  maxOutputBytes: number;
}

export interface Exit {
  stdout: Buffer;
  stderr: Buffer;
  /** Null when a signal ended it. */
  exitCode: number | null;
  signal: string | null;
}

/** Each logged line is a stored event, so a chatty command logs only its first. Its result has them all. */
const MAX_LOGGED_LINES = 500;
const MAX_LOGGED_LENGTH = 2000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

const NEWLINE = 0x0a;

/** Output for people to read. If it is not text, its bytes outside ASCII are written as escapes. */
export const readable = (bytes: Buffer): string =>
  textIn(bytes) ?? bytes.toString("latin1").replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`);

/** Runs a program as the leader of a process group, which is killed whole on a cancel, at a limit, and with its node. */
export function runProcess(launch: Launch, { signal, log }: Pick<AdapterContext, "signal" | "log">): Promise<Exit> {
  const { argv, cwd, env, timeoutMs, maxOutputBytes } = launch;
  const [program] = argv;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const child = startProgram(argv, { cwd, env });
    const chunks = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
    const output = () => ({ stdout: Buffer.concat(chunks.stdout), stderr: Buffer.concat(chunks.stderr) });
    let bytes = 0;
    let logged = 0;

    const release = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
    };
    const stop = (error: Error) => {
      release();
      reject(error);
      killGroup(child);
      child.stdout.destroy();
      child.stderr.destroy();
    };
    const exceed = (code: string, problem: string) => {
      const { stdout, stderr } = output();
      const error = new TroupeError(code, `The command ${problem}, and was killed.`);
      stop(Object.assign(error, { stdout: readable(stdout), stderr: readable(stderr) }));
    };
    const abort = () => stop(signal.reason as Error);
    const timer = setTimeout(
      () => exceed("TIMEOUT", `timed out after ${timeoutMs} ms`),
      Math.min(timeoutMs, LONGEST_TIMER_MS),
    );
    signal.addEventListener("abort", abort);

    const collect = (name: "stdout" | "stderr", stream: Readable) => {
      let partial: Buffer[] = [];
      const logLine = () => {
        const line = readable(Buffer.concat(partial)).replace(/\r$/, "").slice(0, MAX_LOGGED_LENGTH);
        log(logged++ < MAX_LOGGED_LINES ? line : "(further lines are not logged)", name);
        partial = [];
      };
      stream.on("data", (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes > maxOutputBytes)
          return exceed("OUTPUT_TOO_LARGE", `wrote more than ${maxOutputBytes} bytes of output`);
        chunks[name].push(chunk);
        for (let start = 0; start < chunk.length && logged <= MAX_LOGGED_LINES;) {
          const end = chunk.indexOf(NEWLINE, start);
          partial.push(chunk.subarray(start, end < 0 ? undefined : end));
          if (end < 0) break;
          logLine();
          start = end + 1;
        }
      });
      stream.on("end", () => partial.length > 0 && logged <= MAX_LOGGED_LINES && logLine());
    };
    collect("stdout", child.stdout);
    collect("stderr", child.stderr);
    // A program may end without reading its input.
    child.stdin.on("error", () => undefined).end(launch.stdin);

    child.on("error", (error: NodeJS.ErrnoException) => {
      const problem = error.code === "ENOENT" ? "was not found" : `could not be started (${error.code})`;
      stop(new TroupeError("COMMAND_FAILED", `The program ${program} ${problem}.`));
    });
    child.on("close", (exitCode, killedBy) => {
      release();
      resolve({ ...output(), exitCode, signal: killedBy });
    });
  });
}

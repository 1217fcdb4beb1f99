import { spawn } from "node:child_process";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { runInReusedProcess } from "./reused-cli.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = `${ROOT}dist/packages/cli/main.js`;

/** Starts a program, and kills it when the test ends. */
export function start(program: string, args: string[], { env = {}, cwd = ROOT, input = undefined } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, stdio: "pipe" });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
  child.stdin.end(input);
  const exited = new Promise((resolve, reject) => {
    child.on("error", reject);
    child.on("close", (code, signal) => resolve({ code, signal, ...output }));
  });
  const kill = (signal = "SIGKILL") => (child.kill(signal), exited);
  onTestFinished(async () => void (await kill()));

  return {
    child,
    output,
    /** Resolves to `{ code, signal, stdout, stderr }`. */
    exited,
    kill,
    /** Waits until the process has written this, to either stream. */
    printed: (pattern: string | RegExp) => expect.poll(() => output.stdout + output.stderr).toMatch(pattern),
  };
}

/** Starts the built command line. */
export const startCli = (args: string[], options = {}) => start(process.execPath, [CLI, ...args], options);

/** Runs the built command line to its end, in a new process, which knows no secret from an earlier command. */
export const freshCli = (args: string[], options = {}) => startCli(args, options).exited;

/**
 * Runs the built command line to its end. The process is reused, unless the command has input, names code that the test
 * has written and may change, or has variables that Node reads only as it starts.
 * A test that changes an .mjs file between two commands needs `freshCli`.
 */
export function cli(args: string[], { env = {}, cwd = ROOT, input = undefined } = {}) {
  const isTestsOwnCode = (word) => /\.[cm]?[jt]s$/.test(word) && !resolve(cwd, word).startsWith(ROOT);
  const setsUpNode = Object.keys(env).some((name) => name.startsWith("NODE_"));
  if (input !== undefined || args.some(isTestsOwnCode) || setsUpNode) return freshCli(args, { env, cwd, input });
  return runInReusedProcess(CLI, args.map(String), { ...process.env, ...env }, cwd);
}

import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { onTestFinished } from "vitest";

const MARK = randomUUID();
const MOST_IDLE = 4;
const idle = [];

function startProcess(main, env) {
  const options = { env, execArgv: [], stdio: ["ignore", "pipe", "pipe", "ipc"] };
  const child = fork(new URL("reused-cli.mjs", import.meta.url), [main, MARK], options);
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8");
  return child.on("exit", () => idle.includes(child) && idle.splice(idle.indexOf(child), 1));
}

/** Resolves to what one command writes to a stream. It has a `code` if the process lives on. */
function readCommand(stream) {
  let text = "";
  return new Promise((resolve) => {
    const finish = (code?) => (stream.off("data", read).off("end", finish), resolve({ text, code }));
    function read(chunk) {
      text += chunk;
      const [ending, code] = new RegExp(`${MARK}(\\d+)\n$`).exec(text.slice(-2 * MARK.length)) ?? [];
      if (!ending) return;
      text = text.slice(0, -ending.length);
      finish(Number(code));
    }
    stream.on("data", read).on("end", finish);
  });
}

/** Runs a command in a process that has already loaded the command line, and keeps that process for the next. */
export async function runInReusedProcess(main, args, env, cwd) {
  const child = idle.pop() ?? startProcess(main, env);
  let onExit;
  const exited = new Promise((resolve) => child.once("exit", (onExit = (code, signal) => resolve({ code, signal }))));
  let isKept = false;
  onTestFinished(async () => void (isKept || (child.kill("SIGKILL"), await exited)));

  child.send({ args, env, cwd });
  const [out, err] = await Promise.all([child.stdout, child.stderr].map(readCommand));
  const output = { stdout: out.text, stderr: err.text };
  if (out.code === undefined) return { ...(await exited), ...output };
  isKept = idle.length < MOST_IDLE;
  if (isKept) idle.push(child.off("exit", onExit));
  return { code: out.code, signal: null, ...output };
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { expect, inject } from "vitest";
import { findNatsServer, freePort } from "../../scripts/nats-server.mjs";

const OUTER_NPM = /^npm_(config_(local_prefix|call)|package_|lifecycle_|command)/;

/** Sees nothing of the npm that may be running the tests, and `npx` fetches nothing. */
const environment = () => ({
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !OUTER_NPM.test(name))),
  PATH: [process.env.PATH, dirname(findNatsServer())].join(delimiter),
  npm_config_yes: "false",
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_update_notifier: "false",
});

/** Whole lines, in which `…` is any text; alone on a line, it is any number of lines. */
function patternOf(shown) {
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const lines = shown.trimEnd().split("\n");
  const parts = lines.map((line) => (line === "…" ? "(?:.*\n)*" : `${line.split("…").map(literal).join(".*")}\n`));
  return new RegExp(`^${parts.join("")}`, "m");
}

/** Someone who types into a shell in one folder. Call `leave` to end what they left running. */
export function reader(cwd, variables = {}) {
  const shells = [];

  function type(line) {
    const env = { ...environment(), ...(line.includes("npm install") && inject("registryAccess")), ...variables };
    // In a process group of its own, since npx passes no SIGKILL on.
    const child = spawn("sh", ["-c", line], { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const shell = { pid: child.pid, stdout: "", stderr: "", code: undefined, closed: undefined };
    for (const name of ["stdout", "stderr"])
      child[name].setEncoding("utf8").on("data", (text) => (shell[name] += text));
    shell.closed = once(child, "close").then(
      ([code, signal]) => (shell.code = code ?? 128 + constants.signals[signal]),
    );
    shells.push(shell);
    return shell;
  }

  /** Gives the standard output of a line that must end with that code. */
  async function run(line, code = 0) {
    const shell = type(line);
    await shell.closed;
    expect(shell.code, `${line}\n${shell.stdout}${shell.stderr}`).toBe(code);
    return shell.stdout;
  }

  /**
   * Saves each block that names a file, runs each shell line, and compares a `text` block with what the block before it
   * printed. A line's comment may give its exit code, or say that it keeps running. Only the ports are not as written.
   * Gives what each line printed.
   */
  async function follow(blocks) {
    const ports = { 4222: await freePort(), 7420: await freePort() };
    const printed = new Map();
    let last = [];
    for (const { language, file, code: written } of blocks) {
      const code = written.replace(/\b(4222|7420)\b/g, (port) => ports[port]);
      if (file) {
        writeFileSync(join(cwd, file), code);
      } else if (language === "text") {
        await expect.poll(() => last.map(({ stdout }) => stdout).join("")).toMatch(patternOf(code));
      } else {
        expect(language).toBe("sh");
        last = [];
        for (const line of code.trimEnd().split("\n")) {
          const merged = `exec 2>&1; ${line}`;
          if (line.includes("# keeps running")) type(merged);
          else printed.set(line, await run(merged, Number(/# exit code (\d+)/.exec(line)?.[1] ?? 0)));
          last.push(shells.at(-1));
        }
      }
    }
    return printed;
  }

  async function leave() {
    for (const { pid, code, closed } of shells.toReversed()) {
      if (code === undefined) process.kill(-pid, "SIGKILL");
      await closed;
    }
  }

  return { cwd, run, follow, leave, said: () => shells.map(({ stdout }) => stdout).join("") };
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { cli, CLI, ROOT, start } from "../support/processes.ts";
import { temporaryFolder } from "../support/stores.ts";

export const fixture = (name) => `${ROOT}test/cli/fixtures/${name}.ts`;

/** The arguments that run one behaviour of the probe workflow. */
export const probe = (behaviour, value = undefined) => [
  "run",
  fixture("probe"),
  "--input",
  JSON.stringify({ do: behaviour, with: value }),
];

export const json = async (args, options = {}) => JSON.parse((await cli(["--json", ...args], options)).stdout);

export function folderWith(files) {
  const folder = temporaryFolder();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

/** Runs a line in a real shell, in which `troupe` is the built command line. */
export const shell = (line, options = {}) =>
  start("sh", ["-c", `troupe() { "${process.execPath}" "${CLI}" "$@"; }; ${line}`], options).exited;

/** The command of this name that was printed for the user to paste. */
export const offered = (text, name) => new RegExp(`^\\s*(troupe ${name} .*?)\\r?$`, "m").exec(text)[1];

/** Starts the command line on a pseudo-terminal. */
export function atTerminal(args) {
  const line = [process.execPath, CLI, ...args].map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
  const env = { ...process.env, TERM: "xterm", SHELL: "/bin/sh" };
  const child = spawn("script", ["-qec", `stty cols 120 rows 40; exec ${line}`, "/dev/null"], { env });
  let [screen, read] = ["", 0];
  child.stdout.setEncoding("utf8").on("data", (text) => (screen += text));
  const exited = once(child, "close").then(([code]) => ({ code, screen }));
  onTestFinished(async () => void (child.kill("SIGKILL"), await exited));

  /** Waits for text that comes after what was last waited for. */
  async function shows(text) {
    await expect.poll(() => screen.slice(read)).toContain(text);
    read = screen.indexOf(text, read) + text.length;
  }
  return {
    exited,
    shows,
    press: (keys) => child.stdin.write(keys),
    /** Waits for the text and the prompt after it, then types. */
    async reply(text, keys) {
      await shows(text);
      await shows("> ");
      child.stdin.write(keys);
    },
  };
}

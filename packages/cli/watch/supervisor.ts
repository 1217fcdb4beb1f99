import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { dirname, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { realEnvironment } from "../dotenv.ts";
import { EXIT } from "../exit-codes.ts";
import { DRAIN_MS } from "../flags/node.ts";
import { interruption } from "../interruption.ts";
import type { Output } from "../print/output.ts";
import { type LoadedFile, POLL_MS, stampOf } from "./stamp.ts";
import { WATCHED_VARIABLE } from "./watched.ts";

/** By then, a process that has not stopped is stuck in a loop. */
const KILL_AFTER_MS = DRAIN_MS + 5000;

/** One process that runs this command line, with the files that it has loaded. */
class Attempt {
  /** Each file's stamp, as it was when it was loaded. */
  readonly #files = new Map<string, string>();
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;
  #stopping = false;

  constructor(output: Output) {
    const env = { ...realEnvironment, [WATCHED_VARIABLE]: "1" };
    this.#child = fork(process.argv[1] ?? "", process.argv.slice(2), { env });
    this.#child.on("message", ({ path, stamp }: LoadedFile) => this.#files.set(path, stamp));
    this.#exited = once(this.#child, "exit");
    this.#child.on("close", (code) => {
      if (code === EXIT.refused) this.#watchFolders();
      if (!this.#stopping) output.note("Waiting for a file to change. Ctrl-C stops watching.");
    });
  }

  /** What was missing may be a module that has yet to be written. */
  #watchFolders(): void {
    const present = [...this.#files].filter(([, stamp]) => stamp !== "absent");
    for (const [path] of present) this.#files.set(dirname(path), stampOf(dirname(path)));
  }

  get changed(): string | undefined {
    return [...this.#files].find(([path, stamp]) => stampOf(path) !== stamp)?.[0];
  }

  kill(): void {
    this.#child.kill("SIGKILL");
  }

  /** Lets steps under way finish, as Ctrl-C does. Gives the exit code, if the process chose one. */
  async stop(): Promise<number | null> {
    this.#stopping = true;
    if (this.#child.connected) this.#child.disconnect();
    const timer = setTimeout(() => this.kill(), KILL_AFTER_MS);
    await this.#exited;
    clearTimeout(timer);
    return this.#child.exitCode;
  }
}

/**
 * Runs this command line in a child process, and again whenever a file that it loaded changes. Node cannot unload a
 * module, so only a new process is sure to have none of the old code. Gives the exit code, once it is interrupted.
 */
export async function supervise(output: Output): Promise<number> {
  let interrupted: number | undefined;
  void interruption().then((code) => (interrupted = code));
  let attempt = new Attempt(output);
  process.on("exit", () => attempt.kill());

  for (;;) {
    await sleep(POLL_MS);
    if (interrupted !== undefined) return (await attempt.stop()) ?? interrupted;
    const { changed } = attempt;
    if (changed === undefined) continue;
    output.note(`${relative(".", changed) || "This folder"} has changed. Reloading.`);
    await attempt.stop();
    if (interrupted === undefined) attempt = new Attempt(output);
  }
}

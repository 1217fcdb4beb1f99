import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Run } from "#troupe";
import { hasEnded, isPlain, messageOf, quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { DRAIN_MS } from "../flags/node.ts";
import { interruption } from "../interruption.ts";
import type { Output } from "../print/output.ts";
import { reopen } from "../reopen.ts";

const COMMAND = "work-on-run";
/** The field of the message in which a run's process says why it gives up. A workflow's code may send other messages. */
const PROBLEM = "troupe.problem";
/** A live node that has the run's code has taken the run by then. */
const HEAD_START_MS = 500;

/**
 * An embedded store often has no node, and a run that is answered or forked in the console would just lie there. Each
 * gets a process of its own, which has the run's own flags and the code as it is now, until the run settles again.
 */
export class RunProcesses {
  /** By run: whether it has been given more work since its process started. */
  readonly #again = new Map<string, boolean>();
  readonly #processes = new Set<ChildProcess>();
  #stopped = false;

  constructor(
    private readonly output: Output,
    private readonly storeWords: string[],
  ) {}

  /** Rejects with the reason if the run's process cannot work on it. */
  readonly take = async (run: Run): Promise<void> => {
    const busy = this.#again.has(run.id);
    this.#again.set(run.id, true);
    if (busy) return;
    await this.#keepRunning(run).catch((error: unknown) => {
      this.#again.delete(run.id);
      if (!this.#stopped) this.output.note(`Cannot carry on with run ${quote(run.id)}: ${messageOf(error)}`);
      throw error;
    });
  };

  async #keepRunning(run: Run): Promise<void> {
    while (this.#again.get(run.id)) {
      this.#again.set(run.id, false);
      if (!(await needsProcess(run)) || this.#stopped) continue;
      const child = fork(process.argv[1] ?? "", [COMMAND, ...this.storeWords, "--", run.id], {
        stdio: ["ignore", 2, 2, "ipc"],
      });
      this.#processes.add(child);
      let problem: string | undefined;
      child.on("message", (message) => isPlain(message) && PROBLEM in message && (problem = String(message[PROBLEM])));
      const closed = new Promise((resolve) => child.once("disconnect", resolve));
      await once(child, "exit").finally(() => this.#processes.delete(child));
      await closed;
      if (problem !== undefined) throw new Error(problem);
    }
    this.#again.delete(run.id);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    const exits = [...this.#processes].map((child) => once(child, "exit"));
    for (const child of this.#processes) if (child.connected) child.disconnect();
    await Promise.all(exits);
  }
}

async function needsProcess(run: Run): Promise<boolean> {
  const { status, seq, waiting, actor } = await run.status();
  if (actor || status === "paused" || hasEnded(status)) return false;
  if (status === "waiting") return waiting.some(({ until }) => until !== undefined);
  if (waiting.some(({ kind }) => kind === "node")) return true;
  await sleep(HEAD_START_MS);
  return !(await run.history({ from: seq + 1, limit: 10 })).some(({ node }) => node !== undefined);
}

/** Unlike `resume`, it prints no result, ends no pause, and stops when the console does. */
async function workOn(cli: Cli, id: string): Promise<void> {
  const { store } = cli;
  const stopped = Promise.race([process.connected && once(process, "disconnect"), interruption()]);
  const { run, code } = await reopen(cli, "resume", id, {});
  const workflow = await code([]);
  if (!workflow || (await run.status()).status === "paused") return;
  await run.resume(workflow);
  await Promise.race([run.settled(), stopped]);
  await store.close({ graceMs: DRAIN_MS });
}

export function runProcessCommand(cli: Cli): void {
  cli
    .command(COMMAND, { hidden: true })
    .argument("<id>")
    .action((id: string) =>
      workOn(cli, id).catch(async (error: unknown) => {
        if (!process.connected) throw error;
        await new Promise((resolve) => process.send?.({ [PROBLEM]: messageOf(error) }, undefined, {}, resolve));
      }),
    );
}

import { type RunResult, type RunSummary, TroupeError } from "#troupe";
import { quote, workOnlyFor } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { EXIT } from "../exit-codes.ts";
import { withFeatureFlags } from "../features/index.ts";
import { type BudgetFlags, budgetOf, withBudgetFlags } from "../flags/budget.ts";
import { type NodeFlags, withNodeFlags } from "../flags/node.ts";
import { filterOf, type RunFilterFlags, withRunFilters } from "../flags/run-filters.ts";
import { count } from "../flags/values.ts";
import { follow } from "../follow/follow.ts";
import { interruption } from "../interruption.ts";
import { counted, table } from "../print/text.ts";
import { reopen } from "../reopen.ts";
import { mentionLateFlags, storedSource } from "../source.ts";

interface RetryFlags extends NodeFlags, BudgetFlags, RunFilterFlags {
  limit?: number;
  detach?: boolean;
}

type Outcome = Pick<RunResult, "id" | "status" | "error">;

const RUNS_AT_ONCE = 256;

const invalid = (message: string) => new TroupeError("INVALID_ARGUMENT", message);

async function retryOne(cli: Cli, id: string, files: string[], given: RetryFlags): Promise<void> {
  const { output, store } = cli;
  const { detach } = given;
  const { troupe, run, before, source, flags, code } = await reopen(cli, "retry", id, given);
  mentionLateFlags(output, given, source);
  const workflow = detach || before.status !== "failed" ? undefined : await code(files);
  const interrupted = interruption();
  workOnlyFor(troupe, id);
  await run.retry({ workflow, detach, budget: budgetOf(given) });
  if (!detach) output.note(`Run ${id}`);
  if (workflow && store.onNats) await troupe.host(workflow);
  await follow(cli, run, { before: { ...before, status: "running" }, detach, interrupted, files, node: flags });
}

/** Runs that were started from the same files with the same flags can share a node. */
async function bySource({ store }: Cli, runs: RunSummary[]): Promise<string[][]> {
  const groups = new Map<string, string[]>();
  for (const { id, workflow } of runs) {
    const key = JSON.stringify([workflow, await storedSource(await store.run(id))]);
    if (groups.has(key)) groups.get(key)?.push(id);
    else groups.set(key, [id]);
  }
  return [...groups.values()];
}

async function retryAlike(cli: Cli, ids: string[], given: RetryFlags): Promise<Outcome[]> {
  const { detach } = given;
  const { troupe, code } = await reopen(cli, "retry", ids[0] as string, given);
  const own = detach ? undefined : await code([]);
  if (own && cli.store.onNats) await troupe.host(own);
  const [outcomes, left] = [[] as Outcome[], ids.values()];
  const work = async () => {
    for (const id of left) {
      const run = troupe.run(id);
      // Runs from data files carry their own, which may have been edited between two starts.
      const workflow = own && ((await run.workflow()) ?? own);
      if (workflow && workflow !== own && cli.store.onNats) await troupe.host(workflow);
      const refusal = await run.retry({ workflow, detach, budget: budgetOf(given) }).catch((error: unknown) => {
        if (error instanceof TroupeError && !error.code.startsWith("STORE_")) return error;
        throw error;
      });
      const { status, error } = await (refusal || detach ? run.status() : run.settled());
      outcomes.push({
        id,
        status,
        error: refusal ? { name: refusal.name, code: refusal.code, message: refusal.message } : error,
      });
    }
  };
  await Promise.all(Array.from({ length: RUNS_AT_ONCE }, work));
  return outcomes;
}

async function retryMany(cli: Cli, given: RetryFlags): Promise<void> {
  if (given.status?.some((status) => status !== "failed")) throw invalid("Only failed runs can be retried.");
  const troupe = await cli.store.openExisting();
  const failed = (await troupe?.runs({ ...filterOf(given), status: "failed", limit: given.limit })) ?? [];
  const outcomes: Outcome[] = [];
  for (const ids of await bySource(cli, failed.reverse()))
    for (const outcome of await retryAlike(cli, ids, given)) outcomes.push(outcome);

  const again = outcomes.filter(({ status }) => status === "failed");
  const rows = again.map(({ id, error }) => [id, error?.message ?? ""]);
  const total = `Retried ${counted(outcomes.length, "failed run")}${again.length > 0 ? `, of which ${again.length} failed again` : ""}.`;
  cli.output.result(outcomes, () => (rows.length > 0 ? `${table(rows)}\n${total}` : total));
  if (again.length > 0) cli.exitCode = EXIT.failed;
}

export function retry(cli: Cli): void {
  withBudgetFlags(withFeatureFlags(withNodeFlags(withRunFilters(cli.command("retry")))))
    .description("carry a failed run on from what failed, or all the failed runs that the filters choose")
    .argument("[id]", "the run's id")
    .argument("[file...]", "the workflow's file, if it has moved")
    .option("--limit <count>", "only the newest ones, up to this many", count)
    .option("--detach", "store the retry and leave the work to a node")
    .action((id: string | undefined, files: string[], flags: RetryFlags) => {
      const isFiltered = (flags.status ?? flags.workflow ?? flags.tag ?? flags.limit) !== undefined;
      if (id === undefined && !isFiltered) throw invalid("Name a run, or give a filter. For all, use --status failed.");
      if (id !== undefined && isFiltered) throw invalid(`Give either the run ${quote(id)} or filters, not both.`);
      return id === undefined ? retryMany(cli, flags) : retryOne(cli, id, files, flags);
    });
}

import { checkInput, type Run, type Tags, type Troupe, TroupeError, type Workflow } from "#troupe";
import { hasEnded, quote, statusIfAny, workOnlyFor } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import {
  checkSecretFlagsGiven,
  permissionsOf,
  reloadsOnWatch,
  runOptionsOf,
  withFeatureFlags,
  withRemembered,
} from "../features/index.ts";
import { withoutRunsModel } from "../features/models.ts";
import { breakFlag, type BreakFlags, breakpointsOf } from "../flags/breakpoints.ts";
import { type BudgetFlags, budgetOf, withBudgetFlags } from "../flags/budget.ts";
import { readJson, readParams } from "../flags/json.ts";
import { type NodeFlags, withNodeFlags } from "../flags/node.ts";
import { tags } from "../flags/run-filters.ts";
import { integer, nonEmpty } from "../flags/values.ts";
import { follow } from "../follow/follow.ts";
import { interruption } from "../interruption.ts";
import { counted } from "../print/text.ts";
import { filesOrDefault, loadWorkflow, mentionLateFlags, sourceOf, storedSource } from "../source.ts";
import { watchFlag, type WatchFlags, watching } from "../watch/flag.ts";

interface RunFlags extends NodeFlags, BudgetFlags, BreakFlags, WatchFlags {
  input?: string;
  id?: string;
  params?: string;
  tag?: Tags;
  tenant?: string;
  priority?: number;
  detach?: boolean;
}

async function inputOf(run: Run): Promise<unknown> {
  for await (const { data } of run.events()) return data;
}

async function mentionUnfinished({ output, store }: Cli, troupe: Troupe, workflow: Workflow, started: Run) {
  const unfinished = { workflow, status: ["running", "waiting", "paused"] } as const;
  const newest = (await troupe.runs({ ...unfinished, limit: 2 })).find(({ id }) => id !== started.id);
  if (!newest) return;
  const older = (await troupe.count(unfinished)) - (hasEnded((await started.status()).status) ? 1 : 2);
  const others = older > 0 ? `, and ${counted(older, "older one")}` : "";
  output.note(
    `This is a new run. ${quote(workflow.name)} also has the unfinished run ${quote(newest.id)} ` +
      `(${newest.status})${others}. Resume it with:\n  ${store.commandLine("resume", newest.id)}`,
  );
}

async function start(cli: Cli, named: string[], given: RunFlags): Promise<void> {
  const { output, store } = cli;
  const { id, detach } = given;
  const files = filesOrDefault(named);
  const input = await readJson(given.input, "--input", "INVALID_INPUT");
  const params = await readParams(given.params);

  const existing = id === undefined ? undefined : (await store.openExisting())?.run(id);
  const before = existing && (await statusIfAny(existing));
  const earlier = existing && before && (await storedSource(existing));
  if (earlier && !hasEnded(before.status)) checkSecretFlagsGiven(given, earlier.flags);
  const flags = earlier ? withRemembered(given, earlier.flags) : given;
  if (earlier) mentionLateFlags(output, given, earlier);
  // A node's settings are fixed on opening, which had to come before the run's own could be read.
  await store.close();

  const workflow = await loadWorkflow(files, flags);
  const options = {
    id,
    params,
    tags: flags.tag,
    tenant: flags.tenant,
    priority: flags.priority,
    detach,
    options: { ...runOptionsOf(flags), ...permissionsOf(flags) },
    budget: budgetOf(flags),
    breakAt: breakpointsOf(flags),
    source: sourceOf(files, flags),
  };
  if (!before) await checkInput(workflow, input, options);
  const startedWith = (earlier ?? options.source).flags;
  const troupe = await store.open(store.onNats ? withoutRunsModel(flags, startedWith) : flags, { run: before?.id });
  const interrupted = interruption();

  let run: Run;
  if (before && flags.input === undefined) {
    run = troupe.run(before.id);
    // Reading the input costs the whole history, so it is done only for a check that `resume` does not make.
    if (params || detach || before.workflow !== workflow.name)
      await troupe.start(workflow, await inputOf(run), options);
  } else {
    run = await troupe.start(workflow, input, options);
  }
  workOnlyFor(troupe, run.id);
  if (before) await run.resume(detach ? undefined : workflow, { breakAt: options.breakAt });
  if (!detach) output.note(`Run ${run.id}`);
  if (id === undefined) await mentionUnfinished(cli, troupe, workflow, run);
  if (store.onNats && !detach && !(before && hasEnded(before.status))) await troupe.host(workflow);

  const moved = earlier && String(earlier.files) !== String(options.source.files);
  await follow(cli, run, { before, detach, interrupted, files: moved ? files : [], node: flags });
}

async function startOrWatch(cli: Cli, files: string[], flags: RunFlags): Promise<void> {
  const reloads = flags.watch && (await reloadsOnWatch(filesOrDefault(files)));
  if (reloads && [flags.input, flags.params].includes("@-"))
    throw new TroupeError("INVALID_ARGUMENT", "--watch cannot read standard input again. Give @FILE in place of @-.");
  await watching(cli, reloads, () => start(cli, files, flags));
}

export function run(cli: Cli): void {
  const watch = watchFlag("run again whenever a file that was loaded changes, unless the file's format prints events");
  withBudgetFlags(withFeatureFlags(withNodeFlags(cli.command("run").addOption(watch))))
    .description("run a workflow, or resume the run that --id names")
    .argument("[file...]", "a module whose default export is a workflow, or data files (default: workflow.ts)")
    .option("--input <json>", "the input, as JSON or @file")
    .option("--id <id>", "the run's id (default: a random one)")
    .option("--params <json>", "the run's settings, as a JSON object or @file")
    .option("--tag <name=value>", "a tag by which the run can be found; repeat it for more", tags)
    .option("--tenant <name>", "whose run it is; tenants take turns at slots and limits", nonEmpty)
    .option("--priority <number>", "a higher one goes first (default: 0)", integer)
    .addOption(breakFlag())
    .option("--detach", "store the run, print its id and leave the work to a node")
    .action((files: string[], flags: RunFlags) => startOrWatch(cli, files, flags));
}

import { checkInput, type Params, type Run, type RunResult, type Troupe, TroupeError, type Workflow } from "#troupe";
import type { Cli } from "../cli.ts";
import { hasCode, hasEnded } from "../errors.ts";
import { follow } from "../follow/follow.ts";
import { interruption } from "../interruption.ts";
import { readJson } from "../json-argument.ts";
import { type NodeFlags, withNodeFlags } from "../node-flags.ts";
import { counted, quote } from "../print/text.ts";
import { filesOrDefault, loadWorkflow, sourceOf, storedSource } from "../source.ts";

interface RunFlags extends NodeFlags {
  input?: string;
  id?: string;
  params?: string;
  detach?: boolean;
}

async function readParams(argument: string | undefined): Promise<Params | undefined> {
  const params = await readJson(argument, "--params", "INVALID_ARGUMENT");
  if (params === undefined || (typeof params === "object" && params !== null && !Array.isArray(params))) {
    return params as Params | undefined;
  }
  throw new TroupeError("INVALID_ARGUMENT", "--params must be a JSON object.");
}

async function statusIfAny(run: Run | undefined): Promise<RunResult | undefined> {
  return run?.status().catch((error: unknown) => {
    if (hasCode(error, "UNKNOWN_RUN")) return undefined;
    throw error;
  });
}

async function inputOf(run: Run): Promise<unknown> {
  for await (const { data } of run.events()) return data;
}

async function mentionUnfinished({ output, store }: Cli, troupe: Troupe, workflow: Workflow, started: Run) {
  const unfinished = await troupe.runs({ workflow, status: ["running", "waiting", "paused"] });
  const [newest, ...older] = unfinished.filter(({ id }) => id !== started.id);
  if (!newest) return;
  const others = older.length > 0 ? `, and ${counted(older.length, "older one")}` : "";
  output.note(
    `This is a new run. ${quote(workflow.name)} also has the unfinished run ${quote(newest.id)} ` +
      `(${newest.status})${others}. Resume it with:\n  ${store.commandLine("resume", newest.id)}`,
  );
}

async function start(cli: Cli, named: string[], flags: RunFlags): Promise<void> {
  const { output, store } = cli;
  const { id, detach } = flags;
  const files = filesOrDefault(named);
  const input = await readJson(flags.input, "--input", "INVALID_INPUT");
  const params = await readParams(flags.params);
  const workflow = await loadWorkflow(files);
  const options = { id, params, detach, source: sourceOf(files, flags) };

  const before = id === undefined ? undefined : await statusIfAny((await store.openExisting(flags))?.run(id));
  if (!before) await checkInput(workflow, input, options);
  const troupe = await store.open(flags);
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
  if (before) await run.resume(detach ? undefined : workflow);
  if (!detach) output.note(`Run ${run.id}`);
  if (id === undefined) await mentionUnfinished(cli, troupe, workflow, run);
  if (store.onNats && !detach && !(before && hasEnded(before.status))) await troupe.host(workflow);

  const moved = before && String((await storedSource(run)).files) !== String(options.source.files);
  await follow(cli, run, { detach, interrupted, files: moved ? files : [], node: flags });
}

export function run(cli: Cli): void {
  withNodeFlags(cli.command("run"))
    .description("run a workflow, or resume the run that --id names")
    .argument("[file...]", "a module whose default export is a workflow (default: workflow.ts)")
    .option("--input <json>", "the input, as JSON or @file")
    .option("--id <id>", "the run's id (default: a random one)")
    .option("--params <json>", "the run's settings, as a JSON object or @file")
    .option("--detach", "store the run, print its id and leave the work to a node")
    .action((files: string[], flags: RunFlags) => start(cli, files, flags));
}

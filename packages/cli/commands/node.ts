import { hostname } from "node:os";
import type { Executor, Troupe, Workflow } from "#troupe";
import { quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { type ApiFlags, apiOptionsOf, offerApi, withApiFlags } from "../console/api-flags.ts";
import { reportError } from "../errors.ts";
import { existingFolder } from "../features/adapters.ts";
import { planNode, withFeatureFlags } from "../features/index.ts";
import { DRAIN_MS, type NodeFlags, withNodeFlags } from "../flags/node.ts";
import { interruption } from "../interruption.ts";
import { loadHosted } from "../source.ts";
import { watchFlag, type WatchFlags, watching } from "../watch/flag.ts";

interface ServeFlags extends NodeFlags, ApiFlags, WatchFlags {
  http?: string | true;
}

const DEFAULT_PORT = "8081";

async function serve(cli: Cli, files: string[], flags: ServeFlags): Promise<void> {
  const { output, store } = cli;
  const plans = await planNode(files, flags);
  const own = files.filter((file) => !plans.some((plan) => plan.files.includes(file)));
  const planned = plans.flatMap(({ hosts }) => hosts ?? []);
  const address =
    typeof flags.http === "string"
      ? flags.http
      : (plans.find(({ http }) => http !== undefined)?.http ?? (flags.http && DEFAULT_PORT));

  const stops: (() => Promise<void>)[] = [];
  const stopPlans = () => Promise.all(stops.map((stop) => stop()));
  let hosted: (Workflow | Executor)[] = [];
  let troupe: Troupe;
  let interrupted: Promise<number>;
  try {
    if (own.length > 0 || planned.length === 0) hosted = await loadHosted(own, flags);
    // A resident run is named after its node, and the usual default changes with each start.
    const hasResident = hosted.some((each) => each.kind === "workflow" && each.shape.resident);
    const name = flags.name ?? (hasResident ? hostname() : undefined);
    troupe = await store.open(
      { ...flags, name },
      { serving: { http: address, workspace: existingFolder(flags.workspace) } },
    );
    interrupted = interruption();
    await troupe.host(...hosted);
    for (const plan of plans) stops.push(await plan.start(troupe, output));
  } catch (error) {
    await stopPlans();
    const codes = await Promise.all(plans.map((plan) => plan.failed(error)));
    const usual = reportError(output, error);
    cli.exitCode = codes.find((code) => code !== undefined) ?? usual;
    return;
  }
  // Whoever can write to the store can put a data file there, and so any command.
  const takesStored = hosted.length === 0 && files.length === 0 && planned.length === 0;
  if (takesStored) await troupe.hostFiles();
  try {
    offerApi(troupe, apiOptionsOf(hosted, files, flags), flags);
  } catch (error) {
    await stopPlans();
    throw error;
  }

  // Nodes on other machines may have the same process id, but they started earlier.
  const self = (await troupe.nodes()).findLast(({ pid }) => pid === process.pid);
  const { http } = troupe;
  const names = takesStored
    ? "the runs of data files"
    : hosted.map(({ id }) => quote(id)).join(", ") || planned.join(", ");
  const ready = `Node ${self?.name ?? process.pid} is ready, hosting ${names}.`;
  output.note(http ? `${ready}\nServing ${http.url}` : ready);
  if (http && address?.startsWith(":")) {
    output.note(`Only this machine can reach it. For every interface, give 0.0.0.0:${http.port}.`);
  }
  output.result({ ...self, http }, () => "");

  await interrupted;
  output.note(`Stopping. Steps under way get ${DRAIN_MS / 1000} s to finish; a second Ctrl-C stops at once.`);
  await stopPlans();
  await store.close({ graceMs: DRAIN_MS });
}

export function node(cli: Cli): void {
  withFeatureFlags(withNodeFlags(withApiFlags(cli.command("node"))), ["load"])
    .description(
      "work on every run of these workflows, or with none of any data file, and run their triggers, until stopped",
    )
    .argument(
      "[file...]",
      "modules that export workflows or keyed executors, or data files (default: workflow.ts, if it is there)",
    )
    .option("--http [address]", "serve webhooks and metrics on PORT or HOST:PORT (default host: 127.0.0.1)")
    .option("--workspace <folder>", "the folder that every run's workspace must be in")
    .addOption(watchFlag())
    .action((files: string[], flags: ServeFlags) => watching(cli, flags.watch, () => serve(cli, files, flags)));
}

import { createEdgeEngine, type EdgeEngine } from "#troupe";
import { quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { type ApiFlags, apiOptionsOf, offerApi, withApiFlags } from "../console/api-flags.ts";
import { addressOf, planBoot } from "../../formats/foresthub/engine/boot.ts";
import { reportError } from "../errors.ts";
import { existingFolder } from "../features/adapters.ts";
import { withFeatureFlags } from "../features/index.ts";
import { DRAIN_MS, type NodeFlags, withNodeFlags } from "../flags/node.ts";
import { interruption } from "../interruption.ts";
import { loadHosted } from "../source.ts";

interface ServeFlags extends NodeFlags, ApiFlags {
  http?: string | true;
}

async function serve(cli: Cli, files: string[], flags: ServeFlags): Promise<void> {
  const { output, store } = cli;
  const { options, others, exitCodeOf } = await planBoot(files, flags);
  let interrupted: Promise<number> | undefined;
  let hosted: Awaited<ReturnType<typeof loadHosted>> = [];
  const openNode = async () => {
    if (others.length > 0 || !options.boot) hosted = await loadHosted(others, flags);
    const node = await store.open(flags, {
      serving: { http: addressOf(flags.http), workspace: existingFolder(flags.workspace) },
    });
    interrupted = interruption();
    await node.host(...hosted);
    return node;
  };
  let engine: EdgeEngine;
  try {
    engine = await createEdgeEngine({ ...options, name: flags.name, troupe: openNode });
  } catch (error) {
    const usual = reportError(output, error);
    cli.exitCode = exitCodeOf(error) ?? usual;
    return;
  }
  const { troupe, run } = engine;
  // Whoever can write to the store can put a flow there, and so any command.
  const takesStored = hosted.length === 0 && files.length === 0 && !options.boot;
  if (takesStored) await troupe.hostFiles();
  try {
    offerApi(troupe, apiOptionsOf(hosted, files, flags), flags);
  } catch (error) {
    await engine.close();
    throw error;
  }
  if (run) output.note(`The deployed workflow is run ${quote(run.id)}.`);

  // Nodes on other machines may have the same process id, but they started earlier.
  const self = (await troupe.nodes()).findLast(({ pid }) => pid === process.pid);
  const { http } = troupe;
  const names = takesStored
    ? "the runs of data files"
    : hosted.map(({ id }) => quote(id)).join(", ") || "its deployed workflow";
  const ready = `Node ${self?.name ?? process.pid} is ready, hosting ${names}.`;
  output.note(http ? `${ready}\nServing ${http.url}` : ready);
  if (http && addressOf(flags.http)?.startsWith(":")) {
    output.note(`Only this machine can reach it. For every interface, give 0.0.0.0:${http.port}.`);
  }
  output.result({ ...self, http }, () => "");

  await interrupted;
  output.note(`Stopping. Steps under way get ${DRAIN_MS / 1000} s to finish; a second Ctrl-C stops at once.`);
  await engine.close();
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
    .option("--http [address]", "serve webhooks, /deploy and metrics on PORT or HOST:PORT (default host: 127.0.0.1)")
    .option("--workspace <folder>", "the folder that every run's workspace must be in")
    .action((files: string[], flags: ServeFlags) => serve(cli, files, flags));
}

import { existsSync } from "node:fs";
import { type ReplayReport, TroupeError } from "#troupe";
import { quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { EXIT } from "../exit-codes.ts";
import { type FeatureFlags, withFeatureFlags } from "../features/index.ts";
import { counted, printable } from "../print/text.ts";
import { reopen } from "../reopen.ts";
import { loadActor, loadWorkflow } from "../source.ts";

function describe({ ok, replayed, skipped, divergence }: ReplayReport): string {
  const names = skipped.map(quote).join(", ");
  const left = names && ` Left out, since they act outside steps or their history is not here: ${names}.`;
  if (!ok && !divergence) return printable(`The turns of a keyed agent could not be checked.${left}`);
  return printable(
    divergence
      ? `Diverges at event ${divergence.seq}: ${divergence.message}`
      : `No divergence in ${counted(replayed, "message")}.${left}`,
  );
}

async function compare(cli: Cli, id: string, named: string[], given: FeatureFlags): Promise<void> {
  // Handlers look up their tools outside steps, so the node must be as it was. But owning a device would set its outputs.
  const { run, before, source, flags } = await reopen(cli, "replay", id, given, {
    devices: undefined,
    simulate: undefined,
  });
  const files = named.length > 0 || !source.files.every((file) => existsSync(file)) ? named : source.files;
  const workflow = (await run.graph()).keyed
    ? await loadActor(before.workflow, files, flags)
    : await (files.length > 0 ? loadWorkflow(files, flags) : run.workflow());
  if (!workflow) {
    const line = cli.store.commandLine("replay", id, "FILE");
    throw new TroupeError("FILE_NOT_FOUND", `The file of run ${quote(id)} is not known, or gone. Name it: ${line}`);
  }
  const report = await run.replay(workflow);
  cli.exitCode = report.ok ? EXIT.done : EXIT.failed;
  cli.output.result(report, () => describe(report));
}

export function replay(cli: Cli): void {
  withFeatureFlags(cli.command("replay"), ["load", "node"])
    .description("run today's code against a recorded run, with no outside effect, and report the first divergence")
    .argument("<id>", "the run's id")
    .argument("[file...]", "the code (default: the run's own file, as it is now)")
    .action((id: string, files: string[], flags: FeatureFlags) => compare(cli, id, files, flags));
}

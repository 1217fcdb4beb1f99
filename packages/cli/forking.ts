import { isDeepStrictEqual } from "node:util";
import { type Command, Option } from "commander";
import type { Cli } from "./cli.ts";
import { permissionsOf, runOptionsOf, withFeatureFlags } from "./features/index.ts";
import { type BudgetFlags, budgetOf, withBudgetFlags } from "./flags/budget.ts";
import { readPairs, readParams } from "./flags/json.ts";
import { type NodeFlags, withNodeFlags } from "./flags/node.ts";
import { count, repeated } from "./flags/values.ts";
import { reopen } from "./reopen.ts";
import { sourceOf } from "./source.ts";

/** What `fork` and `sweep` share. */
export interface ForkingFlags extends NodeFlags, BudgetFlags {
  at: number;
  id?: string;
  params?: string;
  set?: string[];
  allowActors?: boolean;
  allowDevices?: boolean;
  detach?: boolean;
}

export const atFlag = (): Option =>
  new Option("--at <seq>", "go on from just before this entry of the history").argParser(count);

export function withForkingFlags(command: Command, at: Option): Command {
  return withBudgetFlags(withFeatureFlags(withNodeFlags(command)))
    .addOption(at)
    .option("--params <json>", "settings to change, as a JSON object or @file")
    .option("--set <path=json>", "state to change, as EXECUTOR.FIELD or shared.KEY; repeatable", repeated)
    .option("--allow-actors", "let it call keyed actors, whose state other runs see")
    .option("--allow-devices", "let it drive devices")
    .option("--detach", "store it, print its id and leave the work to a node");
}

/** Only what was asked for now: the original's own options stand, such as the folder that it was started in. */
function changedOptions(given: ForkingFlags): object {
  const usual = new Map<string, unknown>(Object.entries(runOptionsOf({})));
  return Object.fromEntries(
    Object.entries(runOptionsOf(given)).filter(([name, value]) => !isDeepStrictEqual(value, usual.get(name))),
  );
}

export async function prepareForks<Flags extends ForkingFlags>(
  cli: Cli,
  command: string,
  id: string,
  files: string[],
  given: Flags,
) {
  const { at, detach, allowActors: actors, allowDevices: devices } = given;
  const [params, set] = [await readParams(given.params), await readPairs(given.set, "--set")];
  const { troupe, run, source, flags, code } = await reopen(cli, command, id, given);
  const workflow = detach && files.length === 0 ? undefined : await code(files);
  const options = {
    ...{ at, id: given.id, params, set, workflow, actors, devices, detach },
    options: { ...changedOptions(given), ...permissionsOf(flags) },
    budget: budgetOf(given),
    source: sourceOf(files.length > 0 ? files : source.files, flags),
  };
  const host = async () => workflow && cli.store.onNats && !detach && troupe.host(workflow);
  return { troupe, original: run, flags, options, host };
}

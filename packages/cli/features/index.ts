import { isDeepStrictEqual } from "node:util";
import { Command, type Option } from "commander";
import { type LoadOptions, type OpenOptions, type Run, type RunOptions, TroupeError } from "#troupe";
import { EXTENSION_FEATURES } from "#troupe/commands";
import { formatOfFiles, host, isModule, permissionsOption, SCRUBBED } from "#troupe/internal";
import type { Output } from "../print/output.ts";
import { type AdapterFlags, adapters } from "./adapters.ts";
import { type AgentFlags, agents } from "./agents.ts";
import type { Feature, NodePlan } from "./feature.ts";
import { hardware, type HardwareFlags } from "./hardware.ts";
import { type ModelFlags, modelOptions, models } from "./models.ts";

/** The same object also holds the extensions' flags, which only they read. */
export type FeatureFlags = ModelFlags & AgentFlags & AdapterFlags & HardwareFlags;

const FEATURES: Feature<FeatureFlags>[] = [models, agents, adapters, hardware, ...EXTENSION_FEATURES];

const VARIABLES = new Map(FEATURES.flatMap(({ variables = {} }) => Object.entries(variables)));

type Use = "node" | "run" | "load";
const USES: Use[] = ["node", "run", "load"];

const optionsFor = (uses: Use[]): Option[] => [
  ...new Set(FEATURES.flatMap((feature) => uses.flatMap((use) => feature[use] ?? []))),
];

export function withFeatureFlags(command: Command, uses = USES): Command {
  for (const option of optionsFor(uses)) {
    const variable = VARIABLES.get(option.long ?? "");
    if (!command.options.some(({ long }) => long === option.long))
      command.addOption(variable ? option.env(variable) : option);
  }
  return command;
}

/** Leaves out what is undefined, so that it cannot hide another feature's value. */
function merged<T extends object>(parts: (T | undefined)[]): T {
  const fields = parts.flatMap((part) => Object.entries(part ?? {}));
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined)) as T;
}

export const openOptionsOf = async (flags: FeatureFlags, output: Output): Promise<OpenOptions> =>
  merged(await Promise.all(FEATURES.map(async (feature) => feature.openOptions?.(flags, output))));

export const loadOptionsOf = async (flags: FeatureFlags): Promise<LoadOptions> =>
  merged(await Promise.all(FEATURES.map(async (feature) => feature.loadOptions?.(flags))));

export const runOptionsOf = (flags: FeatureFlags): RunOptions =>
  merged(FEATURES.map((feature) => feature.runOptions?.(flags)));

/** The run option that says which permissions a run is started with. */
export const permissionsOf = (flags: FeatureFlags): { leave?: string[] } =>
  permissionsOption({ ...modelOptions(flags), allowHosts: flags.allowHost });

export const planNode = (files: string[], flags: FeatureFlags): Promise<NodePlan[]> =>
  Promise.all(FEATURES.flatMap((feature) => feature.planNode?.(host, files, flags) ?? []));

/** Whether `run --watch` reloads these files. If their format cannot be told, the command ends with the reason. */
export async function reloadsOnWatch(files: string[]): Promise<boolean> {
  if (files.some(isModule)) return true;
  const format = await formatOfFiles(host, files);
  return format !== undefined && !FEATURES.some(({ watchesFormat }) => watchesFormat === format);
}

export async function watchFeatures(run: Run, flags: FeatureFlags, output: Output, signal: AbortSignal): Promise<void> {
  await Promise.all(FEATURES.map(async (feature) => feature.watch?.(run, flags, output, signal)));
}

/** The feature flags that were given, as they would be typed. */
export function wordsOf(flags: FeatureFlags, uses = USES): string[] {
  return optionsFor(uses).flatMap((option) => {
    const value = (flags as Record<string, unknown>)[option.attributeName()];
    const { long = "", negate } = option;
    if (typeof value === "boolean") return value === negate ? [] : [long];
    const values: unknown[] = value === undefined || value === option.defaultValue ? [] : [value].flat();
    return values.map((each) => `${long}=${String(each)}`);
  });
}

/** The same as a run remembers them, without secrets. */
export const storableWordsOf = (flags: FeatureFlags): string[] =>
  wordsOf({ ...flags, ...merged(FEATURES.map((feature) => feature.withoutSecrets?.(flags))) });

const nameOf = (word: string) => word.split("=", 1)[0];

/** Without such a flag, the run's calls would go to another address than they did. */
export function checkSecretFlagsGiven(given: FeatureFlags, remembered: string[]): void {
  const names = new Set(wordsOf(given).map(nameOf));
  const lacking = remembered.find((word) => word.endsWith(SCRUBBED) && !names.has(nameOf(word)));
  if (lacking === undefined) return;
  const problem = `The run was started with ${nameOf(lacking)}, whose URL may hold a secret and so was not stored.`;
  throw new TroupeError("MISSING_SECRET", `${problem} Give that flag again.`);
}

/** `flags`, with the remembered ones for any that it does not give. */
export function withRemembered<Flags extends FeatureFlags>(flags: Flags, remembered: string[]): Flags {
  const given = wordsOf(flags);
  const names = new Set(given.map(nameOf));
  const parser = withFeatureFlags(new Command()).exitOverride().allowUnknownOption().allowExcessArguments();
  const kept = remembered.filter((word) => !names.has(nameOf(word)) && !word.endsWith(SCRUBBED));
  parser.parse([...kept, ...given], { from: "user" });
  return { ...flags, ...parser.opts() };
}

/** The given flags that shape a run only as it starts, and that this one was not started with. */
export function lateWords(given: FeatureFlags, remembered: string[]): string[] {
  const shapesRun = (word: string) => !isDeepStrictEqual(runOptionsOf(withRemembered({}, [word])), runOptionsOf({}));
  return wordsOf(given, ["run"]).filter((word) => !remembered.includes(word) && shapesRun(word));
}

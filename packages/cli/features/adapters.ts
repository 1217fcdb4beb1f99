import { existsSync, statSync } from "node:fs";
import { Option } from "commander";
import { loadAdapters, type Problem, TroupeError } from "#troupe";
import { absolute, nonEmpty } from "../flags/values.ts";
import { printable } from "../print/text.ts";
import type { Feature } from "./feature.ts";

export interface AdapterFlags {
  workspace?: string;
  yes?: boolean;
  stage?: boolean;
  adapters?: string;
}

function warn({ file, line, column, message, suggestion = "" }: Problem): void {
  process.stderr.write(`${printable(`${file}:${line}:${column}: warning: ${message} ${suggestion}`.trim())}\n`);
}

export function existingFolder(workspace: string | undefined): string | undefined {
  if (workspace === undefined || (existsSync(workspace) && statSync(workspace).isDirectory())) return workspace;
  throw new TroupeError("FILE_NOT_FOUND", `--workspace: there is no folder ${workspace}.`);
}

const moduleFlag = new Option("--adapters <module>", "a module that exports your own adapters").argParser(absolute);

const adaptersOf = async (flags: AdapterFlags) =>
  flags.adapters === undefined ? undefined : loadAdapters(flags.adapters);

export const adapters: Feature<AdapterFlags> = {
  node: [moduleFlag],
  load: [moduleFlag],
  run: [
    new Option("--workspace <folder>", "the folder that files are confined to (default: the current one)").argParser(
      (path) => absolute(nonEmpty(path)),
    ),
    new Option("-y, --yes", "allow destructive actions without asking"),
    new Option("--stage", "store a model's edits for `troupe edits`, and do not make them"),
  ],
  openOptions: async (flags) => ({ adapters: await adaptersOf(flags) }),
  loadOptions: async (flags) => ({ onWarning: warn, adapters: await adaptersOf(flags) }),
  async watch(run, { stage }, output) {
    if (stage) output.note(`A model's edits are staged. To see them and settle them: troupe edits ${run.id}`);
  },
  // The current folder is stored, so that the run goes on in it from wherever it is resumed.
  runOptions: ({ workspace, yes, stage }) => ({
    workspace: existingFolder(workspace),
    defaultWorkspace: process.cwd(),
    yes,
    stage,
  }),
};

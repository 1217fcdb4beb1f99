import { existsSync, statSync } from "node:fs";
import { Option } from "commander";
import { loadAdapters, type Problem, type Run, type RunEvent, TroupeError } from "#troupe";
import { absolute, nonEmpty } from "../flags/values.ts";
import type { Output } from "../print/output.ts";
import { printable } from "../print/text.ts";
import type { Feature } from "./feature.ts";

export interface FlowFlags {
  workspace?: string;
  memory?: string;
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

/** What a flow's nodes log. A terminal shows it already, among the run's other events. */
async function printLogs(run: Run, output: Output, signal: AbortSignal): Promise<void> {
  if (process.stderr.isTTY || !(await run.graph()).reports?.succeeded) return;
  let seen = 0;
  const print = ({ seq, type, name, at, data }: RunEvent) => {
    if (type !== "live") seen = seq;
    if (type !== "custom" || name !== "node_log" || at < performance.timeOrigin) return;
    const { node_id, line } = data as { node_id: string; line: string };
    output.note(`${node_id}: ${line}`);
  };
  for await (const event of run.events({ signal })) print(event);
  // The stream is stopped as the run settles, which may be before it has given its last.
  for (const event of await run.history()) if (event.seq > seen) print(event);
}

const adapters = new Option("--adapters <module>", "a module that exports your own adapters").argParser(absolute);

const adaptersOf = async (flags: FlowFlags) =>
  flags.adapters === undefined ? undefined : loadAdapters(flags.adapters);

export const flows: Feature<FlowFlags> = {
  node: [adapters],
  load: [adapters],
  run: [
    new Option("--workspace <folder>", "the folder that files are confined to (default: the current one)").argParser(
      (path) => absolute(nonEmpty(path)),
    ),
    new Option("--memory <name>", "a working memory that lasts across runs").argParser(nonEmpty),
    new Option("-y, --yes", "allow destructive actions without asking"),
    new Option("--stage", "store a model's edits for `troupe edits`, and do not make them"),
  ],
  openOptions: async (flags) => ({ adapters: await adaptersOf(flags) }),
  loadOptions: async (flags) => ({ onWarning: warn, adapters: await adaptersOf(flags) }),
  async watch(run, { stage }, output, signal) {
    if (stage) output.note(`A model's edits are staged. To see them and settle them: troupe edits ${run.id}`);
    await printLogs(run, output, signal);
  },
  // The current folder is stored, so that the run goes on in it from wherever it is resumed.
  runOptions: ({ workspace, memory, yes, stage }) => ({
    workspace: existingFolder(workspace),
    defaultWorkspace: process.cwd(),
    memory,
    yes,
    stage,
  }),
};

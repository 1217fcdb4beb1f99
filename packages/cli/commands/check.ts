import { checkFiles, checkInput, FileError, type GraphShape, TroupeError } from "#troupe";
import { quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { type FeatureFlags, loadOptionsOf, withFeatureFlags } from "../features/index.ts";
import { readJson } from "../flags/json.ts";
import { counted, printable } from "../print/text.ts";
import { filesOrDefault } from "../source.ts";

const executorsIn = ({ nodes }: GraphShape): number =>
  nodes.reduce((sum, { graph }) => sum + (graph ? executorsIn(graph) : 1), 0);

interface CheckFlags extends FeatureFlags {
  input?: string;
}

async function report({ output }: Cli, files: string[], flags: CheckFlags): Promise<void> {
  const input = await readJson(flags.input, "--input", "INVALID_INPUT");
  const { workflows, errors } = await checkFiles(filesOrDefault(files), await loadOptionsOf(flags));
  for (const { file, workflow } of flags.input === undefined ? [] : workflows) {
    try {
      await checkInput(workflow, input);
    } catch (error) {
      if (!(error instanceof TroupeError)) throw error;
      errors.push({ file, error });
    }
  }
  const faults = errors.map(({ file, error }) => ({
    code: error.code,
    message: error instanceof FileError || error.message.includes(file) ? error.message : `${file}: ${error.message}`,
  }));
  const sound = workflows.map(({ file, workflow: { name, signature, shape } }) => ({
    file,
    workflow: name,
    signature,
    executors: executorsIn(shape),
  }));

  const [first, ...others] = faults;
  if (first) {
    const messages = [first.message, ...others.map(({ code, message }) => `${code}: ${message}`)];
    throw new TroupeError(first.code, messages.join("\n"));
  }
  output.result(sound, () =>
    sound
      .map(({ file, workflow, executors }) =>
        printable(`${file}: ${quote(workflow)} is valid, with ${counted(executors, "executor")}.`),
      )
      .join("\n"),
  );
}

export function check(cli: Cli): void {
  withFeatureFlags(cli.command("check"), ["load"])
    .description("load workflows and report their faults, without running them")
    .argument("[file...]", "data files, or modules that each export a workflow (default: workflow.ts)")
    .option("--input <json>", "also check this input, as JSON or @file")
    .action((files: string[], flags: CheckFlags) => report(cli, files, flags));
}

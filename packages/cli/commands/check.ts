import { checkInput, type GraphShape, load, TroupeError } from "#troupe";
import type { Cli } from "../cli.ts";
import { readJson } from "../json-argument.ts";
import { counted, printable, quote } from "../print/text.ts";
import { filesOrDefault } from "../source.ts";

const executorsIn = ({ nodes }: GraphShape): number =>
  nodes.reduce((sum, { graph }) => sum + (graph ? executorsIn(graph) : 1), 0);

async function checkFiles({ output }: Cli, files: string[], flags: { input?: string }): Promise<void> {
  const input = await readJson(flags.input, "--input", "INVALID_INPUT");
  const sound: { file: string; workflow: string; signature: string; executors: number }[] = [];
  const faults: { code: string; message: string }[] = [];

  for (const file of filesOrDefault(files)) {
    try {
      const workflow = await load(file);
      if (flags.input !== undefined) await checkInput(workflow, input);
      const { name, signature, shape } = workflow;
      sound.push({ file, workflow: name, signature, executors: executorsIn(shape) });
    } catch (error) {
      if (!(error instanceof TroupeError)) throw error;
      faults.push({
        code: error.code,
        message: error.message.includes(file) ? error.message : `${file}: ${error.message}`,
      });
    }
  }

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
  cli
    .command("check")
    .description("load workflows and report their faults, without running them")
    .argument("[file...]", "modules that each export a workflow (default: workflow.ts)")
    .option("--input <json>", "also check this input, as JSON or @file")
    .action((files: string[], flags: { input?: string }) => checkFiles(cli, files, flags));
}

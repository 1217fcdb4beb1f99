import { hasEnded, quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { readBytes, writeWhole } from "../files.ts";
import { resultObject } from "../print/runs.ts";
import { counted, printable } from "../print/text.ts";

const MAX_EXPORT_MIB = 1025;

export function exportCommand(cli: Cli): void {
  cli
    .command("export")
    .description("write a run, with its large values and the past that it shares, to one file")
    .argument("<id>", "the run's id")
    .argument("<file>", "the file to write")
    .action(async (id: string, file: string) => {
      const bytes = await (await cli.store.run(id)).export();
      await writeWhole(file, bytes);
      cli.output.result({ id, file, bytes: bytes.length }, () =>
        printable(`Wrote run ${quote(id)} to ${file}: ${counted(bytes.length, "byte")}.`),
      );
    });
}

export function importCommand(cli: Cli): void {
  cli
    .command("import")
    .description("store an exported run here; it runs no code")
    .argument("<file>", "a file that export wrote")
    .action(async (file: string) => {
      const { output, store } = cli;
      const bytes = await readBytes(file, file, MAX_EXPORT_MIB);
      const result = await (await (await store.open()).import(bytes)).status();
      if (!hasEnded(result.status))
        output.note(`It is ${result.status}. Carry on with:\n  ${store.commandLine("resume", result.id)}`);
      output.result(resultObject(result), () => result.id);
    });
}

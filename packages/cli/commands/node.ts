import type { Cli } from "../cli.ts";
import { interruption } from "../interruption.ts";
import { DRAIN_MS, withNodeFlags } from "../node-flags.ts";
import { quote } from "../print/text.ts";
import { loadEach } from "../source.ts";
import type { NodeFlags } from "../store.ts";

async function serve({ output, store }: Cli, files: string[], flags: NodeFlags): Promise<void> {
  const workflows = (await loadEach(files)).map(({ workflow }) => workflow);
  const troupe = await store.open(flags);
  const interrupted = interruption();
  await troupe.host(...workflows);

  // Nodes on other machines may have the same process id, but they started earlier.
  const self = (await troupe.nodes()).findLast(({ pid }) => pid === process.pid);
  output.note(
    `Node ${self?.name ?? process.pid} is ready, hosting ${workflows.map(({ name }) => quote(name)).join(", ")}.`,
  );
  output.result(self, () => "");

  await interrupted;
  output.note(`Stopping. Steps under way get ${DRAIN_MS / 1000} s to finish; a second Ctrl-C stops at once.`);
  await store.close({ graceMs: DRAIN_MS });
}

export function node(cli: Cli): void {
  withNodeFlags(cli.command("node"))
    .description("work on every run of these workflows until stopped")
    .argument("[file...]", "modules that each export a workflow (default: workflow.ts)")
    .action((files: string[], flags: NodeFlags) => serve(cli, files, flags));
}

import { existsSync } from "node:fs";
import { TroupeError, type Workflow } from "#troupe";
import { hasEnded, hosts, quote } from "#troupe/internal";
import type { Cli } from "./cli.ts";
import { checkSecretFlagsGiven, withRemembered, wordsOf } from "./features/index.ts";
import { withoutRunsModel } from "./features/models.ts";
import type { NodeFlags } from "./flags/node.ts";
import { loadWorkflow, storedSource } from "./source.ts";

/** Opens the store as the node that began a run, with the flags that the run remembers, but for those `imposed`. */
export async function reopen<Flags extends NodeFlags>(
  { output, store }: Cli,
  command: string,
  id: string,
  given: Flags,
  imposed: NodeFlags = {},
) {
  const stored = await store.run(id);
  const [before, source] = await Promise.all([stored.status(), storedSource(stored)]);
  const callsNothing = command === "replay" || (command === "resume" && hasEnded(before.status));
  if (!callsNothing) checkSecretFlagsGiven(given, source.flags);
  const isFork = command === "fork" || command === "sweep";
  const kept = source.flags.filter((word) => !isFork || word !== "--yes");
  const flags = withRemembered(given, kept);
  // A node's settings are fixed on opening, which had to come before the run's own could be read.
  await store.close();
  // A fork is started with the flags that are given now.
  const startedWith = command === "resume" || command === "retry" ? source.flags : wordsOf(flags);
  const own = store.onNats ? withoutRunsModel(flags, startedWith) : flags;
  const troupe = await store.open({ ...source.options, ...own, ...imposed }, isFork ? {} : { run: id });
  const run = troupe.run(id);
  const remembered = wordsOf(flags).filter((word) => !wordsOf(given).includes(word));

  /** The code in `files`, or else the run's own. Gives nothing if that is not here, but a live node has it. */
  async function code(files: string[]): Promise<Workflow | undefined> {
    if (remembered.length > 0) output.note(`The run remembers ${remembered.join(" ")}`);
    if (files.length > 0) return loadWorkflow(files, flags);
    const carried = await run.workflow();
    if (carried) return carried;
    const missing = source.files.find((file) => !existsSync(file));
    if (source.files.length > 0 && missing === undefined) return loadWorkflow(source.files, flags);
    const nodes = await troupe.nodes();
    if (nodes.some((node) => hosts(node, before.workflow))) return undefined;
    const problem = missing === undefined ? "does not record its file" : `was started from ${missing}, which is gone`;
    throw new TroupeError(
      "FILE_NOT_FOUND",
      `Run ${quote(id)} ${problem}. Name the file: ${store.commandLine(command, id, "FILE")}`,
    );
  }
  return { troupe, run, before, source, flags, code };
}

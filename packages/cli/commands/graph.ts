import { checkFiles, FileError, TroupeError } from "#troupe";
import { workflowOfActor } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { type FeatureFlags, loadOptionsOf, withFeatureFlags } from "../features/index.ts";
import { toMermaid } from "../print/mermaid.ts";
import { loadHosted, loadWorkflow } from "../source.ts";

/** A drawing needs nothing that only a run needs, such as a mapping or a key. */
async function drawable(files: string[], flags: FeatureFlags) {
  try {
    return await loadWorkflow(files, flags);
  } catch (error) {
    if (error instanceof TroupeError && error.code === "INVALID_MODULE") {
      const [only, other] = await loadHosted(files, flags);
      if (only?.kind === "executor" && !other) return workflowOfActor(only);
    }
    if (!(error instanceof FileError)) throw error;
    const { workflows } = await checkFiles(files, { ...(await loadOptionsOf(flags)), onWarning: undefined });
    const [only, other] = workflows;
    if (!only || other) throw error;
    return only.workflow;
  }
}

export function graph(cli: Cli): void {
  withFeatureFlags(cli.command("graph"), ["load"])
    .description("draw a workflow or a keyed statechart as a Mermaid flowchart")
    .argument("[file...]", "a module whose default export is a workflow, or data files (default: workflow.ts)")
    .action(async (files: string[], flags: FeatureFlags) => {
      const { shape } = await drawable(files, flags);
      const mermaid = toMermaid(shape);
      cli.output.result({ mermaid, graph: shape }, () => mermaid);
    });
}

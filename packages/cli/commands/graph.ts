import type { Cli } from "../cli.ts";
import { toMermaid } from "../print/mermaid.ts";
import { loadWorkflow } from "../source.ts";

export function graph(cli: Cli): void {
  cli
    .command("graph")
    .description("draw a workflow as a Mermaid flowchart")
    .argument("[file]", "a module whose default export is a workflow (default: workflow.ts)")
    .action(async (file: string | undefined) => {
      const { shape } = await loadWorkflow(file === undefined ? [] : [file]);
      const mermaid = toMermaid(shape);
      cli.output.result({ mermaid, graph: shape }, () => mermaid);
    });
}

import { isMapping } from "#formats/common";
import type { Extension } from "#host";

export interface FlowRunOptions {
  /** The name of a working memory that outlasts the run; or what a memory of the run's own begins with. */
  memory?: string | Readonly<Record<string, unknown>>;
}

export const flows: Extension<object, FlowRunOptions> = {
  name: "flow",
  looks: 'a flow, with "flow" and "nodes"',
  claims: (document) => "flow" in document || [document.nodes].flat().some((node) => isMapping(node) && "use" in node),
  load: async () => (await import("./read/format.ts")).flows,
  runOptions: { memory: ["string", "object"] },
};

import { dirname, resolve } from "node:path";
import { type Adapters, toAdapters, userAdapters } from "#actors/adapters";
import type { Workflow } from "#core";
import type { Format } from "#formats/common";
import { buildWorkflow } from "../run/build.ts";
import { flowActions } from "../run/planner.ts";
import { checkFlow } from "./flow.ts";
import { flowJsonSchema } from "./json-schema.ts";

export { MEMORY_WRITTEN } from "../run/memory.ts";
export { type Kept, restore } from "../run/values.ts";
export type { FlowDefinition } from "./schema.ts";

/** By the executor that a workflow starts with, which stays the same as it is given its source. */
const remembering = new WeakSet<object>();

const startOf = ({ members, shape }: Workflow) => members.get(shape.start) ?? {};

/** Whether the flow's own file names a working memory. */
export const namesMemory = (workflow: Workflow): boolean => remembering.has(startOf(workflow));

export const flows: Format<{ adapters?: Adapters }> = {
  compile({ documents: [document, second], options, purpose, problems, services }) {
    if (second)
      problems.error(second, [], "A flow file holds one document.", { suggestion: "Give this its own file." });
    const adapters = [...(services?.get(userAdapters) ?? []), ...toAdapters(options.adapters)];
    const hazards = purpose === "check";
    const checked = checkFlow(document, problems, { adapters, actions: flowActions(adapters), hazards });
    if (!checked || problems.failed) return [];

    const { flow, value } = checked;
    // Stored as an absolute path, since a node with no files could not tell where the file lay.
    const own = flow.workspace === undefined ? {} : { workspace: resolve(dirname(document.file), flow.workspace) };
    const workflow = buildWorkflow({ ...flow, ...own });
    if (flow.memory !== undefined) remembering.add(startOf(workflow));
    return [{ workflow, documents: [{ ...value, ...own }] }];
  },
  schemas: () => ({ flow: flowJsonSchema() }),
};

import { checkOptions, type Workflow } from "#core";
import { checkInput as checkStart, type StartOptions } from "#runtime";
import type { Host } from "./host.ts";

export async function checkInput(
  host: Host,
  workflow: Workflow,
  input: unknown,
  options: StartOptions = {},
): Promise<void> {
  checkOptions("checkInput()", options, host.startOptions);
  await checkStart(workflow, input, options);
}

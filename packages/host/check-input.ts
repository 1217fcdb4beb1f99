import { checkOptions, type Workflow } from "#core";
import { checkInput as checkStart, type StartOptions } from "#runtime";
import { RUN_START_OPTIONS } from "./settings.ts";

/** Throws what `start` would throw for these arguments, without a store. */
export async function checkInput(workflow: Workflow, input: unknown, options: StartOptions = {}): Promise<void> {
  checkOptions("checkInput()", options, RUN_START_OPTIONS);
  await checkStart(workflow, input, options);
}
